package operator

import (
	"cmp"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/runtime/window"
	"github.com/tideway/tideway/shuffle"
)

// A Pairing is what a join makes of its matches.
type Pairing[A, B, O any] struct {
	Step string
	Make func(a A, b B, ok bool) O
	// Left also makes something of each A that has no match.
	Left bool
}

// emit makes one output. Joining changes no state, so a panic is a dead letter.
func (j *Pairing[A, B, O]) emit(o *Out[O], a *A, b *B, ok bool, at, stamp int64) error {
	var v O
	if err := runtime.Catch(func() error { v = j.Make(*a, *b, ok); return nil }); err != nil {
		return o.task.Dead(j.Step, "", err, "["+runtime.Text(*a)+","+runtime.Text(*b)+"]")
	}
	// One key may have more pairs than memory holds.
	if o.batch.Add(v, at, stamp); o.full() {
		o.mark = 0
		return cmp.Or(o.flush(), o.task.Ctx.Err())
	}
	return nil
}

// windowPairs joins the records that a window has for each key, as it closes.
type windowPairs[K comparable, A, B, O any] struct {
	*Pairing[A, B, O]
	grid     window.Grid
	sessions bool
	out      Out[O]
	sides    aggregate.Sides[A, B]
}

// WindowPairs emits a join over the windows of an aggregate.Both.
func WindowPairs[K comparable, A, B, O any](t *runtime.Task, w *Windowing[K, aggregate.Either[A, B], aggregate.Sides[A, B]],
	j *Pairing[A, B, O], out runtime.Output[O],
) Emitter[K, aggregate.Either[A, B], aggregate.Sides[A, B]] {
	return &windowPairs[K, A, B, O]{Pairing: j, grid: w.Grid, sessions: w.Sessions, out: Out[O]{task: t, next: out}}
}

func (j *windowPairs[K, A, B, O]) Emit(p *partials[K, aggregate.Either[A, B], aggregate.Sides[A, B]], slots []int32, windows []window.Span, _ bool) error {
	var none B
	for i, slot := range slots {
		err := p.Accs.Finish(slot, &j.sides)
		// A session has no bound on its length, to hold the watermark back by.
		floor := int64(watermark.Start)
		if j.sessions {
			floor = resultTime(windows[i])
		}
		for n := 0; n < len(j.sides.A) && err == nil; n++ {
			a := &j.sides.A[n]
			if j.Left && len(j.sides.B) == 0 {
				err = j.emit(&j.out, &a.Val, &none, false, max(a.At, floor), shuffle.NoTime)
			}
			for m := 0; m < len(j.sides.B) && err == nil; m++ {
				b := &j.sides.B[m]
				err = j.emit(&j.out, &a.Val, &b.Val, true, max(a.At, b.At, floor), shuffle.NoTime)
			}
		}
		if err != nil {
			return err
		}
	}
	return j.out.flush()
}

// Advance holds the watermark at the start of the first open window.
func (j *windowPairs[K, A, B, O]) Advance(w int64) error {
	if !j.sessions && w != watermark.Start && w != watermark.End {
		w = min(w, j.grid.First(min(max(w, window.MinTime), window.MaxTime)).Start)
	}
	return j.out.next.Advance(w)
}
