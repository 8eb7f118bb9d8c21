package operator

import (
	"maps"
	"slices"
	"time"

	"github.com/tideway/tideway/runtime/window"
)

// A watcher emits the open windows that have changed, every so often.
type watcher[K comparable, T, R any] struct {
	m     *Merger[K, T, R]
	out   Emitter[K, T, R]
	every time.Duration
	last  time.Time
	// changed has the keys by pane. They are not saved, nor kept past a limit:
	// then everything is taken to have changed.
	changed    map[int64]*keySet[K]
	count      int
	everything bool
	numbers    []int32
}

// Watch adds an output for early results and then the final ones. The output must have
// been opened before the Merger was, as a task wants each operator after those that it feeds.
func (m *Merger[K, T, R]) Watch(every time.Duration, out Emitter[K, T, R]) {
	m.emitters = append(m.emitters, out)
	m.watchers = append(m.watchers, &watcher[K, T, R]{m: m, out: out, every: every, last: m.task.Now(), changed: map[int64]*keySet[K]{}})
}

func (w *watcher[K, T, R]) note(pane int64, keys []K, hashes []uint64) {
	if w.everything {
		return
	}
	if w.m.Sessions {
		pane = 0 // A session's panes are not known until it is put together.
	}
	set := w.changed[pane]
	if set == nil {
		set = new(keySet[K])
		w.changed[pane] = set
	}
	w.count -= len(set.Entries)
	w.numbers = resized(w.numbers, len(keys))
	set.Number(keys, hashes, w.numbers)
	const bytesPerKey = 64
	if w.count += len(set.Entries); int64(w.count) > w.m.task.State.Budget.Limit()/int64(4*bytesPerKey*w.m.task.Parallelism) {
		w.everything = true
		clear(w.changed)
	}
}

func (w *watcher[K, T, R]) flush() error {
	if len(w.changed) == 0 && !w.everything {
		return nil
	}
	now := w.m.task.Now()
	if wait := w.every - now.Sub(w.last); wait > 0 {
		w.m.task.WakeIn(wait)
		return nil
	}
	defer func() {
		w.last, w.count, w.everything = now, 0, false
		clear(w.changed)
	}()
	if w.m.Sessions {
		return w.m.viewSessions(w.changed[0], func(p *partials[K, T, R], spans []window.Span) error {
			return w.out.Emit(p, w.m.all.upTo(len(spans)), spans, false)
		})
	}
	return w.flushFixed()
}

func (w *watcher[K, T, R]) flushFixed() error {
	starts := slices.Sorted(maps.Keys(w.changed))
	if w.everything {
		for _, p := range w.m.panes.All() {
			starts = append(starts, p.Start)
		}
	}
	for after := w.m.closed; len(starts) > 0; {
		span := w.m.Grid.First(max(starts[0], after))
		if span.End <= w.m.closed {
			break
		} else if span.Start > starts[0] {
			starts = starts[1:]
			continue
		}
		if err := w.m.view(span, w.keysIn(span, starts), func(p *partials[K, T, R]) error {
			return w.out.Emit(p, w.m.all.upTo(len(p.Entries)), []window.Span{span}, false)
		}); err != nil || span == window.Forever {
			return err
		}
		after = span.End
	}
	return nil
}

// keysIn returns the changed keys of a window, which holds the first of some panes.
func (w *watcher[K, T, R]) keysIn(span window.Span, starts []int64) *keySet[K] {
	if w.everything || len(starts) == 1 || !span.Has(starts[1]) {
		return w.changed[starts[0]]
	}
	keys := new(keySet[K])
	for _, start := range starts {
		if !span.Has(start) {
			break
		}
		for _, e := range w.changed[start].Entries {
			if keys.Find(e.Key, e.Hash) < 0 {
				keys.Add(e.Key, e.Hash)
			}
		}
	}
	return keys
}
