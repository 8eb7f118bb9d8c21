package watermark

import "slices"

// Progress is what one task of a source tells the others, through the lead.
type Progress struct {
	// Active is the least watermark of its splits that are neither done nor idle,
	// and Busy the least of those with data waiting. Either is End if there is none.
	Active, Busy int64
	// Most is the greatest watermark that any of its splits has had.
	Most int64
}

// Unknown stands for a task that has yet to look at its splits.
var Unknown = Progress{Active: Start, Busy: End, Most: Start}

// A Source joins the progress of a source's tasks.
type Source struct {
	Policy Policy
	Tasks  []Progress
	// While no split is active, time runs on from a watermark and a clock reading.
	quiet       bool
	from, since int64
}

// Follow returns the watermark for idle splits, and for tasks with no split: that
// of the least active split or, if there is none, the greatest that there has
// been. With IdleAfter it then runs on with the clock, and Follow says so.
func (s *Source) Follow(now int64) (watermark int64, running bool) {
	active, most := int64(End), int64(Start)
	for _, p := range s.Tasks {
		active, most = min(active, p.Active), max(most, p.Most)
	}
	if active != End {
		s.quiet = false
		return active, false
	}
	if s.Policy.IdleAfter == 0 || most == Start {
		return most, false
	}
	if !s.quiet || most > s.from+now-s.since {
		s.quiet, s.from, s.since = true, most, now
	}
	return s.from + now - s.since, true
}

// Busy returns the least watermark of the splits with data waiting.
func (s *Source) Busy() int64 {
	least := int64(End)
	for _, p := range s.Tasks {
		least = min(least, p.Busy)
	}
	return least
}

// A Leash pauses a task that reads far ahead of a split with data waiting, since
// all that it reads must be kept until that split catches up. Far is measured in
// time spent reading, which suits any density of events.
type Leash struct {
	// Began is the first watermark of the split that the task is reading.
	Began int64
	marks []int64
}

// Mark notes the task's watermark. Call it at even intervals while reading.
func (l *Leash) Mark(watermark int64) { l.marks = append(l.marks, watermark) }

// Taut reports whether the task should wait, given the least watermarks of the
// splits with data waiting in its own source and in others. It may go much further
// ahead of a split of its own source that has yet to reach where its split began, so
// that the parts of one long file are read side by side.
func (l *Leash) Taut(own, others int64) bool {
	const long, short = 48, 4
	if own >= l.Began {
		others = min(own, others)
	}
	passed, _ := slices.BinarySearch(l.marks, min(own, others, End-1)+1)
	l.marks = slices.Delete(l.marks, 0, passed)
	n := len(l.marks)
	return n >= long && l.marks[n-long] > own || n >= short && l.marks[n-short] > others
}
