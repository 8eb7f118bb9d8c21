package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/test/faults/audit"
)

// A timing places a scenario's main fault against a rescale.
type timing string

const (
	// A rescale is asked for as the fault strikes, so the recovery changes parallelism.
	beforeRescale timing = "before"
	duringRescale timing = "during"
	afterRescale  timing = "after"
)

var timings = []timing{beforeRescale, duringRescale, afterRescale}

// A route is a way to change parallelism.
type route string

const (
	live     route = "rescale"
	upgraded route = "upgrade"
	// The others stop at a savepoint, and go on from it.
	restored    route = "stop and restore"
	resubmitted route = "stop and submit"
)

// Cycle is how many seeds in a row take every effect to every point at every timing.
// The first eighth of a cycle crashes at each.
var Cycle = len(ops) * len(sides) * len(timings) * len(effects)

// A Scenario is all that a seed decides beforehand.
type Scenario struct {
	Seed uint64

	// main must fire. Each of sequels may, from then on, and each of last once the input has ended.
	main          fault
	timing        timing
	sequels, last []fault
	// severs are calls that, after the main fault, fail on one worker and never heal.
	severs []op

	events  audit.Input
	input   inputKind
	sealing stream.SinkConfig
	route   route
	// saving has a savepoint asked for just as the main fault is armed.
	saving bool
	// The job has from least to maxParallelism slots, on some workers.
	least, workerCount int
	// latency is the most that a message takes.
	interval, latency time.Duration

	random  *rand.Rand
	verbose bool
}

// take deals with a number as digits: it returns the lowest, as one of some choices.
func take[T any](n *uint64, choices []T) T {
	choice := choices[*n%uint64(len(choices))]
	*n /= uint64(len(choices))
	return choice
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// Draw returns a seed's scenario.
func Draw(seed uint64) Scenario {
	r, digits := rand.New(rand.NewPCG(seed, 0x7469646577617921)), seed
	s := Scenario{
		Seed: seed, random: r, main: randomFault(r), events: audit.Input{Seed: seed, Splits: 1 + r.IntN(4), Keys: oneOf[int64](r, 4, 16, 200)},
		input: oneOf(r, bounded, endless, pushed), route: oneOf(r, live, live, upgraded, restored, resubmitted), least: 1, workerCount: oneOf(r, 1, 2, 2, 3),
		saving:   r.IntN(4) == 0,
		interval: oneOf[time.Duration](r, 60, 100, 200) * time.Millisecond, latency: oneOf[time.Duration](r, 1, 4, 12) * time.Millisecond,
		sealing: oneOf(r, stream.SinkConfig{}, stream.SinkConfig{SealAfter: 250 * time.Millisecond}, stream.SinkConfig{SealBytes: 1 << 10}, stream.SinkConfig{MaxBacklog: 2 << 10}),
	}
	s.main.op, s.main.side, s.timing, s.main.effect = take(&digits, ops), take(&digits, sides), take(&digits, timings), take(&digits, effects)
	for range r.IntN(4) {
		s.sequels = append(s.sequels, randomFault(r))
	}
	for range r.IntN(3) {
		s.last = append(s.last, randomFault(r))
	}
	switch o := s.main.op; {
	case slices.Contains([]op{putJournal, putFence, getJournal, deleteJournal}, o):
		s.input = pushed
	case o == readInput || o == release:
		s.input = oneOf(r, bounded, endless)
	case o == dial || o == send:
		s.least, s.workerCount = 2, max(2, s.workerCount)
	case o == putSavepoint || o == getSavepoint:
		s.route = oneOf(r, restored, resubmitted)
	}
	for _, f := range slices.Concat([]fault{s.main}, s.sequels, s.last) {
		s.interval = max(s.interval, min(f.lasts/10, 3*time.Second)) // Idle epochs cost real time.
	}
	if s.input == pushed {
		s.events.Splits = 1
	}
	return s
}

// randomFault is mostly short. One in forty lasts long enough for the cluster's
// patience with an attempt, and one in four hundred for a process's with storage.
func randomFault(r *rand.Rand) fault {
	most := oneOf(r, brief, time.Second, 2*time.Second)
	if rare := r.IntN(400); rare == 0 {
		most = 5 * time.Minute
	} else if rare < 10 {
		most = 45 * time.Second
	}
	lasts := (most/10 + time.Duration(r.Int64N(int64(most*9/10)))).Round(time.Millisecond)
	return fault{point{oneOf(r, sides...), oneOf(r, ops...)}, oneOf(r, effects...), oneOf(r, 0, 0, 1, 2), lasts}
}

func (s Scenario) String() string {
	return fmt.Sprintf("seed %d: %v, %s the %s; %s input in %d splits, %d workers", s.Seed, s.main, s.timing, s.route, s.input, s.events.Splits, s.workerCount)
}
