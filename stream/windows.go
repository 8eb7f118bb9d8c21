package stream

import (
	"fmt"
	"time"

	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/window"
)

// Windows divides a key's records into groups. Windows in time are [start, end),
// and lie on a grid that starts at the Unix epoch.
type Windows struct {
	kind        windowKind
	size, slide int64
	zone        *time.Location
	processing  bool
}

type windowKind int

const (
	fixed windowKind = iota + 1
	sessions
	global
	counted
)

// Tumbling is windows of one size that follow each other.
func Tumbling(size time.Duration) Windows { return Sliding(size, size) }

// Sliding is windows of one size that start every slide. If slide is the greater,
// they have gaps, and a record in a gap counts nowhere and is not late.
func Sliding(size, slide time.Duration) Windows {
	return Windows{kind: fixed, size: int64(size), slide: int64(slide)}
}

// Sessions is windows that run from a key's record until it has had none for gap.
func Sessions(gap time.Duration) Windows {
	return Windows{kind: sessions, size: int64(gap), slide: int64(gap)}
}

// Global is one window for all time, which closes at the end of input. On a stream
// that never ends, read it with [Updates]. Its results have no time.
func Global() Windows { return Windows{kind: global} }

// Counted is windows of size records that start at every slide'th record of a key:
// in time order if the stream has time, and else as they come. The end of input
// closes those that are still short. A result's Window spans its records' times,
// and the result itself has no time.
func Counted(size, slide int) Windows {
	return Windows{kind: counted, size: int64(size), slide: int64(slide)}
}

// In makes tumbling or sliding windows of whole days follow the calendar of a zone,
// where a day may have 23 or 25 hours.
func (w Windows) In(zone *time.Location) Windows {
	if w.zone = zone; zone == nil {
		w.zone = time.Local // That is refused, with the fix.
	}
	return w
}

// ProcessingTime makes windows go by the clock as records reach the step. Nothing
// is then late, and results depend on speed and on failures.
func (w Windows) ProcessingTime() Windows {
	w.processing = true
	return w
}

// String describes the windows. State restores only into the same description.
func (w Windows) String() string {
	var s string
	size, slide := time.Duration(w.size), time.Duration(w.slide)
	switch {
	case w.kind == global:
		s = "the global window"
	case w.kind == counted:
		s = fmt.Sprintf("windows of %d records every %d", w.size, w.slide)
	case w.kind == sessions:
		s = fmt.Sprintf("sessions with a gap of %v", size)
	case size == slide:
		s = fmt.Sprintf("tumbling windows of %v", size)
	default:
		s = fmt.Sprintf("windows of %v every %v", size, slide)
	}
	if w.zone != nil {
		s += " in " + w.zone.String()
	}
	if w.processing {
		s += " by the clock"
	}
	return s
}

func (w Windows) grid() window.Grid { return window.Grid{Size: w.size, Slide: w.slide, Zone: w.zone} }

// maxOverlap is the most windows that one record may be in.
const maxOverlap = 100_000

func (w Windows) check(n *plan.Node) {
	switch {
	case w.kind == 0:
		n.Problem("it has the zero Windows: use Tumbling, Sliding, Sessions, Counted or Global")
	case w.kind != global && (w.size <= 0 || w.slide <= 0):
		n.Problem("it has %v: sizes must be above zero", w)
	case w.kind != counted && max(w.size, w.slide) > window.MaxSize:
		n.Problem("it has %v, and the limit is 30 years: use Global", w)
	case w.kind != global && w.size/w.slide > maxOverlap:
		n.Problem("with %v a record is in %d windows, and the limit is %d: make the slide longer", w, w.size/w.slide, maxOverlap)
	case w.zone == time.Local:
		n.Problem("its zone is nil or the machine's, which differs between machines: name one with time.LoadLocation")
	case w.zone != nil && (w.kind != fixed || w.size%window.Day != 0 || w.slide%window.Day != 0):
		n.Problem("it has %v, and In is for tumbling or sliding windows of whole days: use multiples of 24h, or leave In out", w)
	case w.processing && (w.kind == global || w.kind == counted):
		n.Problem("it has %v, which no clock closes: leave ProcessingTime out", w)
	}
}
