package dashboard

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/wire"
)

// Interval is how often Note expects to be given reports.
const Interval = 2 * time.Second

const (
	// A run has ten minutes of points at every Interval, and six hours at every minute.
	minutePoints, hourPoints = 300, 360
	// smoothing is how many Intervals a recent rate spans. Tasks' counts are up to
	// half a second older than their report, which would make a shorter one jump.
	smoothing = 3
	// idleRuns is how many runs keep their history while they have no attempt.
	idleRuns = 64
)

// A history is the recent figures of runs, in about 60 KB for each, and some
// more for each task. Its zero value is empty.
type history struct {
	mu   sync.Mutex
	runs map[string]past
}

// A past is never changed, only replaced, so readers may keep it.
type past struct {
	attempt        uint32
	minutes, hours []point
	rates          map[int]map[int]float64
	sinkDown       bool
	// recent has the attempt's last few looks, and anchor that of the last point in hours.
	recent []look
	anchor look
	heard  time.Time
}

// A point is a moment on the charts. What was not measured is nil.
type point struct {
	// At is in milliseconds by the leader's clock. Lag and Took are in seconds.
	At      int64    `json:"at"`
	Attempt uint32   `json:"attempt"`
	Read    float32  `json:"read"`
	Lag     *float32 `json:"lag,omitempty"`
	// The rest is known only if there was a checkpoint since the point before.
	Written *float32 `json:"written,omitempty"`
	Took    *float32 `json:"took,omitempty"`
	Stored  *float32 `json:"stored,omitempty"`
	Changed *float32 `json:"changed,omitempty"`
}

// A look is the counts in a report.
type look struct {
	at      time.Time
	records map[[2]int]int64 // by chain and index
	read    int64
	// written is as of a checkpoint, which began then.
	written    int64
	checkpoint time.Time
}

// Note takes the latest report of each attempt that is under way.
func (h *history) Note(now time.Time, attempts []*wire.Process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.runs == nil {
		h.runs = map[string]past{}
	}
	for _, a := range attempts {
		p := h.runs[a.Run]
		if p.attempt != a.Attempt {
			p = past{attempt: a.Attempt, minutes: p.minutes, hours: p.hours}
		}
		var r report.Job
		if json.Unmarshal(a.Report, &r) == nil && !r.Restoring && len(r.Tasks) > 0 {
			p = p.with(now, &r)
		}
		p.heard = now
		h.runs[a.Run] = p
	}
	if most := len(attempts) + idleRuns; len(h.runs) > most {
		newest := slices.SortedFunc(maps.Keys(h.runs), func(a, b string) int { return h.runs[b].heard.Compare(h.runs[a].heard) })
		for _, run := range newest[most:] {
			delete(h.runs, run)
		}
	}
}

func (h *history) of(run string) past {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.runs[run]
}

func (p past) with(now time.Time, r *report.Job) past {
	l := lookAt(r)
	if len(p.recent) == 0 {
		p.recent, p.anchor = []look{l}, l
		return p
	}
	first, last := p.recent[0], p.recent[len(p.recent)-1]
	if !l.at.After(last.at) {
		return p // The job has fallen silent, and the charts get a gap.
	}
	p.recent = keep(p.recent, l, smoothing)
	p.minutes = keep(p.minutes, p.point(now, r, first, last, l), minutePoints)
	if l.at.Sub(p.anchor.at) >= time.Minute {
		p.hours, p.anchor = keep(p.hours, p.point(now, r, p.anchor, p.anchor, l), hourPoints), l
	}
	p.rates, p.sinkDown = map[int]map[int]float64{}, false
	for _, t := range r.Tasks {
		if p.rates[t.Chain] == nil {
			p.rates[t.Chain] = map[int]float64{}
		}
		p.rates[t.Chain][t.Index] = float64(t.Records-first.records[[2]int{t.Chain, t.Index}]) / l.at.Sub(first.at).Seconds()
		p.sinkDown = p.sinkDown || slices.ContainsFunc(t.Outboxes, func(o report.Outbox) bool { return o.Error != "" })
	}
	return p
}

// point has the rates from first until l, and the checkpoint of r if last had another.
func (p past) point(now time.Time, r *report.Job, first, last, l look) point {
	pt := point{At: now.UnixMilli(), Attempt: p.attempt, Read: float32(float64(l.read-first.read) / l.at.Sub(first.at).Seconds())}
	for _, t := range r.Tasks {
		if lag := float32(max(0, r.At.Sub(t.Watermark).Seconds())); t.Source != nil && !t.Watermark.IsZero() && (pt.Lag == nil || lag > *pt.Lag) {
			pt.Lag = &lag
		}
	}
	if c := r.Checkpoint; l.checkpoint.After(last.checkpoint) {
		pt.Took, pt.Stored, pt.Changed = new(float32(c.Took.Seconds())), new(float32(c.Stored)), new(float32(c.Written))
		if !first.checkpoint.IsZero() {
			pt.Written = new(float32(float64(l.written-first.written) / l.checkpoint.Sub(first.checkpoint).Seconds()))
		}
	}
	return pt
}

func lookAt(r *report.Job) look {
	l := look{at: r.At, records: map[[2]int]int64{}, written: report.Sum(r.Totals.Written)}
	for _, t := range r.Tasks {
		if l.records[[2]int{t.Chain, t.Index}] = t.Records; t.Source != nil {
			l.read += t.Records
		}
	}
	if r.Checkpoint != nil {
		l.checkpoint = r.Checkpoint.Started
	}
	return l
}

// keep returns a new list with v and those before it, n at most.
func keep[T any](list []T, v T, n int) []T {
	return slices.Concat(list[max(0, len(list)+1-n):], []T{v})
}
