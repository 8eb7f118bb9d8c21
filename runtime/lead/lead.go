// Package lead drives an attempt from its first process. It lists and assigns
// splits, shares their watermarks, begins epochs, and commits their manifests.
package lead

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/shuffle"
)

// Config is what the lead needs to know of its attempt.
type Config struct {
	Program                *runtime.Program
	Run                    string
	Attempt                uint64
	Parallelism, Processes int
	Store                  blob.Store
	// Open returns the store for a savepoint.
	Open func(location string) (blob.Store, error)
	// Kept lists the run's committed checkpoints that stay restorable, oldest first.
	Kept []checkpoint.Ref
	// Commit is the commit point. Its error ends the attempt.
	Commit func(context.Context, *checkpoint.Manifest) error
	// Interval is the time between epochs. Zero is a second, stretched so that
	// checkpoints take at most a tenth of a task's time.
	Interval time.Duration
	Now      func() time.Time
	Log      *slog.Logger
	// Order sends an order to every process. It must not block.
	Order func(runtime.Order)
}

// A Lead decides on one goroutine. Notes, requests and the results of slow work
// reach it as events.
type Lead struct {
	Config
	ctx     context.Context
	working sync.WaitGroup
	done    chan struct{}
	err     error

	mu     sync.Mutex
	events []func() error
	posted chan struct{}
	status report.Job
	tasks  [][]report.Task // by process
	loaded []int64

	origin  *checkpoint.Manifest
	sources []*source
	byChain map[int]*source
	ready   int
	epochs
	requests
	chores
	intakes
	// paced is when paces were last sent, and stale says that they may have changed.
	paced time.Time
	stale bool
	over  bool
}

// New returns a lead that takes notes and requests, and acts on them once it runs.
func New(cfg Config) *Lead {
	return &Lead{
		Config: cfg, done: make(chan struct{}), posted: make(chan struct{}, 1), status: report.Job{Restoring: true},
		tasks: make([][]report.Task, cfg.Processes), loaded: make([]int64, cfg.Processes), byChain: map[int]*source{},
		intakes: newIntakes(cfg),
	}
}

func (l *Lead) taskCount() int { return len(l.Program.Chains) * l.Parallelism }

func (l *Lead) post(event func() error) {
	l.mu.Lock()
	l.events = append(l.events, event)
	l.mu.Unlock()
	shuffle.Signal(l.posted)
}

// background runs slow work off the lead's goroutine, and then its sequel on it.
func (l *Lead) background(work func() error, then func(error) error) {
	l.working.Go(func() {
		err := runtime.Catch(work)
		l.post(func() error { return then(err) })
	})
}

// Tell takes a note from a process. It never blocks.
func (l *Lead) Tell(n runtime.Note) {
	if n.Status == nil {
		l.post(func() error { return l.hear(n) })
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks[n.Status.Process], l.loaded[n.Status.Process] = n.Status.Tasks, n.Status.Restored
}

func (l *Lead) hear(n runtime.Note) error {
	switch {
	case n.Ready:
		if l.ready++; l.ready == l.taskCount() {
			l.update(func(s *report.Job) { s.Restoring = false })
		}
	case n.Progress != nil:
		l.progress(l.byChain[n.Chain], n.Index, n.Progress)
	case n.Ack != nil:
		return l.acknowledge(n.Chain, n.Index, n.Ack)
	case n.Nudge:
		l.wanted = true
	}
	return nil
}

// Drive runs the attempt from a manifest, which is empty for a new run, until the
// job has finished or stopped as asked. The tasks are then still running.
func (l *Lead) Drive(ctx context.Context, origin *checkpoint.Manifest) error {
	ctx, cancel := context.WithCancel(ctx)
	l.ctx, l.origin = ctx, origin
	l.update(func(s *report.Job) { s.Totals = origin.Totals })
	err := runtime.Catch(l.open)
	if err == nil {
		err = l.loop()
	}
	cancel()
	l.working.Wait()
	return err
}

// Close answers the requests that are still waiting with why the attempt ended.
func (l *Lead) Close(err error) {
	l.err = err
	close(l.done)
}

func (l *Lead) loop() error {
	alarm := time.NewTimer(time.Hour)
	for !l.over {
		alarm.Reset(min(l.beginIfDue(), l.paceIfDue()))
		select {
		case <-l.posted:
		case <-alarm.C:
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		}
		l.mu.Lock()
		events := l.events
		l.events = nil
		l.mu.Unlock()
		for _, event := range events {
			if err := event(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Lead) update(f func(*report.Job)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f(&l.status)
}

// Status returns the latest figures. Any goroutine may call it, and none may
// change what they point to.
func (l *Lead) Status() report.Job {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.status
	s.At = time.Now()
	for process, tasks := range l.tasks {
		s.Tasks, s.Restored = append(s.Tasks, tasks...), s.Restored+l.loaded[process]
	}
	if s.InFlight != nil {
		flight := *s.InFlight
		flight.Took, s.InFlight = time.Since(flight.Started), &flight
	}
	return s
}
