package operator

import (
	"cmp"
	"time"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/window"
	"github.com/tideway/tideway/shuffle"
)

// A Window is the times from Start up to, but without, End. Both are zero for the
// global window.
type Window struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// A Result is an aggregate's value for one key and window.
type Result[K comparable, R any] struct {
	Key    K      `json:"key"`
	Window Window `json:"window"`
	Value  R      `json:"value"`
	// Final is false for an early result, which only Updates gives.
	Final bool `json:"final"`
}

func windowOf(s window.Span, zone *time.Location) Window {
	if s == window.Forever {
		return Window{}
	}
	return Window{time.Unix(0, s.Start).In(zone), time.Unix(0, s.End).In(zone)}
}

// resultTime is just before a window's end, so a result is never late.
func resultTime(s window.Span) int64 {
	if s == window.Forever {
		return shuffle.NoTime
	}
	return s.End - 1
}

type results[K comparable, T, R any] struct {
	task  *runtime.Task
	step  string
	zone  *time.Location
	out   runtime.Output[Result[K, R]]
	batch shuffle.Batch[Result[K, R]]
}

// Results emits a Result for each key and window.
func Results[K comparable, T, R any](t *runtime.Task, w *Windowing[K, T, R], out runtime.Output[Result[K, R]]) Emitter[K, T, R] {
	r := &results[K, T, R]{task: t, step: w.Step, zone: w.Grid.Zone, out: out}
	if r.zone == nil {
		r.zone = time.UTC
	}
	return r
}

func (r *results[K, T, R]) Advance(watermark int64) error { return r.out.Advance(watermark) }

func (r *results[K, T, R]) Emit(p *partials[K, T, R], slots []int32, windows []window.Span, final bool) error {
	// Results are wide, so a full batch of them would not stay in the cache.
	const most = shuffle.MaxBatch / 4
	for len(slots) > 0 {
		n, kept := min(len(slots), most), 0
		items, times := resized(r.batch.Items, n), resized(r.batch.Times, n)
		span := windows[0]
		shown := windowOf(span, r.zone)
		err := runtime.Each(n, func(at *int) error {
			for ; *at < n; *at++ {
				if len(windows) > 1 {
					span = windows[*at]
					shown = windowOf(span, r.zone)
				}
				item := &items[kept]
				item.Key, item.Window, item.Final, times[kept] = p.Entries[slots[*at]].Key, shown, final, resultTime(span)
				if err := p.Accs.Finish(slots[*at], &item.Value); err != nil {
					return err
				}
				kept++
			}
			return nil
		}, func(_ int, err error) error {
			if !final {
				return nil // The final result will say so, if it fails too.
			}
			return r.task.Dead(r.step, keyOrigin(items[kept].Key), err, runtime.Text(shown))
		})
		if r.batch.Items, r.batch.Times = items[:kept], times[:kept]; err == nil {
			err = cmp.Or(push(r.out, &r.batch), r.task.Ctx.Err())
		}
		if err != nil {
			return err
		}
		if slots = slots[n:]; len(windows) > 1 {
			windows = windows[n:]
		}
	}
	return nil
}
