// Package audit checks what a job wrote while faults befell it. It has a seeded
// [Input], a job over it ([Rows]), an oracle that shares no code with the engine,
// and a [Checker] that watches a sink from outside.
//
// In the job:
//
//	rows := audit.Rows(job, input.Source())
//	stream.Write(rows, "files", file.Sink(dir, format.JSON[audit.Row]()))
//
// Beside it, with a Checker for each sink:
//
//	c := audit.NewChecker(input)
//	err := c.Add(rows...)                  // often: what is new
//	err = c.Review(everything)             // now and then: all that the sink has
//	letters, err := audit.Letters(ctx, run)
//	sum, err := c.Finish(everything, letters)
package audit

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
)

// An Input is events numbered from zero, and dealt over its splits in turn. About
// one in twelve is held back, and so mostly late, and one in twenty is bad.
type Input struct {
	Seed uint64
	// Count is the number of events. Zero is endless.
	Count int64
	// Splits is 4 by default.
	Splits int
	// Keys is 16 by default. Low keys are common and high ones rare.
	Keys int64
}

// An Event is a record of the input.
type Event struct {
	ID  int64 `json:"id"`
	Key int64 `json:"key"`
	// At differs from that of every other event. It is zero for some bad ones.
	At time.Time `json:"at"`
	// Value is random, so that no two sets of events have one sum.
	Value int64 `json:"value"`
	// Poison makes the keyed step refuse the event.
	Poison bool `json:"poison"`
}

// Event time moves by a tick with each event of a split.
const (
	tick       = 10 * time.Millisecond
	maxDelay   = 5 * tick
	windowSize = 20 * tick
	timerDelay = 30 * tick
)

// beginning is so long ago that no event is ahead of a clock, even a simulated one.
var beginning = time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC)

func (in Input) splits() int64 { return int64(cmp.Or(in.Splits, 4)) }

// Event returns the event of some number.
func (in Input) Event(id int64) Event {
	var r rand.PCG
	r.Seed(in.Seed, uint64(id)*0x9e3779b97f4a7c15)
	below := func(n int64) int64 { return int64(r.Uint64() % uint64(n)) }
	e := Event{ID: id, Key: below(1 + below(cmp.Or(in.Keys, 16))), Value: int64(r.Uint64()), Poison: below(40) == 0}
	behind := maxDelay
	if below(12) == 0 {
		behind = 2 * windowSize
	}
	if below(40) != 0 {
		ticks := id/in.splits() - below(int64(behind/tick))
		e.At = beginning.Add(time.Duration(ticks)*tick + time.Duration(id)%tick)
	}
	return e
}

// Source gives the events as fast as they are read. [stream.Throttle] slows it.
func (in Input) Source() stream.Source[Event] {
	fill := func(id int64, e *Event) { *e = in.Event(id) }
	return generate.Source(cmp.Or(in.Count, generate.Forever), fill).In(int(in.splits()))
}
