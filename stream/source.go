package stream

import (
	"fmt"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/spool"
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

// A receiver is a source that is read through a journal.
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

// validate reports a source's or a sink's bad settings, and notes whether it is Local.
func validate[C any](n *plan.Node, connector C) {
	if v, ok := any(connector).(driver.Validator); ok {
		if err := v.Validate(); err != nil {
			n.Problem("%v", err)
		}
	}
	_, n.Local = any(connector).(driver.Local)
}
