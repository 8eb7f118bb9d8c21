package operator

import (
	"fmt"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// A Side is broadcast state. Its records pass through one task, which keeps the
// copy that is saved and sends them on, so that every other copy sees one order.
type Side[S, T any] struct {
	Step  string
	Apply func(*S, T) error
}

const sideTable = "side"

// Table describes the step's state.
func (Side[S, T]) Table() graph.Table { return state.DescribeHeld[S](sideTable) }

type sideCopy[S, T any] struct {
	Side[S, T]
	task  *runtime.Task
	saved *state.Held[S]
	value []S // of one
	// out is set in the task that the records pass through, once for all copies.
	out     runtime.Output[T]
	owner   bool
	changed bool
}

// Keep opens the step that a side's records pass through. They all go to the
// owner of one hash.
func (s Side[S, T]) Keep(t *runtime.Task, hash uint64, out runtime.Output[T]) runtime.Output[T] {
	space := t.State.Space(s.Step, sideTable)
	c := &sideCopy[S, T]{Side: s, task: t, saved: state.NewHeld[S](space), value: make([]S, 1), out: out, owner: space.Owns(hash)}
	t.Add(c)
	return c
}

// Copy opens a task's own copy of a side.
func (s Side[S, T]) Copy(t *runtime.Task) runtime.Output[T] {
	c := &sideCopy[S, T]{Side: s, task: t, saved: state.NewHeld[S](t.State.Space(s.Step, sideTable)), value: make([]S, 1)}
	t.Sides[s.Step] = &c.value[0]
	t.Add(c)
	return c
}

func (c *sideCopy[S, T]) Restore() error {
	if c.out != nil && !c.owner {
		return nil
	}
	values, err := c.saved.RestoreAll(c.task.Ctx)
	c.changed = copy(c.value, values) > 0
	return err
}

func (c *sideCopy[S, T]) Push(b *shuffle.Batch[T]) error {
	c.changed = true
	shape := codec.ShapeOf[T]()
	for i := range b.Items {
		err := runtime.Catch(func() error { return c.Apply(&c.value[0], shape.Clone(&b.Items[i])) })
		if runtime.Panicked(err) {
			return fmt.Errorf("%s: %w", c.Step, err)
		} else if err != nil && c.owner {
			if err := reject(c.task, c.Step, b, i, err); err != nil {
				return err
			}
		}
	}
	if c.owner {
		return c.out.Push(b)
	}
	return nil
}

func (c *sideCopy[S, T]) Advance(int64) error { return nil }
func (c *sideCopy[S, T]) Flush() error        { return nil }

func (c *sideCopy[S, T]) Checkpoint(*runtime.Ack) error {
	if !c.owner || !c.changed {
		return nil
	}
	c.changed = false
	return c.saved.Checkpoint(c.value)
}
