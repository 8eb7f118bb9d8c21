// Package watermark decides how far event time has come: in a split, across a
// source's tasks, and over a task's inputs. Times are Unix nanoseconds.
package watermark

import (
	"math"
	"slices"
	"time"
)

// The watermarks before the first record and after the last.
const (
	Start = math.MinInt64
	End   = math.MaxInt64
)

// A Policy is how a source's records move its splits' watermarks.
type Policy struct {
	// Moves is false if watermarks wait for the end of input.
	Moves bool
	// Manual leaves moving them to the reader.
	Manual    bool
	MaxDelay  time.Duration
	IdleAfter time.Duration
	MaxAhead  time.Duration
}

// Observe returns a split's watermark after records of some times, read when the
// clock said now. If any lies below the watermark that it met, it appends those
// watermarks to stamps, one per record.
func (p Policy) Observe(watermark, now int64, times, stamps []int64) (int64, []int64) {
	if !p.Moves && watermark == Start {
		return watermark, stamps
	}
	delay, limit := int64(p.MaxDelay), now+min(int64(p.MaxAhead), End-now)
	if !p.Moves || p.Manual {
		limit = Start
	}
	after, tardy := watermark, false
	for _, t := range times {
		if t < after {
			tardy = true
		}
		if t <= limit {
			after = max(after, t-delay)
		}
	}
	if tardy {
		for _, t := range times {
			if stamps = append(stamps, watermark); t <= limit {
				watermark = max(watermark, t-delay)
			}
		}
	}
	return after, stamps
}

// Least is the watermark of a task: the least of its inputs'.
type Least struct {
	inputs []int64
	least  int64
	// at counts the inputs that are at least, which spares most scans.
	at int
}

// NewLeast returns the watermark of some inputs that are all at Start.
func NewLeast(inputs int) *Least {
	return &Least{slices.Repeat([]int64{Start}, inputs), Start, inputs}
}

// Advance moves an input's watermark, and reports whether the least moved.
func (l *Least) Advance(input int, watermark int64) (least int64, moved bool) {
	before := l.inputs[input]
	if watermark <= before {
		return l.least, false
	}
	if l.inputs[input] = watermark; before == l.least {
		l.at--
	}
	if l.at > 0 {
		return l.least, false
	}
	l.least = slices.Min(l.inputs)
	for _, w := range l.inputs {
		if w == l.least {
			l.at++
		}
	}
	return l.least, true
}

// Time returns a watermark for people: zero before the first and after the last.
func Time(watermark int64) time.Time {
	if watermark == Start || watermark == End {
		return time.Time{}
	}
	return time.Unix(0, watermark).UTC()
}
