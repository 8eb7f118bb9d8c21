package stream

import (
	"fmt"
	"time"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/runtime/window"
	"github.com/tideway/tideway/stream/driver"
)

// A Source lists splits, and opens each at a position as a [Reader]. See
// [driver.Source] for the contract.
type Source[T any] = driver.Source[T]

// A Split is a part of a source that one task reads in order. See [driver.Split].
type Split = driver.Split

// A Reader reads one split into batches. See [driver.Reader].
type Reader[T any] = driver.Reader[T]

// A Batch takes the records of one read. See [driver.Batch].
type Batch[T any] = driver.Batch[T]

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

// Throttle returns a source that [Read] takes no more than so many records a second
// from, over all its splits together. Zero is no limit. Of two limits, the lower holds.
func Throttle[T any](src Source[T], perSecond float64) Source[T] {
	if slow, ok := src.(throttled[T]); ok {
		if slow.rate == 0 || perSecond != 0 && perSecond < slow.rate {
			slow.rate = perSecond
		}
		return slow
	}
	return throttled[T]{src, perSecond}
}

// A throttled only carries a rate to Read, which takes the source out again, so that
// its optional methods are still seen.
type throttled[T any] struct {
	Source[T]
	rate float64
}

type receiver[T any] interface {
	driver.Receiver
	driver.Decoder[T]
}

// Read adds a source. With a [Time], of which it takes one at most, its records have times.
func Read[T any](job *Job, name string, src Source[T], t ...Time[T]) Stream[T] {
	n := job.builder().Named(graph.Source, name)
	out := newStream[T](n)
	var rate float64
	if slow, ok := src.(throttled[T]); ok {
		if src, rate = slow.Source, slow.rate; !(rate >= 0) {
			n.Problem("it is throttled to %v records a second: give a rate above zero, or zero for no limit", rate)
		}
	}
	var timing Time[T]
	if len(t) == 0 {
		n.Untimed = fmt.Sprintf("the source %q gives none: pass EventTime or IngestionTime to its Read", name)
	} else if timing = t[0]; len(t) > 1 {
		n.Problem("it has %d Times: give it one", len(t))
	} else {
		timing.check(n)
	}
	n.Begin(func(t *runtime.Task) {
		next := out.port.Open(t)
		if timing.ingestion {
			next = operator.Clock(t, name, next)
		}
		read := src
		if r, ok := src.(receiver[T]); ok {
			read = spool.Replay(t.Journal(name), r)
		}
		operator.Read(t, operator.Reading[T]{Step: name, Driver: read, Time: timing.at, Policy: timing.policy, Rate: rate}, next)
	})
	job.builder().Program().Sources[name] = runtime.Source{Driver: src, Policy: timing.policy}
	if src == nil {
		n.Problem("its source is nil: give it one")
		return out
	}
	validate(n, src)
	if _, ok := src.(receiver[T]); ok {
		n.Shape = "a journal"
	}
	if n.Bounded = src.Bounded(); !n.Bounded && timing.at != nil && !timing.policy.Moves {
		n.Stalled = name
	}
	n.Guarantee = ExactlyOnce.String()
	if g, ok := src.(driver.Guarantor); ok {
		n.Guarantee = g.Guarantee().String()
	}
	return out
}

func validate[C any](n *plan.Node, connector C) {
	if v, ok := any(connector).(driver.Validator); ok {
		if err := v.Validate(); err != nil {
			n.Problem("%v", err)
		}
	}
	_, n.Local = any(connector).(driver.Local)
}
