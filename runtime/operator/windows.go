package operator

import (
	"fmt"
	"time"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/runtime/window"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

type (
	partials[K comparable, T, R any] = state.Partials[K, aggregate.Accs[T, R]]
	keySet[K comparable]             = state.Index[K, struct{}]
)

// An Emitter makes the output of windows.
type Emitter[K comparable, T, R any] interface {
	// Emit passes on some slots. Each has its own window, or all share one.
	Emit(p *partials[K, T, R], slots []int32, windows []window.Span, final bool) error
	Advance(watermark int64) error
}

// A Merger is the half of a Windowing that owns keys. It merges partials into
// panes, and closes windows a pane at a time, with no timer for any key.
type Merger[K comparable, T, R any] struct {
	*Windowing[K, T, R]
	task     *runtime.Task
	panes    *state.Panes[K, aggregate.Accs[T, R]]
	emitters []Emitter[K, T, R]
	watchers []*watcher[K, T, R]
	// Every window that ends by closed has been emitted. That is the input's
	// watermark, unless sessions wait for their next sweep.
	closed, input int64
	nextSweep     time.Time

	all     counting
	slots   []int32
	carried []int32
	spans   []window.Span
	block   []byte
}

// Windows opens the second half of a Windowing.
func Windows[K comparable, T, R any](t *runtime.Task, w *Windowing[K, T, R], out Emitter[K, T, R]) *Merger[K, T, R] {
	m := &Merger[K, T, R]{
		Windowing: w, task: t, emitters: []Emitter[K, T, R]{out}, closed: t.Restored(w.Step), input: watermark.Start,
		panes: state.NewPanes(t.State.Space(w.Step, panesTable), w.Keys, w.Def.Columns, w.Def.New),
	}
	t.Add(m)
	return m
}

// Restore loads the panes.
func (m *Merger[K, T, R]) Restore() error {
	err := m.guarded(func() error { return m.panes.Restore(m.task.Ctx) })
	for _, w := range m.watchers {
		w.everything = w.every > 0 && len(m.panes.All()) > 0
	}
	return err
}

// guarded names the step if a user's merge function panics.
func (m *Merger[K, T, R]) guarded(f func() error) error {
	err := runtime.Catch(f)
	if runtime.Panicked(err) {
		return fmt.Errorf("%s: %w", m.Step, err)
	}
	return err
}

// Receive takes a combiner's block.
func (m *Merger[K, T, R]) Receive(msg *shuffle.Message) error {
	start := msg.Value
	if m.Grid.Size != 0 && m.Grid.First(start).End <= m.closed {
		return fmt.Errorf("%s: records for %s came after their window had closed", m.Step, show(start))
	}
	return m.guarded(func() error {
		keys, hashes, err := m.panes.Absorb(start, msg.Bytes)
		if err != nil {
			return err
		}
		m.task.Took(len(keys))
		for _, w := range m.watchers {
			w.note(start, keys, hashes)
		}
		return m.panes.Settle()
	})
}

// Advance emits the windows that a watermark closes, and then the watermark.
func (m *Merger[K, T, R]) Advance(w int64) error {
	m.input = w
	return m.close(false)
}

func (m *Merger[K, T, R]) close(now bool) error {
	err := m.guarded(func() error {
		if m.Sessions {
			return m.closeSessions(now)
		}
		return m.closeFixed()
	})
	for _, e := range m.emitters {
		if err == nil {
			err = e.Advance(m.closed)
		}
	}
	return err
}

func (m *Merger[K, T, R]) closeFixed() error {
	for len(m.panes.All()) > 0 {
		w := m.Grid.First(max(m.panes.All()[0].Start, m.closed))
		if w.End > m.input {
			break
		}
		if err := m.view(w, nil, func(p *partials[K, T, R]) error {
			return m.emit(p, m.all.upTo(len(p.Entries)), append(m.spans[:0], w))
		}); err != nil {
			return err
		}
		m.closed = w.End
		next := int64(watermark.End)
		if w != window.Forever {
			next = m.Grid.First(w.End).Start
		}
		for len(m.panes.All()) > 0 && m.panes.All()[0].Start < next {
			m.panes.DropFirst()
		}
	}
	m.closed = max(m.closed, m.input)
	return nil
}

// view calls f with a fixed window's keys, or only some, in parts that fit memory.
func (m *Merger[K, T, R]) view(w window.Span, only *keySet[K], f func(*partials[K, T, R]) error) error {
	panes := m.panes.Between(w.Start, w.End)
	for hashes := range m.panes.Passes(panes) {
		if err := m.panes.View(panes, hashes, only, f); err != nil {
			return err
		}
	}
	return m.task.Ctx.Err()
}

func (m *Merger[K, T, R]) emit(p *partials[K, T, R], slots []int32, windows []window.Span) error {
	m.spans = windows
	for _, e := range m.emitters {
		if err := e.Emit(p, slots, windows, true); err != nil {
			return err
		}
	}
	return nil
}

// Flush sweeps sessions and sends updates, if either is due.
func (m *Merger[K, T, R]) Flush() error {
	if m.closed < m.input {
		if err := m.close(false); err != nil {
			return err
		}
	}
	for _, w := range m.watchers {
		if err := m.guarded(w.flush); err != nil {
			return err
		}
	}
	return nil
}

// Checkpoint saves the panes and what has closed.
func (m *Merger[K, T, R]) Checkpoint(ack *runtime.Ack) error {
	if m.closed < m.input {
		if err := m.close(true); err != nil {
			return err
		}
	}
	ack.Watermarks[m.Step] = m.closed
	return m.guarded(m.panes.Checkpoint)
}
