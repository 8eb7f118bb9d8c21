package audit

import (
	"errors"
	"fmt"
	"time"

	"github.com/tideway/tideway/stream"
)

// A Row is one piece of the job's output. Kind, Key and ID tell it from all others.
type Row struct {
	Kind string `json:"kind"`
	Key  int64  `json:"key"`
	// ID is that of an event, or the Unix nanoseconds of a window's start or of a timer.
	ID int64 `json:"id"`
	// Count and Sum are of the events that the row stands for.
	Count int64 `json:"count"`
	Sum   int64 `json:"sum"`
}

// The kinds of row that the job writes.
const (
	// Passed is each event that has a time.
	Passed = "passed"
	// Window sums up a key's events in a tumbling window, and Late is each event
	// that came too late for its window.
	Window = "window"
	Late   = "late"
	// Timer is a key's state when its timer fired. Its Sum depends on the order of the events.
	Timer = "timer"
)

// The kinds of row that [Letters] makes of dead letters.
const (
	// Untimed is an event with no time, which the source gave up.
	Untimed = "untimed"
	// Overdue was too late for the keyed step, and Refused was poison to it.
	Overdue = "overdue"
	Refused = "refused"
)

// The names of the job's steps.
const (
	SourceStep = "events"
	WindowStep = "windows"
	KeyedStep  = "tally"
)

func (r Row) String() string {
	return fmt.Sprintf("%s row %d of key %d (count %d, sum %x)", r.Kind, r.ID, r.Key, r.Count, uint64(r.Sum))
}

func (e Event) row(kind string) Row { return Row{kind, e.Key, e.ID, 1, e.Value} }

// Rows adds the audited steps to a job, and returns their output for the caller to
// write to its sinks. The source must give an Input's events, in its splits and order.
func Rows(job *stream.Job, source stream.Source[Event]) stream.Stream[Row] {
	events := stream.Read(job, SourceStep, source, stream.EventTime(func(e Event) time.Time { return e.At }).MaxDelay(maxDelay))
	byKey := stream.KeyBy(events, func(e Event) int64 { return e.Key })
	windows := stream.Aggregate(byKey, WindowStep, stream.Tumbling(windowSize), stream.Fold(
		func(t *total, e Event) { t.Count, t.Sum = t.Count+1, t.Sum+e.Value },
		func(into, from *total) { into.Count, into.Sum = into.Count+from.Count, into.Sum+from.Sum },
		func(t *total) total { return *t }))
	return stream.Union(
		stream.Map(events, func(e Event) Row { return e.row(Passed) }),
		stream.Map(byKey.Late(WindowStep), func(e Event) Row { return e.row(Late) }),
		stream.Map(windows, func(r stream.Result[int64, total]) Row {
			return Row{Window, r.Key, r.Window.Start.UnixNano(), r.Value.Count, r.Value.Sum}
		}),
		stream.Process(byKey.InOrder(), KeyedStep, (*tally).add, (*tally).report))
}

type total struct{ Count, Sum int64 }

// A tally is a key's events so far. The first since its last report sets a timer
// for the next. One report in four clears it, so keys both last and go.
type tally struct {
	Count, Sum int64
	Armed      bool
}

var errPoison = errors.New("the event is poison")

func (t *tally) add(c *stream.Context[int64, Row], e Event) error {
	if e.Poison {
		return errPoison
	} else if !t.Armed {
		c.SetTimer(stream.Timer{At: e.At.Add(timerDelay)})
	}
	*t = tally{t.Count + 1, 31*t.Sum + e.Value, true}
	return nil
}

func (t *tally) report(c *stream.Context[int64, Row], timer stream.Timer) error {
	c.Emit(Row{Timer, c.Key(), timer.At.UnixNano(), t.Count, t.Sum})
	if t.Armed = false; t.Sum%4 == 0 {
		c.Clear()
	}
	return nil
}
