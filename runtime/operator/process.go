package operator

import (
	"cmp"
	"errors"
	"time"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/runtime/window"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// A Processing is a step that keeps a struct S and timers for each key.
type Processing[S any, K comparable, T, O any] struct {
	Keying[K, T]
	Type    state.KeyedType[K, S]
	On      Handler[S, K, T, O]
	OnTimer Handler[S, K, Timer, O]
	// Timed says that the records have times. InOrder holds them for the
	// watermark, and then hands each key its records and timers by time.
	Timed, InOrder bool
	// Text renders a record for a dead letter.
	Text func(T) string
}

const (
	eventTimers = "timers"
	clockTimers = "clock timers"
)

// Tables describes the step's state.
func (p *Processing[S, K, T, O]) Tables() []graph.Table {
	tables := append([]graph.Table{}, p.Type.Tables...)
	if p.InOrder {
		tables = append(tables, state.DescribeQueue[T](waitingTable))
	}
	return append(tables, state.DescribeTimers(eventTimers, p.Keys), state.DescribeTimers(clockTimers, p.Keys))
}

type process[S any, K comparable, T, O any] struct {
	*Processing[S, K, T, O]
	c       Context[K, O]
	keyed   *state.Keyed[K, S]
	table   *state.Table[K, S] // keyed's
	current *S
	keyer   *keyer[K, T]
	backlog backlog[T]
	hot     hotKeys[K]
	// input is the newest watermark, and passed the one that has been acted on.
	input, passed int64
	hints         []state.Timed[K]
}

// Process opens a Processing.
func Process[S any, K comparable, T, O any](t *runtime.Task, spec *Processing[S, K, T, O], out runtime.Output[O]) runtime.Output[T] {
	p := &process[S, K, T, O]{
		Processing: spec, keyed: state.NewKeyed(t.State, spec.Step, spec.Type), keyer: newKeyer(t, spec.Keying),
		input: watermark.Start, passed: t.Restored(spec.Step),
	}
	p.table = p.keyed.Table
	p.c = Context[K, O]{
		task: t, next: out, timed: spec.Timed, zero: func() { *p.current = *new(S) },
		event: state.NewTimers(t.State, spec.Step, eventTimers, spec.Keys), clock: state.NewTimers(t.State, spec.Step, clockTimers, spec.Keys),
	}
	if t.Add(p); spec.InOrder {
		return inOrder(t, spec.Keying, p)
	}
	return p
}

func (p *process[S, K, T, O]) Restore() error {
	ctx := p.c.task.Ctx
	return cmp.Or(p.keyed.Restore(ctx), p.c.event.Restore(ctx), p.c.clock.Restore(ctx))
}

func (p *process[S, K, T, O]) Push(b *shuffle.Batch[T]) error {
	if !p.paged() {
		return p.handle(b)
	}
	b, _, hashes, err := p.keyer.keys(b)
	if err != nil || b.Len() == 0 {
		return err
	}
	room := p.table.Share() / 2
	enough := p.backlog.add(b, hashes, p.c.task.Parallelism, room)
	if p.table.Lend(min(p.backlog.peak, room)); enough {
		return p.catchUp()
	}
	return p.table.Settle()
}

func (p *process[S, K, T, O]) paged() bool { return p.table.Paged() || p.c.event.Paged() }

// catchUp handles the backlog, and then the watermark that waited behind it.
func (p *process[S, K, T, O]) catchUp() error {
	if err := p.backlog.drain(p.keyer, p.handle); err != nil {
		return err
	}
	return p.Advance(p.input)
}

func (p *process[S, K, T, O]) handle(b *shuffle.Batch[T]) error {
	b, keys, hashes, err := p.keyer.owned(b)
	if err != nil || len(keys) == 0 {
		return err
	}
	p.hot.sample(keys)
	for from := 0; from < len(keys); from += state.WarmStep {
		to := min(from+state.WarmStep, len(keys))
		p.table.Warm(hashes[from:to])
		p.c.event.Warm(hashes[from:to])
		if err := p.guarded(func() error { return p.handleSome(b, keys, hashes, from, to) }); err != nil {
			return err
		}
	}
	return p.settle()
}

func (p *process[S, K, T, O]) handleSome(b *shuffle.Batch[T], keys []K, hashes []uint64, from, to int) error {
	c := &p.c
	for i := from; i < to; i++ {
		c.key, c.hash = keys[i], hashes[i]
		if p.InOrder && c.event.Next() <= b.Times[i] {
			if err := p.fireKey(c.event, b.Times[i]); err != nil {
				return err
			}
		}
		c.begin(b.Times[i], b.Stamp(i))
		s, existed := p.enter()
		err := p.On(s, c, b.Items[i])
		if p.leave(s, existed); err != nil {
			err = p.refuse(err, p.Text(b.Items[i]))
		} else if c.full() {
			err = p.settle()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *process[S, K, T, O]) enter() (s *S, existed bool) {
	s, existed = p.table.Edit(p.c.key, p.c.hash)
	if p.current = s; p.keyed.HasFields() {
		p.keyed.Enter(p.c.key, p.c.hash, s)
	}
	return s, existed
}

func (p *process[S, K, T, O]) leave(s *S, existed bool) {
	if p.keyed.HasFields() {
		p.keyed.Leave(s)
	}
	if p.c.cleared || !existed {
		if p.c.cleared = false; p.Type.Values.Shape.IsZero(s) {
			p.table.Delete(p.c.key, p.c.hash)
		}
	}
}

func (p *process[S, K, T, O]) refuse(err error, record string) error {
	p.c.undo()
	return p.c.task.Dead(p.Step, keyOrigin(p.c.key), err, record)
}

// guarded ends the attempt if a handler panics, as its state may be half changed.
func (p *process[S, K, T, O]) guarded(f func() error) error {
	err := runtime.Catch(f)
	if runtime.Panicked(err) {
		return blame(p.Step, p.c.key, err)
	}
	return err
}

// settle passes the output on, once it is sure that state was read aright.
func (p *process[S, K, T, O]) settle() error {
	if err := cmp.Or(p.keyed.Settle(), p.c.event.Settle(), p.c.clock.Settle()); err != nil {
		return err
	}
	return p.c.flush()
}

func (p *process[S, K, T, O]) Advance(w int64) error {
	if p.input = w; p.backlog.pace.records > 0 {
		return nil
	}
	until := max(w, p.passed)
	p.c.ending = until == watermark.End
	err := p.fire(p.c.event, until)
	if p.c.ending && err == nil {
		err = cmp.Or(p.fire(p.c.clock, until), p.fire(p.c.event, until))
	}
	if err != nil {
		return err
	}
	p.passed = until
	return p.c.next.Advance(w)
}

// fire calls every key that has a timer due by a time.
func (p *process[S, K, T, O]) fire(timers *state.Timers[K], until int64) (err error) {
	for timers.Next() <= until && timers.Next() != watermark.End {
		if p.hints, err = timers.Due(roomToSort(p.hints, p.paged()), until); err != nil {
			return err
		}
		hashes := resized(p.keyer.hashes, len(p.hints))
		for i := range p.hints {
			hashes[i] = p.Keys.Hash(p.hints[i].Val)
		}
		p.keyer.hashes = hashes
		if err := p.guarded(func() error { return p.fireHints(timers, hashes, until) }); err != nil {
			return err
		}
		if err := cmp.Or(p.settle(), p.c.task.Ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (p *process[S, K, T, O]) fireHints(timers *state.Timers[K], hashes []uint64, until int64) error {
	for n, i := range p.backlog.pace.order(hashes, p.paged()) {
		if n%state.WarmStep == 0 && !p.paged() {
			timers.Warm(hashes[n:min(n+state.WarmStep, len(hashes))])
			p.table.Warm(hashes[n:min(n+state.WarmStep, len(hashes))])
		}
		p.c.key, p.c.hash = p.hints[i].Val, hashes[i]
		if err := p.fireKey(timers, until); err != nil {
			return err
		}
		timers.Rearm(p.hints[i], hashes[i])
	}
	return nil
}

// maxChain is how many timers in a row may each be set by the one before, after
// the input has ended and nothing else can stop them.
const maxChain = 1_000_000

var errEndless = errors.New("its timers keep setting new ones after the end of input: stop when Context.Ending is true")

// fireKey fires the current key's timers that are due by a time, in order.
func (p *process[S, K, T, O]) fireKey(timers *state.Timers[K], until int64) error {
	c := &p.c
	for left := maxChain + timers.Count(c.key, c.hash); ; left-- {
		at, expiry, ok := timers.Take(c.key, c.hash, until)
		if !ok {
			return nil
		} else if left < 0 && c.ending {
			return blame(p.Step, c.key, errEndless)
		}
		timer := Timer{time.Unix(0, at).UTC(), timers == c.clock}
		if !p.Timed {
			at = shuffle.NoTime
		} else if timer.Clock {
			at = max(p.passed, window.MinTime)
		}
		// A timer that was set behind the watermark is as late as a record there.
		c.begin(min(at, window.MaxTime), min(p.passed, window.MaxTime))
		s, existed := p.enter()
		var err error
		if expiry {
			c.Clear()
		} else if p.OnTimer != nil {
			err = p.OnTimer(s, c, timer)
		}
		if p.leave(s, existed); err != nil {
			err = p.refuse(err, runtime.Text(timer))
		} else if c.full() {
			err = cmp.Or(p.settle(), c.task.Ctx.Err())
		}
		if err != nil {
			return err
		}
	}
}

func (p *process[S, K, T, O]) Flush() error {
	t := p.c.task
	if p.backlog.pace.due(t) || p.backlog.pace.records == 0 && p.c.event.Next() <= p.passed {
		if err := p.catchUp(); err != nil {
			return err
		}
	}
	if p.c.clock.Next() == watermark.End {
		return nil
	}
	now := t.Now().UnixNano()
	err := p.fire(p.c.clock, now)
	t.WakeIn(time.Duration(min(p.c.clock.Next(), window.MaxTime) - now))
	return err
}

func (p *process[S, K, T, O]) Checkpoint(ack *runtime.Ack) error {
	if err := p.catchUp(); err != nil {
		return err
	}
	ack.Watermarks[p.Step] = p.passed
	return cmp.Or(p.keyed.Checkpoint(), p.c.event.Checkpoint(), p.c.clock.Checkpoint())
}

func (p *process[S, K, T, O]) Report(r *report.Task) { p.hot.report(r) }
