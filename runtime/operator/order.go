package operator

import (
	"cmp"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

const waitingTable = "waiting"

// An ordering holds records until the watermark has passed them, and passes them
// on by time. Late ones have been taken out before it.
type ordering[K comparable, T any] struct {
	Keying[K, T]
	task  *runtime.Task
	out   runtime.Output[T]
	space *state.Space
	queue *state.Queue[T]
	due   []state.Timed[T]
	batch shuffle.Batch[T]
}

func inOrder[K comparable, T any](t *runtime.Task, k Keying[K, T], out runtime.Output[T]) runtime.Output[T] {
	o := &ordering[K, T]{Keying: k, task: t, out: out, space: t.State.Space(k.Step, waitingTable), due: make([]state.Timed[T], 0, shuffle.MaxBatch)}
	o.queue = state.NewQueue[T](o.space)
	t.Add(o)
	return o
}

// Restore leaves out the records that the step's watermark had released.
func (o *ordering[K, T]) Restore() error {
	released := o.task.Restored(o.Step)
	return o.queue.Restore(o.task.Ctx, func(r *state.Timed[T]) bool { return r.At >= released && o.space.Owns(o.Keys.Hash(o.Key(r.Val))) })
}

func (o *ordering[K, T]) Push(b *shuffle.Batch[T]) error {
	for i := range b.Items {
		o.queue.Push(b.Times[i], b.Items[i])
	}
	return o.queue.Settle()
}

func (o *ordering[K, T]) Advance(w int64) (err error) {
	for o.queue.Next() < w {
		if o.due, err = o.queue.Pop(o.due[:0], w-1); err != nil {
			return err
		}
		o.batch.Reset()
		for i := range o.due {
			o.batch.Add(o.due[i].Val, o.due[i].At, shuffle.NoTime)
		}
		// Time moves on between batches, so timers and results do not pile up.
		if err := o.out.Push(&o.batch); err != nil {
			return err
		}
		if err := cmp.Or(o.task.Ctx.Err(), o.out.Advance(o.due[len(o.due)-1].At)); err != nil {
			return err
		}
	}
	return o.out.Advance(w)
}

func (o *ordering[K, T]) Flush() error                  { return nil }
func (o *ordering[K, T]) Checkpoint(*runtime.Ack) error { return o.queue.Checkpoint() }
