package lead

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/stream/driver"
)

// A source is the lead's view of one: the record of all its splits.
type source struct {
	runtime.Source
	name    string
	chain   int
	bounded bool

	splits []checkpoint.Split
	byID   map[string]int
	// unassigned splits wait for the next epoch to begin or, if their start must
	// be durable before they are read, for it to commit.
	unassigned, undurable []checkpoint.Split
	listed                bool
	// floor is the least watermark of its tasks, as of the last epoch.
	floor int64

	tasks      []sourceTask
	watermarks watermark.Source
	pacing
}

type sourceTask struct {
	assigned int
	load     int64
	runtime.Progress
}

// pollInterval is how often an unbounded source is asked for new splits.
const pollInterval = 500 * time.Millisecond

// open finds what is wrong with the job's input and output, before any task starts.
func (l *Lead) open() error {
	for _, step := range l.Program.Graph.Steps {
		if step.Kind != graph.Source {
			continue
		}
		s := l.newSource(step)
		l.sources, l.byChain[s.chain] = append(l.sources, s), s
		s.listed = s.floor == watermark.End
		if r, ok := s.Driver.(driver.Receiver); ok && !s.listed {
			if err := l.openIntake(s, r); err != nil {
				return err
			}
		}
		if s.listed || !s.bounded {
			continue
		}
		if splits, err := s.Driver.Splits(l.ctx); driver.IsFatal(err) {
			return fmt.Errorf("%s: %w", s.name, err)
		} else if err == nil {
			l.discover(s, splits)
		}
	}
	l.relate()
	for _, step := range slices.Sorted(maps.Keys(l.Program.Sinks)) {
		if sink, ok := l.Program.Sinks[step].(driver.Preparer); ok {
			if err := sink.Prepare(l.ctx, driver.Run{ID: l.Run, Earlier: l.origin.Earlier, Job: l.Program.Graph.Job, Step: step}); err != nil {
				return fmt.Errorf("%s: %w", step, err)
			}
		}
	}
	l.Order(runtime.Order{Start: true})
	for _, s := range l.sources {
		if !s.listed {
			l.working.Go(func() { l.poll(s) })
		}
	}
	l.wanted = true
	return nil
}

func (l *Lead) newSource(step graph.Step) *source {
	s := &source{
		Source: l.Program.Sources[step.Name], name: step.Name, chain: step.Chain, bounded: step.Bounded,
		byID: map[string]int{}, floor: watermark.Start, tasks: make([]sourceTask, l.Parallelism),
	}
	s.watermarks = watermark.Source{Policy: s.Policy, Tasks: slices.Repeat([]watermark.Progress{watermark.Unknown}, l.Parallelism)}
	if stored, ok := l.origin.Sources[s.name]; ok {
		s.floor, s.splits = stored.Watermark, slices.Clone(stored.Splits)
	}
	for i, split := range s.splits {
		if s.byID[split.ID] = i; !split.Done && s.floor != watermark.End {
			s.unassigned = append(s.unassigned, split)
		}
	}
	return s
}

// poll lists a source's splits until it has them all, which may be never.
func (l *Lead) poll(s *source) {
	pace, failing := pause.Retries{}, false
	for {
		var splits []driver.Split
		err := runtime.Catch(func() (err error) { splits, err = s.Driver.Splits(l.ctx); return err })
		wait := pollInterval
		if runtime.Panicked(err) || driver.IsFatal(err) {
			l.post(func() error { return fmt.Errorf("%s: %w", s.name, err) })
			return
		} else if err == nil {
			l.post(func() error { l.discover(s, splits); return nil })
			pace.Reset()
		} else if wait = pace.After(err); !failing && l.ctx.Err() == nil {
			l.Log.Warn("listing splits failed; trying again", "step", s.name, "error", err)
		}
		if failing = err != nil; !failing && s.bounded || !pause.For(l.ctx, wait) {
			return
		}
	}
}

// discover takes a listing of a source's splits, and queues those that are new.
func (l *Lead) discover(s *source, splits []driver.Split) {
	l.wanted = l.wanted || !s.listed
	s.listed = true
	later := len(s.splits) > 0
	for _, found := range splits {
		if at, known := s.byID[found.ID]; known {
			s.splits[at].Version = found.Version
			continue
		} else if l.draining {
			continue
		} else if later {
			found.Start = cmp.Or(found.Beginning, found.Start)
		}
		split := checkpoint.Split{ID: found.ID, Position: found.Start, Version: found.Version, Size: found.Size, Watermark: s.floor}
		s.byID[split.ID], s.splits = len(s.splits), append(s.splits, split)
		if l.wanted = true; s.bounded {
			s.unassigned = append(s.unassigned, split)
		} else {
			s.undurable = append(s.undurable, split)
		}
	}
}

// assign deals splits out, the largest first, each to the task with least to read.
// A lone split goes to task 0, which a journal relies on.
func (l *Lead) assign(s *source, splits []checkpoint.Split) {
	o := &runtime.SourceOrder{Assign: map[int][]checkpoint.Split{}}
	if l.draining {
		splits = nil
	}
	left := func(split checkpoint.Split) int64 { return max(1, split.Size-split.Offset) }
	bySize := slices.SortedStableFunc(slices.Values(splits), func(a, b checkpoint.Split) int { return cmp.Compare(left(b), left(a)) })
	owners := make(map[string]int, len(splits))
	for _, split := range bySize {
		least := 0
		for i := range s.tasks {
			if s.tasks[i].load < s.tasks[least].load {
				least = i
			}
		}
		s.tasks[least].load += left(split)
		owners[split.ID] = least
	}
	for _, split := range splits {
		task := owners[split.ID]
		o.Assign[task] = append(o.Assign[task], split)
		s.tasks[task].assigned++
		s.watermarks.Tasks[task] = watermark.Unknown
	}
	l.direct(s, o)
}

// dealt reports whether a source has been listed, and each of its splits given to a task.
func (l *Lead) dealt(s *source) bool {
	return s.listed && len(s.unassigned)+len(s.undurable)+len(l.held[s]) == 0
}

// direct completes an order to a source's tasks with their pace, and sends it.
func (l *Lead) direct(s *source, o *runtime.SourceOrder) {
	s.pace = l.paceOf(s)
	o.Chain, o.Pace, o.Drain = s.chain, s.pace, l.draining
	o.Complete = s.listed && len(s.unassigned) == 0 && (s.bounded || s.floor == watermark.End)
	l.Order(runtime.Order{Source: o})
}

func (l *Lead) progress(s *source, task int, p *runtime.Progress) {
	if p.Splits != s.tasks[task].assigned {
		return // It has yet to see its newest splits.
	}
	before := s.tasks[task].Progress
	s.tasks[task].Progress, s.watermarks.Tasks[task], l.stale = *p, p.Progress, true
	if p.Ended && !before.Ended && l.ended() || s.side && !s.loaded && s.caughtUp() {
		l.wanted = true
	}
}

// ended reports whether every source has sent its last watermark.
func (l *Lead) ended() bool {
	return !slices.ContainsFunc(l.sources, func(s *source) bool {
		return slices.ContainsFunc(s.tasks, func(t sourceTask) bool { return !t.Ended })
	})
}

func (s *source) caughtUp() bool {
	return s.listed && len(s.unassigned)+len(s.undurable) == 0 && !slices.ContainsFunc(s.tasks, func(t sourceTask) bool {
		return t.Splits != t.assigned || !t.CaughtUp || s.bounded && !t.Ended
	})
}
