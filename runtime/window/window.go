// Package window is the arithmetic of fixed windows: which hold a time, and the
// panes that they share. Times are Unix nanoseconds.
package window

import (
	"math"
	"time"
)

// Records' times lie between MinTime (in 1737) and MaxTime (in 2202), and no span
// that a user gives is longer than MaxSize, so no sum of them overflows.
const (
	MaxSize = 30 * 366 * Day
	MinTime = math.MinInt64 + 2*MaxSize
	MaxTime = math.MaxInt64 - 2*MaxSize
	Day     = int64(24 * time.Hour)
)

// A Span is the times from Start up to, but without, End.
type Span struct{ Start, End int64 }

// Forever is the global window.
var Forever = Span{math.MinInt64, math.MaxInt64}

// Has reports whether a time lies in s.
func (s Span) Has(t int64) bool { return s.Start <= t && t < s.End }

// A Grid is windows of one Size that start at each multiple of Slide. In a Zone
// both are whole days, and count the calendar's. The zero Grid has one window,
// Forever.
type Grid struct {
	Size, Slide int64
	Zone        *time.Location
}

// Floor returns the greatest multiple of n that is no more than t.
func Floor(t, n int64) int64 {
	r := t % n
	return t - r - n&(r>>63)
}

// First returns the earliest window that ends after t. It starts after t if t
// lies between windows.
func (g Grid) First(t int64) Span {
	if g.Size == 0 {
		return Forever
	}
	start := Floor(g.local(t)-g.Size, g.Slide) + g.Slide
	return g.absolute(start, start+g.Size)
}

// Pane returns the span around t in which no window starts or ends. A window is
// a whole number of panes, and there are at most two for each Slide.
func (g Grid) Pane(t int64) Span {
	if g.Size == 0 {
		return Forever
	}
	t = g.local(t)
	start := Floor(t, g.Slide)
	cut := start + g.Size%g.Slide
	if t < cut {
		return g.absolute(start, cut)
	}
	return g.absolute(cut, start+g.Slide)
}

// Even reports whether each pane starts at a multiple of Slide and lies in a window.
func (g Grid) Even() bool { return g.Zone == nil && g.Size != 0 && g.Size%g.Slide == 0 }

// local maps a time to a calendar on which each day has 24 hours.
func (g Grid) local(t int64) int64 {
	if g.Zone == nil {
		return t
	}
	y, m, d := time.Unix(0, t).In(g.Zone).Date()
	day := time.Date(y, m, d, 0, 0, 0, 0, time.UTC).UnixNano()
	// Where clocks go back across midnight, the later day has already begun.
	if t >= g.midnight(day+Day) {
		return day + Day
	}
	return day
}

func (g Grid) absolute(start, end int64) Span {
	if g.Zone == nil {
		return Span{start, end}
	}
	return Span{g.midnight(start), g.midnight(end)}
}

// midnight returns the first instant of a day, even where clocks skip or repeat
// its midnight.
func (g Grid) midnight(day int64) int64 {
	for t := time.Unix(0, day-Day).In(g.Zone); ; {
		_, offset := t.Zone()
		_, end := t.ZoneBounds()
		at := max(day-int64(offset)*int64(time.Second), t.UnixNano())
		if end.IsZero() || end.After(time.Unix(0, at)) {
			return at
		}
		t = end
	}
}

// Unit returns a length that all panes' starts are whole numbers of apart.
func (g Grid) Unit() int64 {
	if g.Zone != nil || g.Size == 0 {
		return int64(time.Second)
	}
	a, b := g.Size, g.Slide
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
