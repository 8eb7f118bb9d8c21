package operator

import (
	"cmp"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// Chains is one key's records in a join that keeps them for ever.
type Chains struct{ Left, Right state.Link }

const leftTable, rightTable = "left", "right"

// ForeverTables describes the state that JoinForever adds to its Processing's.
func ForeverTables[A, B any]() []graph.Table {
	return []graph.Table{state.DescribeArchive[Stamped[A]](leftTable), state.DescribeArchive[Stamped[B]](rightTable)}
}

// An endlessJoin keeps its records in archives. The table of chains is only an
// index over those, so it is made again on restore and never checkpointed.
type endlessJoin[K comparable, A, B, O any] struct {
	*Pairing[A, B, O]
	process *process[Chains, K, aggregate.Either[A, B], O]
	left    *state.Archive[Stamped[A]]
	right   *state.Archive[Stamped[B]]
	// The record being handled is here, where its address costs no allocation.
	record aggregate.Either[A, B]
}

// JoinForever opens a Processing as a join of records whatever their times.
func JoinForever[K comparable, A, B, O any](t *runtime.Task, p Processing[Chains, K, aggregate.Either[A, B], O], pairing *Pairing[A, B, O],
	out runtime.Output[O],
) runtime.Output[aggregate.Either[A, B]] {
	j := &endlessJoin[K, A, B, O]{
		Pairing: pairing,
		left:    state.NewArchive[Stamped[A]](t.State.Space(p.Step, leftTable)), right: state.NewArchive[Stamped[B]](t.State.Space(p.Step, rightTable)),
	}
	if p.On, p.OnTimer, p.derived = j.add, j.end, true; pairing.Left {
		p.Lag = forever
	}
	j.process = newProcess(t, &p, out)
	t.Add(j)
	return j.process
}

func (j *endlessJoin[K, A, B, O]) add(s *Chains, c *Context[K, O], e aggregate.Either[A, B]) error {
	at, stamp := c.at, c.stamp
	if j.record = e; e.IsB {
		return fatal(cmp.Or(j.right.Append(&s.Right, Stamped[B]{at, stamp, e.B}), j.left.Each(s.Left, func(a *Stamped[A]) error {
			return j.emit(&c.Out, &a.Val, &j.record.B, true, max(a.At, at), max(a.Stamp, stamp))
		})))
	}
	if j.Left && *s == (Chains{}) {
		c.event.Set(c.key, c.hash, lastTimer)
	}
	return fatal(cmp.Or(j.left.Append(&s.Left, Stamped[A]{at, stamp, e.A}), j.right.Each(s.Right, func(b *Stamped[B]) error {
		return j.emit(&c.Out, &j.record.A, &b.Val, true, max(at, b.At), max(stamp, b.Stamp))
	})))
}

// end emits the As of a key that the input has ended with no B for.
func (j *endlessJoin[K, A, B, O]) end(s *Chains, c *Context[K, O], _ Timer) error {
	if s.Right != 0 {
		return nil
	}
	var none B
	return fatal(j.left.Each(s.Left, func(a *Stamped[A]) error { return j.emit(&c.Out, &a.Val, &none, false, a.At, shuffle.NoTime) }))
}

func (j *endlessJoin[K, A, B, O]) Restore() error {
	type either = aggregate.Either[A, B]
	ctx := j.process.c.task.Ctx
	return cmp.Or(
		j.left.Restore(ctx, func(a *Stamped[A]) error {
			return j.relink(either{A: a.Val}, func(s *Chains) error { return j.left.Append(&s.Left, *a) })
		}),
		j.right.Restore(ctx, func(b *Stamped[B]) error {
			return j.relink(either{B: b.Val, IsB: true}, func(s *Chains) error { return j.right.Append(&s.Right, *b) })
		}))
}

func (j *endlessJoin[K, A, B, O]) relink(e aggregate.Either[A, B], add func(*Chains) error) error {
	p := j.process
	key := p.Key(e)
	hash := p.Keys.Hash(key)
	if !p.table.Owns([]uint64{hash}) {
		return nil
	}
	s, _ := p.table.Edit(key, hash)
	return cmp.Or(add(s), p.table.Settle())
}

func (j *endlessJoin[K, A, B, O]) Flush() error { return nil }

func (j *endlessJoin[K, A, B, O]) Checkpoint(*runtime.Ack) error {
	return cmp.Or(j.process.catchUp(), j.left.Checkpoint(), j.right.Checkpoint())
}
