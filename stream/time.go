package stream

import (
	"time"

	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/runtime/window"
)

// Time is how a source's records get their times.
type Time[T any] struct {
	at        func(T) time.Time
	ingestion bool
	policy    watermark.Policy
}

// EventTime takes each record's time from the record. One with the zero time is a
// dead letter. Without MaxDelay, windows close at the end of the input, so that it
// may be in any order; a source that never ends must have one.
func EventTime[T any](at func(T) time.Time) Time[T] {
	return Time[T]{at: at, policy: watermark.Policy{MaxAhead: time.Minute}}
}

// IngestionTime gives each record the time at which it is read.
func IngestionTime[T any]() Time[T] { return Time[T]{ingestion: true} }

// MaxDelay says how far a record may trail the newest in its split. The split's
// watermark is that far behind its newest time.
func (t Time[T]) MaxDelay(d time.Duration) Time[T] {
	t.policy.Moves, t.policy.MaxDelay = true, d
	return t
}

// FromReader leaves each split's watermark to its reader, which sets it with
// Batch.Watermark, in place of MaxDelay.
func (t Time[T]) FromReader() Time[T] {
	t.policy.Moves, t.policy.Manual = true, true
	return t
}

// IdleAfter lets time pass a split that has been caught up, with no record, for d:
// its watermark follows the source's other splits or, if all are idle, the clock.
// Its next records may then be late. Without it, a quiet split holds time back.
func (t Time[T]) IdleAfter(d time.Duration) Time[T] {
	t.policy.IdleAfter = d
	return t
}

// MaxAhead says how far ahead of the clock a record's time may be, and still move
// the watermark. One further ahead is processed all the same. The default is a minute.
func (t Time[T]) MaxAhead(d time.Duration) Time[T] {
	t.policy.MaxAhead = d
	return t
}

func (t Time[T]) check(n *plan.Node) {
	p := t.policy
	switch {
	case t.ingestion && p != watermark.Policy{}:
		n.Problem("IngestionTime has no settings: leave them out, or use EventTime")
	case !t.ingestion && t.at == nil:
		n.Problem("its Time has no function: make it with EventTime or IngestionTime")
	case p.MaxDelay < 0 || p.IdleAfter < 0 || p.MaxAhead < 0 || int64(p.MaxDelay) > window.MaxSize:
		n.Problem("its MaxDelay, IdleAfter and MaxAhead must not be negative, nor MaxDelay over 30 years")
	case p.IdleAfter > 0 && !p.Moves:
		n.Problem("it has IdleAfter, but no watermark to move: add MaxDelay")
	}
}
