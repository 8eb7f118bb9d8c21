package runtime

import (
	"slices"
	"time"

	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/runtime/watermark"
)

// checkpoint ends an epoch in the task. Operators save what changed and pass the
// barrier on; the task carries on while that is uploaded, and acknowledges after.
func (t *Task) checkpoint(b Barrier) error {
	start := time.Now()
	ack := &Ack{Barrier: b, Watermarks: map[string]int64{}}
	if begun := t.begun.Load(); t.announced.Load() == b.Epoch {
		ack.Reach = start.Sub(*begun)
	}
	t.sealing.Store(b.Seal)
	t.wake = time.Time{}
	blocked := t.blocked.Total()
	err := t.each(func(op Operator) error {
		if !t.halted {
			if err := op.Flush(); err != nil {
				return err
			}
		}
		return op.Checkpoint(ack)
	})
	if err != nil {
		return err
	}
	t.epoch, t.halted = b.Epoch, b.Halt
	state, uploads := t.State.Cut()
	ack.State = state
	ack.After(uploads)
	for _, up := range uploads {
		ack.Written += up.Size
	}
	t.count(ack)
	t.publish()
	encoded := time.Now()
	ack.Encode = encoded.Sub(start) - (t.blocked.Total() - blocked)
	t.Go(func() error {
		for _, up := range ack.uploads {
			if err := up.Wait(); err != nil {
				return err
			}
		}
		ack.Upload = time.Since(encoded)
		t.Tell(Note{Ack: ack})
		return nil
	})
	return nil
}

func (t *Task) count(ack *Ack) {
	ack.Records, ack.Dead = t.records, t.dead
	ack.Totals.Causes = slices.Clone(t.causes)
	for step, n := range t.deadByStep {
		report.Count(&ack.Totals.Dead, step, n)
	}
	for i, n := range t.Counters {
		report.Count(&ack.Totals.Counters, t.host.Program.Counters[i], n)
	}
}

// publish leaves the task's figures where the host can read them at any time.
func (t *Task) publish() {
	r := &report.Task{Chain: t.Chain, Index: t.Index, Records: t.records, Watermark: watermark.Time(t.watermark)}
	r.Memory, r.Spilled = t.State.Bytes()
	for _, op := range t.operators {
		if reporter, ok := op.(Reporter); ok {
			reporter.Report(r)
		}
	}
	for _, box := range t.outboxes {
		if out := box.Report(); out.Step != spool.DeadStep || out.Records > 0 {
			r.Outboxes = append(r.Outboxes, out)
		}
	}
	t.published.Store(r)
	t.lastPublication = time.Now()
}
