package runtime

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// A Task is one parallel instance of a chain. Its methods are for its operators,
// on its goroutine, unless they say otherwise.
type Task struct {
	// Ctx ends with the attempt.
	Ctx                       context.Context
	Chain, Index, Parallelism int
	State                     *state.Home
	Log                       *slog.Logger
	// Counters has the job's counters, by number.
	Counters []int64
	// Sides has the task's copy of each broadcast state, by name, as a pointer.
	Sides map[string]any

	host      *Host
	uploader  *segment.Uploader
	operators []Operator // each after those that it feeds
	feed      Feed
	outboxes  []*spool.Outbox
	letters

	inbox     *shuffle.Inbox
	receivers []func(*shuffle.Message) error
	advance   func(int64) error
	least     *watermark.Least
	watermark int64
	aligned   int

	ready  chan struct{}
	poked  bool
	mu     sync.Mutex
	orders []Order
	// ordered says that there are orders, and sealing that the last barrier sealed.
	ordered, sealing atomic.Bool
	// announced is the newest epoch that the lead has begun, and begun is when.
	announced atomic.Uint64
	begun     atomic.Pointer[time.Time]
	epoch     uint64
	halted    bool

	timer           *time.Timer
	wake, flushed   time.Time
	records         int64
	idle, blocked   shuffle.Stopwatch
	published       atomic.Pointer[report.Task]
	lastPublication time.Time
}

// tick is the longest that a busy task goes without a Flush.
const tick = 10 * time.Millisecond

// Add registers an operator, which must come after those that it feeds.
func (t *Task) Add(op Operator) {
	t.operators = append(t.operators, op)
	if feed, ok := op.(Feed); ok {
		t.feed = feed
	}
}

// Receive says what to do with the data that comes by an edge.
func (t *Task) Receive(edge *Edge, f func(*shuffle.Message) error) {
	first := t.host.Program.Chains[t.Chain].firstInput(edge, t.Parallelism)
	for i := range edge.width(t.Parallelism) {
		if t.receivers[first+i] = f; edge.Route == graph.Broadcast {
			t.least.Advance(first+i, watermark.End) // A side never holds time back.
		}
	}
}

// OnWatermark says what to do when the least of the inputs' watermarks moves.
func (t *Task) OnWatermark(f func(int64) error) { t.advance = f }

// Outlet returns the task's channels on an edge. Call it once for each.
func (t *Task) Outlet(edge *Edge) *shuffle.Outlet {
	o := shuffle.NewOutlet(t.Ctx, t.host.channels(edge, t.Index), &t.blocked)
	o.Pace(Beat(o.Len()), t.WakeIn)
	return o
}

// Took counts records that came into the task.
func (t *Task) Took(n int) { t.records += int64(n) }

// SetWatermark notes a source task's watermark, for reports.
func (t *Task) SetWatermark(w int64) { t.watermark = w }

// Restored returns the watermark that a step had saved.
func (t *Task) Restored(step string) int64 {
	if o := t.host.Origin; o != nil {
		if w, ok := o.Manifest.Watermarks[step]; ok {
			return w
		}
	}
	return watermark.Start
}

// Now returns the job's clock, which tests may drive by hand.
func (t *Task) Now() time.Time { return t.host.Now() }

// Share returns the part of the job's tasks that are in this process.
func (t *Task) Share() float64 { return t.host.share }

// WakeIn asks for a Flush after no more than some time. The next Flush, whenever
// it comes, forgets the request.
func (t *Task) WakeIn(d time.Duration) {
	if at := time.Now().Add(min(d, time.Hour)); t.wake.IsZero() || at.Before(t.wake) {
		t.wake = at
	}
}

// Poke makes the task look at its operators. Any goroutine may call it.
func (t *Task) Poke() { shuffle.Signal(t.ready) }

// Sleep lets an operator wait for a Poke, or for the attempt to end.
func (t *Task) Sleep() error {
	select {
	case <-t.ready:
		t.poked = true // It may have been for the task itself.
		return nil
	case <-t.Ctx.Done():
		return context.Cause(t.Ctx)
	}
}

// Hurried reports whether a barrier is on its way to the task. Its start pokes.
func (t *Task) Hurried() bool { return t.announced.Load() > t.epoch }

// Go runs f beside the task, until Ctx ends. Its error or panic ends the attempt.
func (t *Task) Go(f func() error) { t.host.spawn(f) }

// Tell sends the lead a note. Any goroutine may call it.
func (t *Task) Tell(n Note) {
	n.Chain, n.Index = t.Chain, t.Index
	t.host.Tell(n)
}

// Nudge tells the lead, if the job is ending, that some work is done. Any
// goroutine may call it.
func (t *Task) Nudge() {
	if t.Poke(); t.sealing.Load() {
		t.Tell(Note{Nudge: true})
	}
}

func (t *Task) post(o Order) {
	t.mu.Lock()
	t.orders = append(t.orders, o)
	t.ordered.Store(true)
	t.mu.Unlock()
	if o.Barrier != nil {
		now := time.Now()
		t.begun.Store(&now)
		t.announced.Store(o.Barrier.Epoch)
	}
	t.Poke()
}

func (t *Task) run() error {
	if err := t.each(Operator.Restore); err != nil {
		return err
	}
	t.Tell(Note{Ready: true})
	for {
		if err := context.Cause(t.Ctx); err != nil {
			return err
		}
		if err := t.obey(); err != nil {
			return err
		}
		worked, soon, err := t.step()
		if err == nil && (!worked && !soon || time.Since(t.flushed) >= tick) {
			err = t.flush()
		}
		if err != nil {
			return err
		}
		if !worked && !t.ordered.Load() {
			t.wait(soon)
		}
	}
}

func (t *Task) each(f func(Operator) error) error {
	for _, op := range slices.Backward(t.operators) {
		if err := f(op); err != nil {
			return err
		}
	}
	return nil
}

func (t *Task) flush() (err error) {
	if t.wake = (time.Time{}); !t.halted {
		err = t.each(Operator.Flush)
	}
	if t.flushed = time.Now(); t.flushed.Sub(t.lastPublication) >= statusInterval/2 {
		t.publish()
	}
	return err
}

// wait sleeps until a poke or a time that WakeIn asked for. Soon says that a batch is being read.
func (t *Task) wait(soon bool) {
	select {
	case <-t.ready:
		t.poked = true
	default:
	}
	if t.poked {
		t.poked = false
		return
	}
	if soon {
		t.WakeIn(2 * tick)
	}
	var alarm <-chan time.Time
	if !t.wake.IsZero() {
		t.timer.Reset(time.Until(t.wake))
		alarm = t.timer.C
	}
	// Waiting for a batch that is being read is the task's own work.
	if !soon {
		t.idle.Start()
		defer t.idle.Stop()
	}
	select {
	case <-t.ready:
	case <-alarm:
		t.flushed = time.Time{}
	case <-t.Ctx.Done():
	}
}

func (t *Task) obey() (err error) {
	if !t.ordered.Load() {
		return nil
	}
	t.mu.Lock()
	orders := t.orders
	t.orders = nil
	t.ordered.Store(false)
	t.mu.Unlock()
	for _, o := range orders {
		switch {
		case o.Source != nil:
			err = t.feed.Obey(o.Source)
		case o.Barrier != nil && len(t.receivers) == 0:
			err = t.checkpoint(*o.Barrier)
		case o.Commit != nil:
			for _, box := range t.outboxes {
				box.Commit(o.Commit.Epoch, !slices.Contains(o.Commit.Owing, box.Destination.Step))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// step handles one batch from the source, or one message from the inbox. It returns as [Feed.Next] does.
func (t *Task) step() (worked, soon bool, err error) {
	if t.feed != nil && !t.halted {
		return t.feed.Next()
	}
	m, ok := t.inbox.Take()
	if !ok {
		return false, false, nil
	}
	switch m.Kind {
	case shuffle.Data:
		start := time.Now()
		err = t.receivers[m.Input](&m)
		shuffle.Recycle(m.Bytes)
		t.inbox.Done(&m, time.Since(start))
	case shuffle.Watermark:
		if least, moved := t.least.Advance(m.Input, m.Value); moved {
			t.watermark = least
			err = t.advance(least)
		}
	case shuffle.Barrier:
		// The inbox holds each input from its barrier until all have come.
		if t.aligned++; t.aligned == len(t.receivers) {
			t.aligned = 0
			err = t.checkpoint(barrierOf(m.Value))
			t.inbox.Release()
		}
	default:
		err = fmt.Errorf("a message of unknown kind %d", m.Kind)
	}
	return true, false, err
}

// Shared returns the value that all of a process's tasks share for a step, which
// the first to ask makes. It is for use while operators are made.
func (t *Task) Shared[V any](step string, create func() *V) *V {
	v, ok := t.host.shared[step].(*V)
	if !ok {
		v = create()
		t.host.shared[step] = v
	}
	return v
}
