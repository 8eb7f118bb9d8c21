package operator

import (
	"cmp"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/runtime/window"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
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

func (j *windowPairs[K, A, B, O]) emit(p *partials[K, aggregate.Either[A, B], aggregate.Sides[A, B]], slots []int32, windows []window.Span, _ bool) error {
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
				err = j.Pairing.emit(&j.out, &a.Val, &none, false, max(a.At, floor), shuffle.NoTime)
			}
			for m := 0; m < len(j.sides.B) && err == nil; m++ {
				b := &j.sides.B[m]
				err = j.Pairing.emit(&j.out, &a.Val, &b.Val, true, max(a.At, b.At, floor), shuffle.NoTime)
			}
		}
		if err != nil {
			return err
		}
	}
	return j.out.flush()
}

// advance holds the watermark at the start of the first open window.
func (j *windowPairs[K, A, B, O]) advance(w int64) error {
	if !j.sessions && w != watermark.Start && w != watermark.End {
		w = min(w, j.grid.First(min(max(w, window.MinTime), window.MaxTime)).Start)
	}
	return j.out.next.Advance(w)
}

// Joined is one key's records in a join without windows.
type Joined[A, B any] struct {
	Left  state.List[Stamped[A]]
	Right state.List[Stamped[B]]
}

// A keyedJoin is the handlers of such a join.
type keyedJoin[K comparable, A, B, O any] struct {
	*Pairing[A, B, O]
	// A pair has a+lo <= b <= a+hi, unless the join is endless.
	lo, hi  int64
	endless bool
}

// JoinBetween makes a Processing join records whose times are within a range. It
// takes them in order, so it keeps and scans only that range of them.
func JoinBetween[K comparable, A, B, O any](p *Processing[Joined[A, B], K, aggregate.Either[A, B], O], j *Pairing[A, B, O], lo, hi int64) {
	join := &keyedJoin[K, A, B, O]{Pairing: j, lo: lo, hi: hi}
	if p.On, p.OnTimer, p.InOrder = join.record, join.timer, true; j.Left {
		p.Lag = join.wait()
	}
}

// JoinForever makes a Processing join records whatever their times.
func JoinForever[K comparable, A, B, O any](p *Processing[Joined[A, B], K, aggregate.Either[A, B], O], j *Pairing[A, B, O]) {
	join := &keyedJoin[K, A, B, O]{Pairing: j, endless: true}
	if p.On, p.OnTimer = join.record, join.timer; j.Left {
		p.Lag = forever
	}
}

// wait is how long after an A it is sure that no more of its Bs will come.
func (j *keyedJoin[K, A, B, O]) wait() int64 { return max(j.hi, 0) + 1 }

// trim forgets the records that nothing at or after a time will need.
func (j *keyedJoin[K, A, B, O]) trim(s *Joined[A, B], c *Context[K, O], now int64) {
	keepA, keepB := j.wait(), max(-j.lo, 0)+1
	if j.Left {
		keepB += j.wait()
	}
	state.Trim(&s.Left, func(a Stamped[A]) bool { return a.At+keepA <= now })
	state.Trim(&s.Right, func(b Stamped[B]) bool { return b.At+keepB <= now })
	c.event.Expire(c.key, c.hash, now+max(keepA, keepB))
}

func (j *keyedJoin[K, A, B, O]) matches(a, b int64) bool {
	return j.endless || a+j.lo <= b && b <= a+j.hi
}

func (j *keyedJoin[K, A, B, O]) record(s *Joined[A, B], c *Context[K, O], e aggregate.Either[A, B]) error {
	at, stamp := c.at, c.stamp
	if !j.endless {
		j.trim(s, c, at)
	}
	if e.IsB {
		s.Right.Append(Stamped[B]{at, stamp, e.B})
		return fatal(scan(&s.Left, func(a *Stamped[A]) error {
			if !j.matches(a.At, at) {
				return nil
			}
			return j.emit(&c.Out, &a.Val, &e.B, true, max(a.At, at), max(a.Stamp, stamp))
		}))
	}
	s.Left.Append(Stamped[A]{at, stamp, e.A})
	if j.Left && !j.endless {
		c.event.Set(c.key, c.hash, at+j.wait())
	} else if j.Left && s.Right.Len() == 0 {
		c.event.Set(c.key, c.hash, lastTimer)
	}
	return fatal(scan(&s.Right, func(b *Stamped[B]) error {
		if !j.matches(at, b.At) {
			return nil
		}
		return j.emit(&c.Out, &e.A, &b.Val, true, max(at, b.At), max(stamp, b.Stamp))
	}))
}

// timer emits the As whose wait has just ended, if they found no B.
func (j *keyedJoin[K, A, B, O]) timer(s *Joined[A, B], c *Context[K, O], t Timer) error {
	at := t.At.UnixNano() - j.wait()
	for b := range s.Right.All() {
		if j.matches(at, b.At) {
			return nil
		}
	}
	var none B
	return fatal(scan(&s.Left, func(a *Stamped[A]) error {
		if !j.endless && a.At != at {
			return nil
		}
		return j.emit(&c.Out, &a.Val, &none, false, a.At, shuffle.NoTime)
	}))
}

func scan[V any](l *state.List[V], f func(*V) error) error {
	for n := range state.Parts(l) {
		part := state.Part(l, n)
		for i := range part {
			if err := f(&part[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
