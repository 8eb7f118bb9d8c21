package operator

import (
	"time"

	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/window"
)

// Sessions are made of panes as long as their gap. A key's records in one pane
// are closer than the gap, so they are one session, and combine like any others.
// When the watermark passes the gap after the last of them, either the next pane
// has the key sooner than that, and they are merged into it, or the session ends.
//
// A sweep does that for the keys of the first pane whose turn came since the last.
// It reads the whole pane, so sweeps that do not finish one are spaced to take a
// small part of the time.

func extents[K comparable, T, R any](p *partials[K, T, R]) []aggregate.Extent {
	return p.Accs.(*aggregate.Spanned[T, R]).Extents()
}

func (m *Merger[K, T, R]) closeSessions(now bool) error {
	const spacing = 16
	gap := m.Grid.Size
	for len(m.panes.All()) > 0 {
		start := m.panes.All()[0].Start
		first, last := start+gap, start+2*gap-1 // the ends that the pane's sessions may have
		if m.input < first || m.input <= m.closed {
			break
		}
		if wait := time.Until(m.nextSweep); m.input < last && wait > 0 && !now {
			m.closed = max(m.closed, first-1)
			m.task.WakeIn(wait)
			return nil
		}
		began := time.Now()
		if err := m.sweep(start, min(m.input, last)); err != nil {
			return err
		}
		if m.closed = min(m.input, last); m.closed == last {
			m.panes.DropFirst()
		}
		m.nextSweep = time.Now().Add(spacing * time.Since(began))
	}
	m.closed = max(m.closed, m.input)
	return nil
}

func (m *Merger[K, T, R]) sweep(start, until int64) error {
	gap := m.Grid.Size
	both := m.panes.Between(start, start+2*gap)
	for hashes := range m.panes.Passes(both) {
		m.block = m.block[:0]
		if err := m.panes.View(both[:1], hashes, nil, func(p *partials[K, T, R]) error {
			return m.panes.View(both[1:], hashes, nil, func(next *partials[K, T, R]) error { return m.settle(p, next, until) })
		}); err != nil {
			return err
		}
		if len(m.block) > 0 {
			if _, _, err := m.panes.Absorb(start+gap, m.block); err != nil {
				return err
			}
		}
		if err := m.panes.Settle(); err != nil {
			return err
		}
	}
	return m.task.Ctx.Err()
}

// settle emits the sessions of p that end by a time, but for those that go on in
// the next pane, which it puts in m.block.
func (m *Merger[K, T, R]) settle(p, next *partials[K, T, R], until int64) (err error) {
	m.slots, m.carried, m.spans = m.slots[:0], m.carried[:0], m.spans[:0]
	later := extents(next)
	for slot, e := range extents(p) {
		end := e.Last + m.Grid.Size
		if end <= m.closed || end > until {
			continue
		}
		if n := next.Find(p.Entries[slot].Key, p.Entries[slot].Hash); n >= 0 && later[n].First < end {
			m.carried = append(m.carried, int32(slot))
		} else {
			m.slots, m.spans = append(m.slots, int32(slot)), append(m.spans, window.Span{Start: e.First, End: end})
		}
	}
	if len(m.carried) > 0 {
		if m.block, err = p.Append(m.block, m.carried); err != nil {
			return err
		}
	}
	return m.emit(p, m.slots, m.spans)
}

// viewSessions calls f with the open sessions of some keys, or of all, as they
// stand: a slot for each, so a key may have several.
func (m *Merger[K, T, R]) viewSessions(only *keySet[K], f func(*partials[K, T, R], []window.Span) error) error {
	panes, gap := m.panes.All(), m.Grid.Size
	for hashes := range m.panes.Passes(panes) {
		open, latest := m.panes.Borrow(), map[K]int32{}
		for i := range panes {
			if err := m.panes.View(panes[i:i+1], hashes, only, func(p *partials[K, T, R]) error {
				m.slots, m.carried = m.slots[:0], m.carried[:0]
				for from, e := range extents(p) {
					if e.Last+gap <= m.closed {
						continue
					}
					key := p.Entries[from].Key
					slot, ok := latest[key]
					if !ok || e.First >= extents(open)[slot].Last+gap {
						slot = open.Add(key, p.Entries[from].Hash)
						latest[key] = slot
					}
					m.slots, m.carried = append(m.slots, slot), append(m.carried, int32(from))
				}
				open.MergeSlots(m.slots, p, m.carried)
				return nil
			}); err != nil {
				return err
			}
		}
		m.spans = m.spans[:0]
		for _, e := range extents(open) {
			m.spans = append(m.spans, window.Span{Start: e.First, End: e.Last + gap})
		}
		if err := f(open, m.spans); err != nil {
			return err
		}
		m.panes.Return(open)
	}
	return nil
}
