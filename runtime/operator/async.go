package operator

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
	"github.com/tideway/tideway/stream/driver"
)

// AsyncConfig bounds calls to an outside service. Its zero value is safe.
type AsyncConfig struct {
	// InFlight is the most calls at once over the whole job, though each process
	// gets at least one. Zero is 64.
	InFlight int
	// Attempts is the most tries for a record, which then becomes a dead letter.
	// Zero tries for ever.
	Attempts int
	// PerSecond limits tries over the whole job. Zero is no limit.
	PerSecond float64
	// Timeout ends the context of each try. Zero is a minute.
	Timeout time.Duration
	// Unordered lets a result pass those of earlier records.
	Unordered bool
}

// limits are what a process's tasks share of an AsyncConfig.
type limits struct {
	slots chan struct{}
	rate  *rate.Limiter
}

// A call is a record on its way through. A worker owns result and err until it sets done.
type call[T, O any] struct {
	Stamped[T]
	// watermark is the input's when the record came. The output's stays there.
	watermark int64
	result    O
	err       error
	done      atomic.Bool
}

type async[T, O any] struct {
	AsyncConfig
	*limits
	task  *runtime.Task
	step  string
	f     func(context.Context, T) (O, error)
	shape *codec.Shape[T]
	out   Out[O]
	saved *state.Held[Stamped[T]]

	// calls are in order of arrival. Workers have been given the first started.
	calls, spare []*call[T, O]
	started      int
	work         chan *call[T, O]
	wake         chan struct{}
	rousing      atomic.Bool
	workers      int
	input        int64
	failing      atomic.Bool
}

// Async calls a function for each record, off the task's goroutine. Records whose
// results have not left are in the checkpoint, so no barrier waits for a call.
func Async[T, O any](t *runtime.Task, step string, cfg AsyncConfig, f func(context.Context, T) (O, error), out runtime.Output[O]) runtime.Output[T] {
	cfg.InFlight, cfg.Timeout = cmp.Or(cfg.InFlight, 64), cmp.Or(cfg.Timeout, time.Minute)
	a := &async[T, O]{
		AsyncConfig: cfg, task: t, step: step, f: f, shape: codec.ShapeOf[T](), out: Out[O]{next: out}, input: watermark.Start,
		saved: state.NewHeld[Stamped[T]](t.State.Space(step, heldTable)),
		limits: t.Shared(step, func() *limits {
			return &limits{make(chan struct{}, max(1, int(float64(cfg.InFlight)*t.Share()+1e-6))), spool.Limiter(cfg.PerSecond * t.Share())}
		}),
	}
	// Room beyond the calls in flight keeps one slow call from idling the rest.
	a.work, a.wake = make(chan *call[T, O], 4*cap(a.slots)), make(chan struct{}, 1)
	t.Add(a)
	return a
}

func (a *async[T, O]) Restore() error {
	held, err := a.saved.Restore(a.task.Ctx)
	for _, r := range held {
		a.add(r)
	}
	return err
}

func (a *async[T, O]) add(r Stamped[T]) {
	if len(a.spare) == 0 {
		a.spare = append(a.spare, new(call[T, O]))
	}
	c := a.spare[len(a.spare)-1]
	c.Stamped, c.watermark = r, a.input
	a.calls, a.spare = append(a.calls, c), a.spare[:len(a.spare)-1]
}

func (a *async[T, O]) Push(b *shuffle.Batch[T]) error {
	for i, v := range b.Items {
		a.add(Stamped[T]{b.Times[i], b.Stamp(i), v})
	}
	for {
		if err := a.Flush(); err != nil || len(a.calls) <= cap(a.work) || a.task.Hurried() {
			return err
		}
		if err := a.task.Sleep(); err != nil {
			return err
		}
	}
}

func (a *async[T, O]) Advance(w int64) error {
	a.input = w
	return a.Flush()
}

// Flush passes on the results that are ready, and starts more calls.
func (a *async[T, O]) Flush() error {
	left, seen, err := 0, 0, error(nil)
	for ; seen < a.started && (left == 0 || a.Unordered); seen++ {
		c := a.calls[seen]
		if !c.done.Load() {
			a.calls[left] = c
			left++
			continue
		}
		if c.err == nil {
			a.out.batch.Add(c.result, c.At, c.Stamp)
		} else {
			err = cmp.Or(err, a.task.Dead(a.step, "", c.err, runtime.Text(c.Val)))
		}
		*c = call[T, O]{}
		a.spare = append(a.spare, c)
	}
	gone := seen - left
	copy(a.calls[gone:], a.calls[:left])
	a.calls = a.calls[gone:]
	for a.started -= gone; a.started < min(len(a.calls), cap(a.work)); a.started++ {
		if a.work <- a.calls[a.started]; a.workers <= a.started && a.workers < cap(a.slots) {
			a.workers++
			a.task.Go(a.serve)
		}
	}
	a.rouse()
	w := a.input
	if len(a.calls) > 0 {
		w = a.calls[0].watermark
	}
	return cmp.Or(err, a.out.flush(), a.out.next.Advance(w))
}

func (a *async[T, O]) Checkpoint(ack *runtime.Ack) error {
	held := make([]Stamped[T], len(a.calls))
	for i, c := range a.calls {
		held[i] = c.Stamped
	}
	ack.Pending = ack.Pending || len(held) > 0
	return a.saved.Checkpoint(held)
}

// rouse sends for one more worker, unless one is on its way. Each that starts a call
// sends for the next, so calls that block fan out, and quick ones wake few workers.
func (a *async[T, O]) rouse() {
	if len(a.work) > 0 && !a.rousing.Load() && a.rousing.CompareAndSwap(false, true) {
		a.wake <- struct{}{}
	}
}

// serve is a worker. It sleeps until roused, and makes calls while it holds one of the process's slots.
func (a *async[T, O]) serve() error {
	ctx, limit := a.task.Ctx, &timeLimit{cancel: func() {}}
	defer func() { limit.cancel() }()
	for ctx.Err() == nil {
		select {
		case <-a.wake:
		case <-ctx.Done():
			return nil
		}
		select {
		case a.slots <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		a.rousing.Store(false)
		a.takeTurn(ctx, limit)
		if <-a.slots; len(a.work) == 0 {
			a.task.Nudge()
		}
	}
	return nil
}

// takeTurn makes a call and, while they are quick, more, before others get its slot.
func (a *async[T, O]) takeTurn(ctx context.Context, limit *timeLimit) {
	const turn = 100 * time.Microsecond
	for began := time.Now(); ; {
		select {
		case c := <-a.work:
			a.rouse()
			if c.result, c.err = a.persist(ctx, limit, &c.Val); ctx.Err() != nil {
				return
			}
			c.done.Store(true)
		default:
			return
		}
		if a.task.Poke(); time.Since(began) > turn {
			return
		}
	}
}

// persist tries a record until it has a result, or an error that another try would not mend.
func (a *async[T, O]) persist(ctx context.Context, limit *timeLimit, v *T) (result O, err error) {
	var pace pause.Retries
	for tries := 1; ; tries++ {
		result, err = a.try(ctx, limit, v)
		if err == nil {
			a.failing.Store(false)
			return result, nil
		} else if runtime.Panicked(err) || driver.IsRejected(err) || driver.IsFatal(err) || ctx.Err() != nil {
			return result, err
		} else if tries == a.Attempts {
			return result, fmt.Errorf("after %d tries: %w", tries, err)
		}
		if !a.failing.Swap(true) {
			a.task.Log.Warn("calls are failing; trying again", "step", a.step, "error", err)
		}
		if !pause.For(ctx, pace.After(err)) {
			return result, context.Cause(ctx)
		}
	}
}

// A timeLimit gives one worker's tries their contexts. Quick ones share a context,
// which spares each its allocations, at the price of up to 1% more time.
type timeLimit struct {
	ctx    context.Context
	cancel context.CancelFunc
	made   time.Time
}

func (l *timeLimit) next(parent context.Context, timeout time.Duration) context.Context {
	if slack := min(timeout/100, 100*time.Millisecond); l.ctx == nil || time.Since(l.made) > slack {
		l.cancel()
		l.made = time.Now()
		l.ctx, l.cancel = context.WithTimeout(parent, max(timeout, timeout+slack))
	}
	return l.ctx
}

// try gives f a copy of the record, which a checkpoint may be reading.
func (a *async[T, O]) try(ctx context.Context, limit *timeLimit, v *T) (result O, err error) {
	if a.rate != nil {
		if err := a.rate.Wait(ctx); err != nil {
			return result, err
		}
	}
	ctx = limit.next(ctx, a.Timeout)
	err = runtime.Catch(func() (err error) { result, err = a.f(ctx, a.shape.Clone(v)); return err })
	return result, err
}
