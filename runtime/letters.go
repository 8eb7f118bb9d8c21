package runtime

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/stream/driver"
)

// letters is a task's dead letters: their way out, and their counts.
type letters struct {
	out        Output[spool.DeadLetter]
	letter     shuffle.Batch[spool.DeadLetter]
	dead       int64
	deadByStep map[string]int64
	causes     []string
	lastCause  string
}

// Dead makes a dead letter, unless the reason is marked fatal: then it returns it.
func (t *Task) Dead(step, origin string, reason error, record string) error {
	if driver.IsFatal(reason) {
		return fmt.Errorf("%s: %w", step, reason)
	}
	d := spool.DeadLetter{Step: step, Origin: origin, Reason: reason.Error(), Record: record}
	d = spool.CutLetter(d)
	t.dead++
	report.Count(&t.deadByStep, step, 1)
	if t.lastCause = cause(d); len(t.causes) < report.MaxCauses {
		t.causes = append(t.causes, t.lastCause)
	}
	t.letter.Reset()
	t.letter.Add(d, shuffle.NoTime, shuffle.NoTime)
	return t.out.Push(&t.letter)
}

// cause puts a dead letter in one short line that is safe to print.
func cause(d spool.DeadLetter) string {
	line := d.Step + ": " + d.Reason
	if d.Origin != "" {
		line = d.Step + ": " + d.Origin + ": " + d.Reason
	}
	return strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 {
			return ' '
		}
		return r
	}, fmt.Sprintf("%.400s", line))
}

// Text renders a record or a key for people: as JSON, if it can be.
func Text[T any](v T) string {
	if codec.Shown[T]("it", spool.MaxLetter).CheckAll([]T{v}) != nil {
		return fmt.Sprintf("(a %T that is too large or too deep to show)", v)
	} else if text, err := json.Marshal(v); err == nil {
		return string(text)
	}
	return fmt.Sprintf("(a %T that cannot be written as JSON)", v)
}

// DeadCount returns the number of dead letters that the task has made.
func (t *Task) DeadCount() int64 { return t.dead }

// Guard returns a guard with the job's limit.
func (t *Task) Guard() *Guard { return &Guard{Share: t.host.Program.DeadShare} }

// Overrun returns the failure for a guard that has tripped.
func (t *Task) Overrun(what string) error { return Overrun(what, t.lastCause) }

// closing is the operator that ends the stream of dead letters, once the task can
// make no more.
type closing struct{ *Task }

func (closing) Restore() error { return nil }
func (closing) Flush() error   { return nil }

func (c closing) Checkpoint(ack *Ack) error {
	if c.watermark == watermark.End && !ack.Pending && len(ack.Parcels) == 0 {
		return c.out.Advance(watermark.End)
	}
	return nil
}
