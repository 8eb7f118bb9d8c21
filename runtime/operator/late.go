package operator

import (
	"fmt"
	"time"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/shuffle"
)

// A Deadline gives the watermark at which a record of some time becomes late.
type Deadline func(at int64) int64

// Strict is the deadline of steps that need their records in order.
func Strict(at int64) int64 { return at + 1 }

// Lenient is the deadline of steps that take any record until the job is drained.
func Lenient(int64) int64 { return watermark.End }

// Late takes a step's late records out of its input, before any shuffle, by their
// stamps alone. They go to late or, if that is nil, become dead letters.
func Late[T any](t *runtime.Task, step string, deadline Deadline, out, late runtime.Output[T]) runtime.Output[T] {
	// What the step had closed stays closed, even to an input that an upgrade has
	// added, whose watermark starts further back.
	closed, current := t.Restored(step), int64(watermark.Start)
	var timely, tardy selection[T]
	return &stage[T]{
		push: func(b *shuffle.Batch[T]) error {
			if len(b.Stamps) == 0 && current >= closed {
				return out.Push(b)
			}
			timely.picks, tardy.picks = timely.picks[:0], tardy.picks[:0]
			for i, at := range b.Times {
				stamp := max(b.Stamp(i), closed)
				if at >= stamp || deadline(at) > stamp {
					timely.picks = append(timely.picks, int32(i))
				} else if late != nil {
					tardy.picks = append(tardy.picks, int32(i))
				} else if err := reject(t, step, b, i, lateError(at, stamp)); err != nil {
					return err
				}
			}
			if err := push(late, tardy.of(b)); err != nil {
				return err
			}
			return push(out, timely.of(b))
		},
		advance: func(w int64) error {
			if current = w; late != nil {
				if err := late.Advance(w); err != nil {
					return err
				}
			}
			return out.Advance(w)
		},
	}
}

func lateError(at, stamp int64) error {
	if stamp == watermark.End {
		return fmt.Errorf("late: its time is %s, and the job had been drained", show(at))
	}
	return fmt.Errorf("late: its time is %s, and the watermark was at %s", show(at), show(stamp))
}

func show(t int64) string { return watermark.Time(t).Format(time.RFC3339Nano) }
