package operator

import (
	"time"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

const heldTable = "held"

// HeldTable describes the state of Chunk and of Async.
func HeldTable[T any]() graph.Table { return state.DescribeHeld[Stamped[T]](heldTable) }

type chunker[T any] struct {
	task *runtime.Task
	size int
	wait time.Duration
	out  Out[[]T]

	saved *state.Held[Stamped[T]]
	held  []Stamped[T]
	since time.Time
	// The watermark that was passed on stays back while records are held.
	input int64
}

// Chunk gathers records into slices of some size, or of those that came within
// some time. A slice has the latest of their times.
func Chunk[T any](t *runtime.Task, step string, size int, wait time.Duration, out runtime.Output[[]T]) runtime.Output[T] {
	c := &chunker[T]{
		task: t, size: size, wait: wait, out: Out[[]T]{next: out}, input: watermark.Start,
		saved: state.NewHeld[Stamped[T]](t.State.Space(step, heldTable)),
	}
	t.Add(c)
	return c
}

func (c *chunker[T]) Restore() error {
	held, err := c.saved.Restore(c.task.Ctx)
	for _, r := range held {
		c.add(r)
	}
	return err
}

func (c *chunker[T]) add(r Stamped[T]) {
	if len(c.held) == 0 {
		c.since = c.task.Now()
	}
	if c.held = append(c.held, r); len(c.held) >= c.size {
		c.cut()
	}
}

func (c *chunker[T]) cut() {
	items, at, stamp := make([]T, len(c.held)), int64(shuffle.NoTime), int64(shuffle.NoTime)
	for i, r := range c.held {
		items[i], at, stamp = r.Val, max(at, r.At), max(stamp, r.Stamp)
	}
	c.out.batch.Add(items, at, stamp)
	c.held = c.held[:0]
}

func (c *chunker[T]) Push(b *shuffle.Batch[T]) error {
	for i, v := range b.Items {
		c.add(Stamped[T]{b.Times[i], b.Stamp(i), v})
	}
	return c.out.flush()
}

func (c *chunker[T]) Advance(w int64) error {
	c.input = w
	return c.Flush()
}

func (c *chunker[T]) Flush() error {
	w := c.input
	if len(c.held) > 0 {
		if wait := c.wait - c.task.Now().Sub(c.since); wait <= 0 || w == watermark.End {
			c.cut()
		} else {
			c.task.WakeIn(wait)
			w = min(w, max(c.held[0].At, c.held[0].Stamp))
		}
	}
	if err := c.out.flush(); err != nil {
		return err
	}
	return c.out.next.Advance(w)
}

func (c *chunker[T]) Checkpoint(*runtime.Ack) error { return c.saved.Checkpoint(c.held) }
