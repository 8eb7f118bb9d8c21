package operator

import (
	"time"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/shuffle"
)

// A clock gives records the time at which they pass, and drives the watermark.
type clock[T any] struct {
	task  *runtime.Task
	name  string
	out   runtime.Output[T]
	now   int64
	ended bool
	batch shuffle.Batch[T]
}

// clockTick is how often time moves on a quiet stream.
const clockTick = 50 * time.Millisecond

// Clock opens ingestion time after a source, or processing time before a step.
func Clock[T any](t *runtime.Task, step string, out runtime.Output[T]) runtime.Output[T] {
	c := &clock[T]{task: t, name: step + " (clock)", out: out}
	t.Add(c)
	return c
}

// Restore keeps time from going back on a machine whose clock is behind.
func (c *clock[T]) Restore() error {
	c.now = c.task.Restored(c.name)
	return nil
}

func (c *clock[T]) read() int64 {
	c.now = max(c.now, c.task.Now().UnixNano())
	return c.now
}

func (c *clock[T]) Push(b *shuffle.Batch[T]) error {
	c.batch = shuffle.Batch[T]{Items: b.Items, Times: filled(c.batch.Times, b.Len(), c.read()), Split: b.Split, Offsets: b.Offsets}
	return c.out.Push(&c.batch)
}

func filled[V any](s []V, n int, v V) []V {
	s = resized(s, n)
	for i := range s {
		s[i] = v
	}
	return s
}

func (c *clock[T]) Advance(w int64) error {
	if c.ended = w == watermark.End; c.ended {
		return c.out.Advance(w)
	}
	return nil
}

func (c *clock[T]) Flush() error {
	if c.ended {
		return nil
	}
	now := c.read()
	c.task.WakeIn(clockTick - time.Duration(now)%clockTick)
	return c.out.Advance(now)
}

func (c *clock[T]) Checkpoint(ack *runtime.Ack) error {
	ack.Watermarks[c.name] = max(c.now, ack.Watermarks[c.name])
	return nil
}
