package lead

import (
	"cmp"
	"slices"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/runtime/watermark"
)

// pacing is what holds a source back, besides its own splits.
type pacing struct {
	// pace is the last that its tasks were told.
	pace runtime.Pace
	// peers are the sources, itself too, with which it feeds a step that keeps
	// records until the watermark comes.
	peers []*source
	// A source that feeds broadcast state is a side, and has loaded once an epoch
	// has carried all that it had. sides are those that this one waits for.
	side, loaded bool
	sides        []*source
	// sinks are the ones that it feeds, and full says that one is at its cap.
	sinks []string
	full  bool
	// running says that its watermark follows the clock.
	running bool
}

// relate finds in the graph which sources wait for which.
func (l *Lead) relate() {
	g := &l.Program.Graph
	main := func(in graph.Input) bool { return in.Route != graph.Broadcast }
	feeding := func(step string) []*source {
		above := g.Upstream(step, main)
		return slices.DeleteFunc(slices.Clone(l.sources), func(s *source) bool { return !above[s.name] })
	}
	for _, step := range g.Steps {
		sources := feeding(step.Name)
		var sides []*source
		for _, in := range step.Inputs {
			if !main(in) {
				sides = append(sides, feeding(in.From)...)
			}
		}
		for _, s := range sides {
			s.side = true
		}
		for _, s := range sources {
			if s.sides = append(s.sides, sides...); step.Kind == graph.Sink {
				s.sinks = append(s.sinks, step.Name)
			} else if slices.ContainsFunc(step.Inputs, func(in graph.Input) bool { return in.Route == graph.ByKey }) {
				s.peers = append(s.peers, sources...)
			}
		}
	}
}

func (l *Lead) paceOf(s *source) runtime.Pace {
	p := runtime.Pace{Follow: s.floor, Own: watermark.End, Others: watermark.End, Paused: s.full}
	// Splits that are on their way to a task start at the floor.
	if s.running = false; !s.bounded && l.dealt(s) {
		p.Follow, s.running = s.watermarks.Follow(l.Now().UnixNano())
		p.Follow = max(p.Follow, s.floor)
	}
	for _, t := range s.tasks {
		p.Live += t.Live + t.assigned - t.Splits
	}
	for _, peer := range s.peers {
		if peer == s {
			p.Own = s.watermarks.Busy()
		} else {
			p.Others = min(p.Others, peer.watermarks.Busy())
		}
	}
	// A side waits for no other, so two sources never wait for each other.
	p.Paused = p.Paused || !s.side && slices.ContainsFunc(s.sides, func(side *source) bool { return !side.loaded })
	return p
}

// paceIfDue tells sources of any change in their pace, and returns how soon it
// should be called again.
func (l *Lead) paceIfDue() time.Duration {
	const gather, clockStep = 2 * time.Millisecond, 100 * time.Millisecond
	interval := time.Hour
	if l.stale {
		interval = max(gather, runtime.Beat(l.Parallelism)) // Every task gets the order.
	} else if slices.ContainsFunc(l.sources, func(s *source) bool { return s.running }) {
		interval = clockStep
	}
	if wait := interval - time.Since(l.paced); wait > 0 {
		return wait
	}
	l.repace()
	return clockStep
}

func (l *Lead) repace() {
	l.paced, l.stale = time.Now(), false
	for _, s := range l.sources {
		if l.paceOf(s) != s.pace {
			l.direct(s, new(runtime.SourceOrder))
		}
	}
}

// weigh pauses the sources of each sink whose outbox is at its cap, and reports
// whether there is one.
func (l *Lead) weigh(parcels []checkpoint.Parcel) (capped bool) {
	backlog := map[string]int64{}
	for _, p := range parcels {
		for _, s := range p.Segments {
			backlog[p.Step] += s.Size
		}
	}
	for _, s := range l.sources {
		at := slices.IndexFunc(s.sinks, func(sink string) bool {
			return backlog[sink] >= cmp.Or(l.Program.Sinks[sink].Config().MaxBacklog, spool.DefaultMaxBacklog)
		})
		if at >= 0 && !s.full {
			l.Log.Warn("a sink's outbox is at its cap, so its source pauses", "sink", s.sinks[at], "source", s.name)
		}
		s.full, capped = at >= 0, capped || at >= 0
	}
	return capped
}

// quietAfter is how long a split may hold time back before the log names it.
const quietAfter = 10 * time.Second

// nameQuiet logs the splits that have begun to hold event time back.
func (l *Lead) nameQuiet() {
	quiet := map[string]bool{}
	isQuiet := func(split report.Split) bool { return split.Quiet >= quietAfter }
	for _, task := range l.Status().Tasks {
		if task.Source == nil || !slices.ContainsFunc(task.Source.Behind, isQuiet) {
			continue
		}
		s := l.byChain[task.Chain]
		follow, _ := s.watermarks.Follow(l.Now().UnixNano())
		ahead := slices.ContainsFunc(s.watermarks.Tasks, func(p watermark.Progress) bool { return p.Most > follow })
		for _, split := range task.Source.Behind {
			if !split.Timed || s.Policy.IdleAfter > 0 || !isQuiet(split) || !ahead || split.Watermark.After(watermark.Time(follow)) {
				continue
			}
			name := s.name + ": " + split.ID
			if quiet[name] = true; !l.quiet[name] {
				l.Log.Warn("a quiet split holds event time back; IdleAfter would let time pass it", "step", s.name, "split", split.ID)
			}
		}
	}
	l.quiet = quiet
}
