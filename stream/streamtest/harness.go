// Package streamtest runs a job on the real engine, with its input, its watermarks
// and its clock driven by hand. Every call returns once the job is quiet, so a test
// needs no sleeps.
//
//	h := streamtest.New(t)
//	in := streamtest.Input(h, func(p Payment) time.Time { return p.At })
//	out := streamtest.Output(h, Fraud(in.Stream))
//	in.Send(small, large)
//	h.Watermark(large.At.Add(time.Second))
//	alerts := out.Take()
//
// [Check] runs such a test again under harsher conditions, and compares the output.
package streamtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/state/inspect"
	"github.com/tideway/tideway/stream"
)

// A Harness is one run of a job. Build the whole graph first: the first call that
// drives or reads the job starts it. A mistake in the graph or a failure of the job
// ends the test, so use it from the test's own goroutine.
type Harness struct {
	// Job is for counters, dead letters, and the job's own sources and sinks. A
	// bounded source is read to its end before the job counts as quiet.
	Job *stream.Job

	t testing.TB
	conditions
	trial   *trial
	inputs  []input
	outputs []func()
	clock   atomic.Int64
	storage *storage

	program *runtime.Program
	attempt process.Attempt
	running *process.Running
	kill    context.CancelFunc
	// last is the newest committed manifest.
	last     atomic.Pointer[checkpoint.Manifest]
	finished bool
}

// patience is how long one call waits for the job.
const patience = time.Minute

// New returns a harness with one task for each step, and a clock that stands at
// the start of 2000, UTC. It stops the job when the test ends.
func New(t testing.TB) *Harness { return newHarness(t, plain, nil) }

func newHarness(t testing.TB, c conditions, tr *trial) *Harness {
	h := &Harness{Job: (*stream.Job)(plan.New("test", c.encoded)), t: t, conditions: c, trial: tr}
	h.Job.TolerateDeadLetters(1)
	h.clock.Store(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	dir := t.TempDir()
	h.storage = &storage{dir: filepath.Join(dir, "storage")}
	h.attempt = process.Attempt{
		Run: "test", Storage: h.storage.dir, Scratch: dir, Memory: 64 << 20, Interval: 24 * time.Hour,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Now: h.Now, Wrap: h.storage.wrap,
		Commit: func(_ context.Context, m *checkpoint.Manifest) error { h.last.Store(m); return nil },
	}
	t.Cleanup(h.close)
	return h
}

// Now returns the job's clock, which only Sleep moves.
func (h *Harness) Now() time.Time { return time.Unix(0, h.clock.Load()).UTC() }

// Sleep moves the job's clock on, in one step and at once. Ingestion and processing
// time, clock timers, Chunk and Updates go by it; the limits of Async do not.
func (h *Harness) Sleep(d time.Duration) {
	h.t.Helper()
	if h.start(); d < 0 {
		h.t.Fatalf("streamtest: Sleep(%v): the clock only moves forward", d)
	}
	h.clock.Add(int64(d))
	h.step()
}

// Watermark moves the watermark of every input that has event time.
func (h *Harness) Watermark(t time.Time) {
	h.t.Helper()
	h.open("Watermark")
	for _, in := range h.inputs {
		in.mark(t)
	}
	h.step()
}

// Restart takes a checkpoint, kills the job, and restores it.
func (h *Harness) Restart() {
	h.t.Helper()
	h.Rescale(h.parallelism)
}

// Rescale is Restart with some number of tasks for each step.
func (h *Harness) Rescale(parallelism int) {
	h.t.Helper()
	if parallelism < 1 || parallelism > mostTasks {
		h.t.Fatalf("streamtest: Rescale(%d): give from 1 to %d tasks", parallelism, mostTasks)
	}
	h.open("Restart")
	h.stop()
	h.parallelism = parallelism
	h.launch()
}

const mostTasks = 64

// Finish ends the input, which closes every window and fires every timer.
func (h *Harness) Finish() {
	h.t.Helper()
	if h.start(); h.finished {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	h.end(ctx, h.running.Lead().Stop(ctx, lead.Stop{Drain: true}))
}

// Counter returns the value of one of the job's counters.
func (h *Harness) Counter(name string) int64 {
	h.t.Helper()
	if h.start(); !slices.Contains(h.program.Counters, name) {
		h.t.Fatalf("streamtest: the job has no counter %q; it has %q", name, h.program.Counters)
	}
	return observe(h, "counter "+name, []int64{h.last.Load().Totals.Counters[name]}, runtime.Text)[0]
}

// Keys returns how many keys have state, a timer or an open window in a step, so
// that a test can show that the job frees them.
func (h *Harness) Keys(step string) int {
	h.t.Helper()
	h.start()
	steps, err := (&inspect.Snapshot{Manifest: h.last.Load(), Store: h.storage}).Steps(context.Background())
	at := slices.IndexFunc(steps, func(s inspect.Step) bool { return s.Name == step })
	if err != nil {
		h.t.Fatalf("streamtest: %v", err)
	} else if at < 0 {
		h.t.Fatalf("streamtest: the job has no step %q with state", step)
	}
	return observe(h, "the keys of "+step, []int{int(steps[at].Keys)}, runtime.Text)[0]
}

// DeadLetters returns the dead letters made since the last call, but for those that
// the job reads itself. Any that are left when the test ends fail it.
func (h *Harness) DeadLetters() []stream.DeadLetter {
	h.t.Helper()
	h.start()
	return observe(h, "the dead letters", h.storage.dead.take(), func(d stream.DeadLetter) string {
		d.Origin = "" // It depends on how the input is split.
		return runtime.Text(d)
	})
}

func (h *Harness) start() {
	h.t.Helper()
	if h.program != nil {
		return
	}
	var err error
	if h.program, err = (*plan.Builder)(h.Job).Finish(); err != nil {
		h.t.Fatalf("streamtest: the job cannot be built:\n%v", err)
	}
	h.launch()
}

// open starts the job, for a call that needs it to be running.
func (h *Harness) open(call string) {
	h.t.Helper()
	if h.start(); h.finished {
		h.t.Fatalf("streamtest: %s came after the job had finished", call)
	}
}

// name names a new input or output.
func (h *Harness) name(kind string, n int) string {
	h.t.Helper()
	if h.program != nil {
		h.t.Fatalf("streamtest: an %s was added after the job had started: build the whole graph first", kind)
	}
	return fmt.Sprint(kind, " ", n+1)
}

// launch starts an attempt from the newest checkpoint.
func (h *Harness) launch() {
	h.t.Helper()
	a := &h.attempt
	a.Number, a.Slots = a.Number+1, make([]int, h.parallelism)
	if m := h.last.Load(); m != nil {
		a.From, a.Kept = &checkpoint.Origin{Location: a.Storage, Ref: m.Ref}, []checkpoint.Ref{m.Ref}
	}
	var ctx context.Context
	ctx, h.kill = context.WithCancel(context.Background())
	h.running = process.Start(ctx, h.program, *a)
	h.settle()
}

// step waits for the job to take in what it has just been given.
func (h *Harness) step() {
	h.t.Helper()
	if h.settle(); h.restarts && !h.finished {
		h.Rescale(h.parallelism%3 + 1)
	}
}

// settle runs epochs until one finds the job quiet. A barrier flushes each step
// before those that it feeds, so such an epoch has left nothing in between.
func (h *Harness) settle() {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for round := 0; !h.finished; round++ {
		epoch, err := h.running.Lead().Checkpoint(ctx)
		if err != nil || epoch.Manifest.Finished {
			h.end(ctx, err)
		} else if !epoch.Pending && h.quiet(epoch.Manifest) {
			return
		} else if round > 3 {
			time.Sleep(time.Millisecond) // Leave the processor to the job.
		}
	}
}

// quiet reports whether an epoch has all the input that there is, and no undelivered output.
func (h *Harness) quiet(m *checkpoint.Manifest) bool {
	for name, source := range h.program.Sources {
		if source.Driver.Bounded() && m.Sources[name].Watermark != watermark.End {
			return false
		}
	}
	// Restored splits reach their tasks behind the first barrier.
	return m.Ref.Epoch > 1 && len(m.Parcels) == 0 && !slices.ContainsFunc(h.inputs, func(in input) bool { return !in.taken(m) })
}

// end waits for an attempt that is ending, given the outcome of the last request.
func (h *Harness) end(ctx context.Context, err error) {
	h.t.Helper()
	if h.finished = true; err != nil && ctx.Err() != nil {
		h.t.Fatalf("streamtest: the job is not quiet after %v: a function is stuck, or an Async call or a sink keeps failing", patience)
	} else if err := h.running.Wait(); err != nil {
		h.t.Fatalf("streamtest: the job failed: %v", err)
	}
}

func (h *Harness) stop() {
	h.t.Helper()
	h.kill()
	if err := h.running.Wait(); err != nil && !h.finished && !errors.Is(err, context.Canceled) {
		h.t.Errorf("streamtest: the job failed: %v", err)
	}
}

func (h *Harness) close() {
	if h.running == nil {
		return
	}
	h.stop()
	h.running, h.finished = nil, true
	if err := process.Close(h.program); err != nil {
		h.t.Errorf("streamtest: %v", err)
	}
	if dead := h.storage.dead.take(); len(dead) > 0 {
		h.t.Errorf("streamtest: %d dead letters were not taken with DeadLetters; the first is %s", len(dead), runtime.Text(dead[0]))
	}
}
