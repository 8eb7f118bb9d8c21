package aggregate

import (
	"cmp"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/state"
)

// Either is a record of one of a step's two inputs.
type Either[A, B any] struct {
	A   A
	B   B
	IsB bool
}

// Sides is the records of both inputs of a join, in no order.
type Sides[A, B any] struct {
	A []state.Timed[A]
	B []state.Timed[B]
}

// Both keeps every record of two inputs. Unlike any other aggregate, its Finish
// reuses the result's slices and shares its records' memory.
func Both[A, B any]() Def[Either[A, B], Sides[A, B]] {
	left, newA, errA := bagsOf[state.Timed[A]]("join input")
	right, newB, errB := bagsOf[state.Timed[B]]("join input")
	left.Name, right.Name = "left", "right"
	return Def[Either[A, B], Sides[A, B]]{
		[]graph.Column{left, right}, cmp.Or(errA, errB),
		func() Accs[Either[A, B], Sides[A, B]] { return &both[A, B]{newA(), newB()} },
	}
}

type both[A, B any] struct {
	a *bags[state.Timed[A]]
	b *bags[state.Timed[B]]
}

func (j *both[A, B]) Columns() []state.Column { return []state.Column{j.a, j.b} }

func (j *both[A, B]) Add(rows *Rows[Either[A, B]]) {
	for i, slot := range rows.Slots {
		if e := &rows.Items[i]; e.IsB {
			j.b.put(slot, state.Timed[B]{At: rows.Times[i], Val: e.B})
		} else {
			j.a.put(slot, state.Timed[A]{At: rows.Times[i], Val: e.A})
		}
	}
}

func (j *both[A, B]) Finish(slot int32, r *Sides[A, B]) error {
	r.A, r.B = j.a.values(r.A[:0], slot), j.b.values(r.B[:0], slot)
	return nil
}

// Extent is the times of the first and the last of some records.
type Extent struct {
	First, Last int64
	Set         bool
}

func (e *Extent) merge(o *Extent) {
	if !e.Set {
		*e = *o
	} else if o.Set {
		e.First, e.Last = min(e.First, o.First), max(e.Last, o.Last)
	}
}

// Spanned is an aggregate's accumulators, with the extent of each slot.
type Spanned[T, R any] struct {
	Accs[T, R]
	extents column[Extent]
}

// WithExtents returns an aggregate whose Accs are a *Spanned.
func WithExtents[T, R any](d Def[T, R]) Def[T, R] {
	t, err := state.TypeOf[Extent]()
	if err = cmp.Or(d.Err, err); err != nil {
		return Def[T, R]{Err: err}
	}
	columns := describe("extent", t)
	columns[0].Name = "(session)"
	return Def[T, R]{Columns: append(columns, d.Columns...), New: func() Accs[T, R] {
		return &Spanned[T, R]{d.New(), column[Extent]{t: t, merge: (*Extent).merge}}
	}}
}

// Extents returns the extents by slot.
func (s *Spanned[T, R]) Extents() []Extent { return s.extents.accs }

// Columns returns that of the extents, then the aggregate's.
func (s *Spanned[T, R]) Columns() []state.Column {
	return append([]state.Column{&s.extents}, s.Accs.Columns()...)
}

// Add adds records to the aggregate and to the extents.
func (s *Spanned[T, R]) Add(rows *Rows[T]) {
	for i, slot := range rows.Slots {
		s.extents.accs[slot].merge(&Extent{rows.Times[i], rows.Times[i], true})
	}
	s.Accs.Add(rows)
}
