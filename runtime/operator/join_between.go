package operator

import (
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// Joined is one key's records in a join over a range of time.
type Joined[A, B any] struct {
	Left  state.List[state.Timed[A]]
	Right state.List[state.Timed[B]]
}

// A rangeJoin pairs a and b if a+lo <= b <= a+hi.
type rangeJoin[K comparable, A, B, O any] struct {
	*Pairing[A, B, O]
	lo, hi int64
}

// JoinBetween makes a Processing join records whose times are within a range. It
// takes them in order, so it keeps and scans only that range of them.
func JoinBetween[K comparable, A, B, O any](p *Processing[Joined[A, B], K, aggregate.Either[A, B], O], j *Pairing[A, B, O], lo, hi int64) {
	join := &rangeJoin[K, A, B, O]{j, lo, hi}
	if p.On, p.OnTimer, p.InOrder = join.record, join.timer, true; j.Left {
		p.Lag = join.wait()
	}
}

// wait is how long after an A it is sure that no more of its Bs will come.
func (j *rangeJoin[K, A, B, O]) wait() int64 { return max(j.hi, 0) + 1 }

// trim forgets the records that nothing at or after a time will need.
func (j *rangeJoin[K, A, B, O]) trim(s *Joined[A, B], c *Context[K, O], now int64) {
	keepA, keepB := j.wait(), max(-j.lo, 0)+1
	if j.Left {
		keepB += j.wait()
	}
	state.Trim(&s.Left, func(a state.Timed[A]) bool { return a.At+keepA <= now })
	state.Trim(&s.Right, func(b state.Timed[B]) bool { return b.At+keepB <= now })
	c.event.Expire(c.key, c.hash, now+max(keepA, keepB))
}

func (j *rangeJoin[K, A, B, O]) matches(a, b int64) bool { return a+j.lo <= b && b <= a+j.hi }

func (j *rangeJoin[K, A, B, O]) record(s *Joined[A, B], c *Context[K, O], e aggregate.Either[A, B]) error {
	at := c.at
	if j.trim(s, c, at); e.IsB {
		s.Right.Append(state.Timed[B]{At: at, Val: e.B})
		return scan(&s.Left, func(a *state.Timed[A]) error {
			if !j.matches(a.At, at) {
				return nil
			}
			return j.emit(&c.Out, &a.Val, &e.B, true, at, shuffle.NoTime)
		})
	}
	if s.Left.Append(state.Timed[A]{At: at, Val: e.A}); j.Left {
		c.event.Set(c.key, c.hash, at+j.wait())
	}
	return scan(&s.Right, func(b *state.Timed[B]) error {
		if !j.matches(at, b.At) {
			return nil
		}
		return j.emit(&c.Out, &e.A, &b.Val, true, at, shuffle.NoTime)
	})
}

// timer emits the As whose wait has just ended, if they found no B.
func (j *rangeJoin[K, A, B, O]) timer(s *Joined[A, B], c *Context[K, O], t Timer) error {
	at := t.At.UnixNano() - j.wait()
	for b := range s.Right.All() {
		if j.matches(at, b.At) {
			return nil
		}
	}
	var none B
	return scan(&s.Left, func(a *state.Timed[A]) error {
		if a.At != at {
			return nil
		}
		return j.emit(&c.Out, &a.Val, &none, false, at, shuffle.NoTime)
	})
}

func scan[V any](l *state.List[V], f func(*V) error) error {
	for n := range state.Parts(l) {
		part := state.Part(l, n)
		for i := range part {
			if err := f(&part[i]); err != nil {
				return fatal(err)
			}
		}
	}
	return nil
}
