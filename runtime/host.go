package runtime

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// Config is one process's part of an attempt.
type Config struct {
	Program *Program
	Run     string
	Attempt uint64
	// Slots gives the process of each parallel slice of the job.
	Slots []int
	Self  int
	// Mesh is nil in a lone process.
	Mesh *shuffle.Mesh

	Store blob.Store
	// Origin is nil if there is no state to restore. Parcels are its undelivered
	// ones, oldest first, with their segments in Store.
	Origin  *state.Origin
	Parcels []checkpoint.Parcel
	Budget  *state.Budget
	Disk    *state.Disk
	// Journals are by step, and only the lead's process has them.
	Journals map[string]*spool.Journal

	Now func() time.Time
	Log *slog.Logger
	// Tell sends a note to the lead. It must not block.
	Tell func(Note)
}

// A Host runs the tasks of one process.
type Host struct {
	Config
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
	started chan struct{}

	tasks        []*Task
	byPlace      map[[2]int]*Task
	destinations map[string]*spool.Destination
	shared       map[string]any
	share        float64
}

var errEnded = errors.New("the attempt has ended")

// NewHost makes the process's tasks, which last no longer than ctx, and joins
// them to the mesh. It opens nothing.
func NewHost(ctx context.Context, cfg Config) *Host {
	h := &Host{Config: cfg, started: make(chan struct{}), byPlace: map[[2]int]*Task{}, destinations: map[string]*spool.Destination{}, shared: map[string]any{}}
	h.ctx, h.cancel = context.WithCancelCause(ctx)
	for index, process := range h.Slots {
		if process != h.Self {
			continue
		}
		h.share += 1 / float64(len(h.Slots))
		for chain := range h.Program.Chains {
			h.addTask(chain, index)
		}
	}
	for step, sink := range h.Program.Sinks {
		h.destinations[step] = spool.NewDestination(step, sink, h.Store, h.share, h.Log)
	}
	h.destinations[spool.DeadStep] = spool.NewDestination(spool.DeadStep, spool.DeadSink{Store: h.Store}, h.Store, h.share, h.Log)
	for _, t := range h.tasks {
		h.open(t)
	}
	return h
}

func (h *Host) addTask(chain, index int) {
	parallelism := len(h.Slots)
	inputs := h.Program.Chains[chain].firstInput(nil, parallelism)
	t := &Task{
		Ctx: h.ctx, Chain: chain, Index: index, Parallelism: parallelism, Log: h.Log,
		Counters: make([]int64, len(h.Program.Counters)), Sides: map[string]any{},
		host: h, uploader: segment.NewUploader(h.ctx, h.Store), ready: make(chan struct{}, 1), timer: time.NewTimer(time.Hour),
		receivers: make([]func(*shuffle.Message) error, inputs), least: watermark.NewLeast(inputs), watermark: watermark.Start,
	}
	t.inbox = shuffle.NewInbox(inputs, t.ready)
	t.State = state.NewHome(state.Config{
		Budget: h.Budget, Disk: h.Disk, Uploader: t.uploader, Origin: h.Origin,
		Chain: chain, Index: index, Parallelism: parallelism, Attempt: h.Attempt,
	})
	h.tasks, h.byPlace[[2]int{chain, index}] = append(h.tasks, t), t
}

func (h *Host) open(t *Task) {
	chain := h.Program.Chains[t.Chain]
	// Every other operator may make dead letters, so these come first.
	if t.out = t.OpenSink(spool.DeadStep, spool.DeadSink{}.Encode); chain.Dead != nil {
		t.out = chain.Dead(t)
		t.Add(closing{t})
	}
	chain.Open(t)
	for _, edge := range chain.Edges {
		first := chain.firstInput(edge, t.Parallelism)
		for from, process := range h.Slots {
			if edge.Route != graph.Forward && process != h.Self {
				h.Mesh.From(process, shuffle.Address{Chain: t.Chain, Index: t.Index, Input: first + from}, t.inbox)
			}
		}
	}
	t.publish()
}

// Journal returns a source's journal, or nil in any process but the lead's.
func (t *Task) Journal(step string) *spool.Journal { return t.host.Journals[step] }

// channels returns those of one task on an edge.
func (h *Host) channels(edge *Edge, from int) []*shuffle.Channel {
	first := h.Program.Chains[edge.To].firstInput(edge, len(h.Slots))
	if edge.Route == graph.Forward {
		return []*shuffle.Channel{shuffle.Local(h.byPlace[[2]int{edge.To, from}].inbox, first)}
	}
	channels := make([]*shuffle.Channel, len(h.Slots))
	for to, process := range h.Slots {
		if process == h.Self {
			channels[to] = shuffle.Local(h.byPlace[[2]int{edge.To, to}].inbox, first+from)
		} else {
			channels[to] = h.Mesh.To(process, shuffle.Address{Chain: edge.To, Index: to, Input: first + from})
		}
	}
	return channels
}

// Serve runs the tasks until the lead ends them, which is no error, or one fails.
func (h *Host) Serve() error {
	select {
	case <-h.started:
	case <-h.ctx.Done():
		return context.Cause(h.ctx)
	}
	for _, t := range h.tasks {
		h.spawn(t.run)
	}
	h.spawn(h.watch)
	h.running.Wait()
	for _, t := range h.tasks {
		t.uploader.Wait()
	}
	if err := context.Cause(h.ctx); !errors.Is(err, errEnded) {
		return err
	}
	return nil
}

func (h *Host) spawn(f func() error) {
	h.running.Go(func() {
		err := Catch(f)
		if p, ok := errors.AsType[*Panic](err); ok && h.ctx.Err() == nil {
			h.Log.Error(err.Error() + "\n" + string(p.Stack))
		}
		if err != nil {
			h.cancel(err)
		}
	})
}

// Obey hands an order to the tasks that it is for. It never blocks.
func (h *Host) Obey(o Order) {
	if o.Start {
		close(h.started)
	} else if o.End {
		h.cancel(errEnded)
	}
	for _, t := range h.tasks {
		if o.Source == nil || o.Source.Chain == t.Chain {
			t.post(o)
		}
	}
}

const statusInterval = 250 * time.Millisecond

// watch reports on the tasks from outside, so that a stuck one shows too.
func (h *Host) watch() error {
	type shares struct {
		idle, blocked time.Duration
		busy, stalled float64
	}
	before, last := make([]shares, len(h.tasks)), time.Now()
	for {
		if !pause.For(h.ctx, statusInterval) {
			return context.Cause(h.ctx)
		}
		status, elapsed := &Status{Process: h.Self}, time.Since(last).Seconds()
		if last = time.Now(); h.Origin != nil {
			status.Restored = h.Origin.Loaded.Load()
		}
		for i, t := range h.tasks {
			b, r := &before[i], *t.published.Load()
			idle, blocked := t.idle.Total(), t.blocked.Total()
			stalled := min(1, (blocked-b.blocked).Seconds()/elapsed)
			busy := max(0, 1-stalled-(idle-b.idle).Seconds()/elapsed)
			*b = shares{idle, blocked, (b.busy + busy) / 2, (b.stalled + stalled) / 2}
			r.Busy, r.Blocked = b.busy, b.stalled
			status.Tasks = append(status.Tasks, r)
		}
		h.Tell(Note{Status: status})
	}
}
