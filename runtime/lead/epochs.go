package lead

import (
	"fmt"
	"slices"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/watermark"
)

// epochs is the state of checkpointing. One epoch is in flight at a time.
type epochs struct {
	barrier runtime.Barrier
	flying  bool
	// acks are by chain, then by index; missing counts those to come, by chain.
	acks    []*runtime.Ack
	missing map[int]int
	figures report.Checkpoint
	// held has the splits that the epoch in flight makes durable.
	held map[*source][]checkpoint.Split

	// next is when an epoch is due, unless one is wanted sooner.
	next   time.Time
	wanted bool
	capped bool
	guards map[int]*chainGuard
	quiet  map[string]bool
}

// beginIfDue begins an epoch if it is time, and returns how soon it might be.
func (l *Lead) beginIfDue() time.Duration {
	if l.flying || l.ready < l.taskCount() || l.closing {
		return time.Hour
	} else if wait := time.Until(l.next); wait > 0 && !l.wanted {
		return wait
	}
	l.serving, l.waiting = l.waiting, nil
	l.barrier = runtime.Barrier{Epoch: l.barrier.Epoch + 1, Halt: l.halting()}
	l.barrier.Seal = l.barrier.Halt || l.capped || l.ended() || len(l.serving) > 0
	l.flying, l.wanted = true, false
	l.acks, l.missing = make([]*runtime.Ack, l.taskCount()), map[int]int{}
	for chain := range l.Program.Chains {
		l.missing[chain] = l.Parallelism
	}
	l.figures = report.Checkpoint{Epoch: l.barrier.Epoch, Started: time.Now()}
	l.showFlight()
	barrier := l.barrier
	l.Order(runtime.Order{Barrier: &barrier})
	l.held = map[*source][]checkpoint.Split{}
	for _, s := range l.sources {
		splits := s.unassigned
		l.held[s], s.unassigned, s.undurable = s.undurable, nil, nil
		if len(splits) > 0 || s.listed && !s.tasks[0].Ended && (s.bounded || barrier.Epoch == 1) {
			l.assign(s, splits)
		}
	}
	return time.Hour
}

func (l *Lead) showFlight() {
	flight := l.figures
	for chain := range l.Program.Chains {
		if l.missing[chain] > 0 {
			flight.Waiting = append(flight.Waiting, chain)
		}
	}
	l.update(func(s *report.Job) { s.InFlight = &flight })
}

// acknowledge takes a task's part of the epoch. After the last, it stores and commits the manifest.
func (l *Lead) acknowledge(chain, index int, ack *runtime.Ack) error {
	if ack.Epoch != l.barrier.Epoch || l.acks[chain*l.Parallelism+index] != nil {
		return fmt.Errorf("task %d of chain %d acknowledged epoch %d out of turn", index, chain, ack.Epoch)
	}
	l.acks[chain*l.Parallelism+index] = ack
	f := &l.figures
	f.Reach, f.Encode, f.Upload, f.Written = max(f.Reach, ack.Reach), max(f.Encode, ack.Encode), max(f.Upload, ack.Upload), f.Written+ack.Written
	if l.missing[chain]--; l.missing[chain] > 0 {
		return nil
	}
	delete(l.missing, chain)
	if l.showFlight(); len(l.missing) > 0 {
		return nil
	}
	m, pending := l.manifest()
	if err := l.guard(m); err != nil {
		return err
	}
	l.background(func() error {
		if err := m.Save(l.ctx, l.Store); err != nil {
			return err
		}
		return l.Commit(l.ctx, m)
	}, func(err error) error {
		if err == nil {
			l.committed(m, pending)
		}
		return err
	})
	return nil
}

// manifest joins the acknowledgements, and reports whether any task has work pending.
func (l *Lead) manifest() (m *checkpoint.Manifest, pending bool) {
	m = &checkpoint.Manifest{
		Ref: checkpoint.Ref{Attempt: l.Attempt, Epoch: l.barrier.Epoch}, Run: l.Run, Earlier: l.origin.Earlier, Time: time.Now(),
		Graph: l.Program.Graph, Parallelism: l.Parallelism, Sources: map[string]checkpoint.Source{}, Watermarks: map[string]int64{},
	}
	m.Totals.Add(&l.origin.Totals)
	for _, journal := range l.Journals {
		m.Totals.Add(&report.Totals{Counters: journal.Counts()})
	}
	for _, ack := range l.acks {
		if len(ack.State.Segments) > 0 {
			m.State = append(m.State, ack.State)
		}
		for step, w := range ack.Watermarks {
			if before, ok := m.Watermarks[step]; !ok || w > before {
				m.Watermarks[step] = w
			}
		}
		m.Parcels, pending = append(m.Parcels, ack.Parcels...), pending || ack.Pending
		m.Totals.Add(&ack.Totals)
	}
	ended := true
	for _, s := range l.sources {
		m.Sources[s.name] = l.record(s)
		ended = ended && s.floor == watermark.End
	}
	m.Finished = ended && !pending && len(m.Parcels) == 0
	m.Stopped = m.Finished || l.barrier.Halt
	// The input ended as the epoch began, so it did not seal the last parcels.
	l.wanted = l.wanted || ended && !l.barrier.Seal
	return m, pending
}

// record brings a source's splits up to the epoch.
func (l *Lead) record(s *source) checkpoint.Source {
	least, caughtUp := int64(watermark.End), l.dealt(s)
	for i, ack := range l.acks[s.chain*l.Parallelism:][:l.Parallelism] {
		at := ack.Source
		for _, split := range at.Moved {
			stored := &s.splits[s.byID[split.ID]]
			if split.Position != stored.Position {
				l.moved(s, split)
			}
			split.Version = stored.Version
			*stored = split
		}
		least = min(least, at.Watermark)
		caughtUp = caughtUp && at.Splits == s.tasks[i].assigned && at.CaughtUp && (at.Ended || !s.bounded)
	}
	s.floor, s.loaded = max(s.floor, least), s.loaded || caughtUp
	stored := checkpoint.Source{Watermark: s.floor, Splits: slices.Clone(s.splits)}
	if journal := l.Journals[s.name]; journal != nil {
		stored.Journal, stored.Ends = true, journal.Ends()
		if drained := l.origin.Sources[s.name]; drained.Watermark == watermark.End {
			stored.Ends = drained.Ends // It has not been opened.
		}
	}
	return stored
}

// committed releases all that waited for an epoch, and sets the time of the next.
func (l *Lead) committed(m *checkpoint.Manifest, pending bool) {
	commit := &runtime.Commit{Epoch: m.Ref.Epoch}
	for _, p := range m.Parcels {
		if p.Attempt != l.Attempt && !slices.Contains(commit.Owing, p.Step) {
			commit.Owing = append(commit.Owing, p.Step)
		}
	}
	l.Order(runtime.Order{Commit: commit})
	if m.Ref.Epoch == 1 {
		close(l.begun)
	}
	l.flying, l.capped = false, l.weigh(m.Parcels)
	for _, s := range l.sources {
		if splits := l.held[s]; len(splits) > 0 {
			l.held[s] = nil
			l.assign(s, splits)
		}
	}
	l.repace()

	figures := l.figures
	figures.Took, figures.Stored = time.Since(figures.Started), m.Size()
	l.update(func(s *report.Job) { s.Totals, s.Checkpoint, s.InFlight = m.Totals, &figures, nil })
	if l.next = figures.Started.Add(max(l.Interval, 2*figures.Encode)); l.Interval == 0 {
		l.next = figures.Started.Add(max(time.Second, 10*figures.Encode))
	}
	l.Kept = m.Ref.After(l.Kept)
	l.answer(m, pending)
	l.tidy()
	l.nameQuiet()
}
