package runtime

import (
	"fmt"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/stream/driver"
)

// A sink encodes records into an outbox. It is here, and not among the other
// operators, because every task has one for its dead letters.
type sink[T any] struct {
	task    *Task
	step    string
	encode  func([]byte, T) ([]byte, error)
	show    func([]byte) string
	limit   codec.Limit[T]
	box     *spool.Outbox
	guard   *Guard
	written int64
}

// OpenSink adds to a task the operator that writes to one of the program's sinks.
func (t *Task) OpenSink[T any](step string, encode func([]byte, T) ([]byte, error)) Output[T] {
	h := t.host
	cfg := spool.Config{
		Destination: h.destinations[step], Uploader: t.uploader, SegmentSize: t.State.SegmentSize(),
		Run: h.Run, Attempt: h.Attempt, Chain: t.Chain, Index: t.Index, Now: h.Now, Delivered: t.Nudge,
	}
	// All tasks have a lane for dead letters, and the first chain's takes the old ones.
	if step != spool.DeadStep || t.Chain == 0 {
		cfg.Restored = h.restored(step)
	}
	s := &sink[T]{task: t, step: step, encode: encode, limit: codec.Shown[T]("it", spool.MaxRecord), box: spool.NewOutbox(cfg), guard: t.Guard()}
	s.show = func(record []byte) string { return string(record) }
	if d, ok := h.Program.Sinks[step].(driver.Describer); ok {
		s.show = d.Show
	}
	t.outboxes = append(t.outboxes, s.box)
	t.Add(s)
	return s
}

func (h *Host) restored(step string) (parcels []checkpoint.Parcel) {
	for _, p := range h.Parcels {
		if p.Step == step {
			parcels = append(parcels, p)
		}
	}
	return parcels
}

func (s *sink[T]) Restore() error {
	s.task.Go(func() error { return s.box.Deliver(s.task.Ctx) })
	return nil
}

func (s *sink[T]) Push(b *shuffle.Batch[T]) error {
	// The outbox has a limit of its own, but a format may never come back from a cyclic value.
	suspect := s.limit.Nests() && s.limit.CheckAll(b.Items) != nil
	return Each(b.Len(), func(at *int) error {
		for ; *at < len(b.Items); *at++ {
			if suspect {
				if err := s.limit.CheckAll(b.Items[*at : *at+1]); err != nil {
					return err
				}
			}
			block, err := s.encode(s.box.Begin(), b.Items[*at])
			if err == nil {
				err = s.box.End(block)
			}
			if err != nil {
				return err
			}
			s.written++
		}
		return nil
	}, func(i int, err error) error {
		if s.step == spool.DeadStep {
			return fmt.Errorf("store a dead letter: %w", err)
		}
		return s.task.Dead(s.step, Origin(b, i), err, Text(b.Items[i]))
	})
}

func (s *sink[T]) Advance(int64) error { return nil }

func (s *sink[T]) Flush() error {
	err := s.collect()
	s.box.Flush()
	return err
}

func (s *sink[T]) collect() error {
	for _, r := range s.box.Collect() {
		for _, refusal := range r.Refusals {
			origin := fmt.Sprintf("record %d of parcel %s", refusal.Index, r.Parcel)
			if err := s.task.Dead(s.step, origin, refusal.Err, s.show(refusal.Record)); err != nil {
				return err
			}
		}
		s.written -= int64(len(r.Refusals))
		s.task.dead -= int64(len(r.Refusals)) // They are not among the task's latest records.
		if s.guard.Trips(r.Records, int64(len(r.Refusals))) {
			return s.task.Overrun(fmt.Sprintf("the latest records delivered to %q", s.step))
		}
	}
	return nil
}

func (s *sink[T]) Checkpoint(ack *Ack) error {
	if err := s.collect(); err != nil {
		return err
	}
	parcels, uploads := s.box.Checkpoint(ack.Seal)
	ack.Parcels = append(ack.Parcels, parcels...)
	ack.After(uploads)
	if s.step != spool.DeadStep {
		report.Count(&ack.Totals.Written, s.step, s.written-s.box.Dropped())
	}
	if n := s.box.Dropped(); n > 0 {
		report.Count(&ack.Totals.Dropped, s.step, n)
	}
	return nil
}
