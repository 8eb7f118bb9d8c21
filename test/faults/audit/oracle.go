package audit

import (
	"math"
	"slices"
)

// An oracle works out the job's output from the rules in docs/time.md, in one pass.
type oracle struct {
	emit func(Row)
	// watermarks has one for each split.
	watermarks []int64
	windows    map[identity]Row
	// waiting has the events that the keyed step has yet to see.
	waiting []Event
	// tallies has each key's next timer row, whose ID is zero if no timer is set.
	tallies map[int64]Row
}

// expect calls emit with every row and dead letter that is due once each split has
// given the events below its end.
func expect(in Input, ends []int64, emit func(Row)) {
	o := oracle{emit: emit, watermarks: make([]int64, len(ends)), windows: map[identity]Row{}, tallies: map[int64]Row{}}
	for id := range slices.Max(ends) {
		if split := id % in.splits(); id < ends[split] {
			o.read(in.Event(id), &o.watermarks[split])
		} else {
			o.watermarks[split] = math.MaxInt64
		}
		if id%4096 == 0 {
			o.release(slices.Min(o.watermarks))
		}
	}
	o.release(math.MaxInt64)
	for key := range o.tallies {
		o.fire(key, math.MaxInt64)
	}
	for _, w := range o.windows {
		emit(w)
	}
}

func (o *oracle) read(e Event, watermark *int64) {
	if e.At.IsZero() {
		o.emit(e.row(Untimed))
		return
	}
	o.emit(e.row(Passed))
	at := e.At.UnixNano()
	if start := at - at%int64(windowSize); start+int64(windowSize) <= *watermark {
		o.emit(e.row(Late))
	} else {
		id := identity{Window, e.Key, start}
		o.windows[id] = Row{Window, e.Key, start, o.windows[id].Count + 1, o.windows[id].Sum + e.Value}
	}
	if at < *watermark {
		o.emit(e.row(Overdue))
	} else if e.Poison {
		o.emit(e.row(Refused))
	} else {
		o.waiting = append(o.waiting, e)
	}
	*watermark = max(*watermark, at-int64(maxDelay))
}

// release tallies the events that a watermark has passed, in time order.
func (o *oracle) release(watermark int64) {
	slices.SortFunc(o.waiting, func(a, b Event) int { return a.At.Compare(b.At) })
	for ; len(o.waiting) > 0 && o.waiting[0].At.UnixNano() < watermark; o.waiting = o.waiting[1:] {
		e := o.waiting[0]
		o.fire(e.Key, e.At.UnixNano())
		t := o.tallies[e.Key]
		if t.ID == 0 {
			t.ID = e.At.Add(timerDelay).UnixNano()
		}
		o.tallies[e.Key] = Row{Timer, e.Key, t.ID, t.Count + 1, 31*t.Sum + e.Value}
	}
}

// fire reports a key's tally, if its timer is due by some time.
func (o *oracle) fire(key, now int64) {
	t := o.tallies[key]
	if t.ID == 0 || t.ID > now {
		return
	}
	o.emit(t)
	if t.ID = 0; t.Sum%4 == 0 {
		t = Row{}
	}
	o.tallies[key] = t
}
