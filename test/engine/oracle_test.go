package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// This file is the oracle: what each step should give, worked out from whole lists
// of events. It imports nothing of the engine's.

// none is the time of a record without one, and the stamp of one that met no watermark.
const none = math.MinInt64

// A rec is what every step of a random job takes and gives. At is its time.
type rec struct {
	Key, Val, At int64
	Split        int
	// Pad puts some of a record on the heap, where copies may wrongly share it.
	Pad []int64
}

func made(key, val int64) rec { return rec{Key: key, Val: val, Pad: []int64{val}[:val&1]} }

// weight depends on all of a record that has no time in it.
func (r rec) weight() int64 { return mix(mix(r.Key, r.Val), sum(r.Pad)) }

func mix(a, b int64) int64 {
	x := (uint64(a)*0x9E3779B97F4A7C15 ^ uint64(b)) * 0xBF58476D1CE4E5B9
	return int64((x ^ x>>29) >> 24)
}

func sum(values []int64) (total int64) {
	for _, v := range values {
		total += v
	}
	return total
}

// An event is a record and its stamp.
type event struct {
	rec
	stamp int64
}

func timed(r rec, at, stamp int64) event {
	r.At = at
	return event{r, stamp}
}

// stamped reads splits that may be some time out of order, or any if that is negative.
func stamped(splits [][]rec, delay int64) (events []event) {
	for _, split := range splits {
		watermark := int64(none)
		for _, r := range split {
			if events = append(events, event{r, watermark}); delay >= 0 {
				watermark = max(watermark, r.At-delay)
			}
		}
	}
	return events
}

func split(events []event, isLate func(event) bool) (timely, late []event) {
	for _, e := range events {
		if isLate(e) {
			late = append(late, e)
		} else {
			timely = append(timely, e)
		}
	}
	return timely, late
}

func behind(e event) bool { return e.At < e.stamp }

// byKey groups events, and puts each key's in order of time.
func byKey(events []event, key func(rec) int64) map[int64][]event {
	groups := map[int64][]event{}
	for _, e := range slices.SortedStableFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.At, b.At) }) {
		groups[key(e.rec)] = append(groups[key(e.rec)], e)
	}
	return groups
}

type span struct{ start, end int64 }

// A shape is a kind of window.
type shape struct {
	isLate func(event) bool
	// group divides one key's events, which are in order of time.
	group func([]event) map[span][]event
}

// fixed is windows of which holding lists those around a time, earliest first.
func fixed(holding func(at int64) []span) shape {
	return shape{
		func(e event) bool { spans := holding(e.At); return len(spans) > 0 && spans[0].end <= e.stamp },
		func(events []event) map[span][]event {
			groups := map[span][]event{}
			for _, e := range events {
				for _, s := range holding(e.At) {
					groups[s] = append(groups[s], e)
				}
			}
			return groups
		},
	}
}

func sliding(size, slide int64) func(int64) []span {
	return func(at int64) (spans []span) {
		for start := (at-size)/slide*slide - slide; start <= at; start += slide {
			if at < start+size {
				spans = append(spans, span{start, start + size})
			}
		}
		return spans
	}
}

func days(size, slide int64, zone *time.Location) func(int64) []span {
	midnight := func(day int64) int64 { return time.Date(1970, 1, 1+int(day), 0, 0, 0, 0, zone).UnixNano() }
	return func(at int64) (spans []span) {
		y, m, d := time.Unix(0, at).In(zone).Date()
		for _, s := range sliding(size, slide)(time.Date(y, m, d, 0, 0, 0, 0, time.UTC).Unix() / 86400) {
			spans = append(spans, span{midnight(s.start), midnight(s.end)})
		}
		return spans
	}
}

func sessions(gap int64) shape {
	return shape{behind, func(events []event) map[span][]event {
		groups, first := map[span][]event{}, 0
		for i, e := range events {
			if i+1 == len(events) || events[i+1].At >= e.At+gap {
				groups[span{events[first].At, e.At + gap}], first = events[first:i+1], i+1
			}
		}
		return groups
	}}
}

// reduce gives a record for each key and window, just before the window's end.
func reduce(events []event, key func(rec) int64, w shape, f func([]event) int64) (out []event) {
	for k, own := range byKey(events, key) {
		for s, group := range w.group(own) {
			out = append(out, timed(made(k, mix(mix(s.start, s.end), f(group))), s.end-1, none))
		}
	}
	return out
}

func reduceAll(events []event, key func(rec) int64, f func([]event) int64) (out []event) {
	for k, own := range byKey(events, key) {
		out = append(out, timed(made(k, f(own)), none, none))
	}
	return out
}

func reduceCounted(events []event, key func(rec) int64, size, slide int, f func([]event) int64) (out []event) {
	for k, own := range byKey(events, key) {
		for start := 0; start < len(own); start += slide {
			group := own[start:min(len(own), start+size)]
			out = append(out, timed(made(k, mix(mix(group[0].At, group[len(group)-1].At+1), f(group))), none, none))
		}
	}
	return out
}

func paired(a, b rec, ok bool) rec {
	if !ok {
		return made(a.Key, -a.weight())
	}
	return made(a.Key, mix(a.weight(), b.weight()))
}

// mostEvents bounds a step's output. A join gives up past it, and is drawn again.
const mostEvents = 20_000

// pairs appends the join of one key's events.
func pairs(out, as, bs []event, left bool, match func(a, b int64) bool) []event {
	for _, a := range as {
		before := len(out)
		for _, b := range bs {
			if match(a.At, b.At) {
				out = append(out, timed(paired(a.rec, b.rec, true), max(a.At, b.At), max(a.stamp, b.stamp)))
			}
		}
		if len(out) > mostEvents {
			break
		} else if left && len(out) == before {
			out = append(out, timed(paired(a.rec, rec{}, false), a.At, none))
		}
	}
	return out
}

func always(_, _ int64) bool { return true }

func joinIf(as, bs []event, key func(rec) int64, left bool, match func(a, b int64) bool) (out []event) {
	rights := byKey(bs, key)
	for k, own := range byKey(as, key) {
		out = pairs(out, own, rights[k], left, match)
	}
	return out
}

func joinWithin(as, bs []event, key func(rec) int64, left bool, w shape, atEnd bool) (out []event) {
	// The stamps have done their work, so they mark the sides.
	const a, b = none, none + 1
	var both []event
	for side, events := range [][]event{as, bs} {
		for _, e := range events {
			both = append(both, event{e.rec, a + int64(side)})
		}
	}
	for _, own := range byKey(both, key) {
		for s, group := range w.group(own) {
			before := len(out)
			as, bs := split(group, func(e event) bool { return e.stamp == b })
			out = pairs(out, as, bs, left, always)
			for i := before; atEnd && i < len(out); i++ {
				out[i].At = s.end - 1
			}
		}
	}
	return out
}

// diaries is what the handlers of diary give.
func diaries(events []event, key func(rec) int64, d diary) (out []event) {
	for k, own := range byKey(events, key) {
		var list []int64
		dict, timers, expiry := map[int64]int64{}, map[int64]bool{}, int64(math.MaxInt64)
		fire := func(until int64) {
			for _, at := range slices.Sorted(maps.Keys(timers)) {
				if at > until || at > expiry {
					break
				}
				delete(timers, at)
				var digest int64
				for _, v := range list {
					digest = mix(digest, v)
				}
				for k, v := range dict {
					digest += mix(k, v)
				}
				if out = append(out, timed(made(k, mix(digest, int64(len(list)+len(dict)))), at, none)); d.forgets(at) {
					list = nil
				}
			}
			if expiry <= until {
				list, dict, timers, expiry = nil, map[int64]int64{}, map[int64]bool{}, math.MaxInt64
			}
		}
		for _, e := range own {
			fire(e.At)
			list = append(list, e.Val)
			if dict[e.Val%d.entries] += e.Val; e.Val%5 == 0 {
				delete(dict, e.Val/5%d.entries)
			}
			if timers[d.due(e.At)] = true; e.Val%11 == 0 {
				delete(timers, d.due(e.At))
			}
			expiry = e.At + d.life
		}
		fire(math.MaxInt64 - 1)
	}
	return out
}

// running gives each record a digest of its key's records so far, in list order.
func running(events []event, key func(rec) int64) (out []event) {
	digests := map[int64]int64{}
	for _, e := range events {
		k := key(e.rec)
		digests[k] = mix(digests[k], e.weight())
		out = append(out, timed(made(e.Key, digests[k]), e.At, e.stamp))
	}
	return out
}
