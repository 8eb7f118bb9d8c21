// Package aggregate holds the aggregate functions, as columns of accumulators.
// Each gives one result for a set of records, whatever the order in which they
// were added and merged.
package aggregate

import (
	"errors"
	"slices"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/state"
)

// A Def defines an aggregate from records T to a result R.
type Def[T, R any] struct {
	// Columns describes those of its Accs, unless Err says why they cannot be stored.
	Columns []graph.Column
	Err     error
	New     func() Accs[T, R]
}

// Accs is an aggregate's accumulators, by slot.
type Accs[T, R any] interface {
	state.Columnar
	Add(rows *Rows[T])
	// Finish overwrites r with a slot's result, which shares no memory with it.
	Finish(slot int32, r *R) error
}

// Rows are records, and the slot that each is for.
type Rows[T any] struct {
	Slots []int32
	Items []T
	Times []int64
	// Slot is that of the record being added, to blame for a panic.
	Slot int32
}

// A fold is an aggregate with one value A for each slot, whose zero is empty.
type fold[T, A, R any] struct {
	kind   string
	add    func(accs []A, rows *Rows[T])
	merge  func(into, from *A)
	finish func(*A) (R, error)
}

func (f fold[T, A, R]) def() Def[T, R] {
	t, err := state.TypeOf[A]()
	if err != nil {
		return Def[T, R]{Err: err}
	}
	return Def[T, R]{
		Columns: describe(f.kind, t),
		New:     func() Accs[T, R] { return &folding[T, A, R]{f, column[A]{t: t, merge: f.merge}} },
	}
}

func describe[A any](kind string, t state.Type[A]) []graph.Column {
	return []graph.Column{{Name: "value", Kind: kind, Schema: t.Codec.Schema()}}
}

type folding[T, A, R any] struct {
	fold   fold[T, A, R]
	column column[A]
}

func (f *folding[T, A, R]) Columns() []state.Column { return []state.Column{&f.column} }
func (f *folding[T, A, R]) Add(rows *Rows[T])       { f.fold.add(f.column.accs, rows) }

func (f *folding[T, A, R]) Finish(slot int32, r *R) (err error) {
	*r, err = f.fold.finish(&f.column.accs[slot])
	return err
}

type column[A any] struct {
	accs    []A
	t       state.Type[A]
	merge   func(into, from *A)
	scratch [scratchLen]A
}

// scratchLen values go through the codec in one call.
const scratchLen = 16

func (c *column[A]) Resize(n int) { c.accs = resize(c.accs, n) }

// resize keeps the values past a slice's length zero, so growing it is enough.
func resize[V any](s []V, n int) []V {
	if n == 0 {
		clear(s)
	} else if n > cap(s) {
		s = slices.Grow(s, max(n, 2*cap(s))-len(s))
	}
	return s[:n]
}

func (c *column[A]) Merge(slots []int32, from state.Column, fromSlots []int32) {
	accs, others := c.accs, from.(*column[A]).accs
	for i, slot := range slots {
		c.merge(&accs[slot], &others[fromSlots[i]])
	}
}

func (c *column[A]) Encode(dst []byte, slots []int32) (_ []byte, err error) {
	for some := range slices.Chunk(slots, scratchLen) {
		for i, slot := range some {
			c.scratch[i] = c.accs[slot]
		}
		if dst, err = c.t.Codec.AppendAll(dst, c.scratch[:len(some)]); err != nil {
			break
		}
	}
	return dst, err
}

func (c *column[A]) Merger(stored *codec.Schema) (state.Merger, error) {
	reader, err := reading(c.t, stored)
	return func(slots []int32, src []byte) (err error) {
		for some := range slices.Chunk(slots, scratchLen) {
			if src, err = reader.DecodeAll(src, c.scratch[:len(some)]); err != nil {
				return err
			}
			for i, slot := range some {
				if slot >= 0 {
					c.merge(&c.accs[slot], &c.scratch[i])
				}
			}
		}
		return nil
	}, err
}

func reading[A any](t state.Type[A], stored *codec.Schema) (*codec.Codec[A], error) {
	if stored == nil {
		return t.Codec, nil
	}
	return t.Codec.Reading(stored)
}

func (c *column[A]) Bytes() int64 {
	return int64((cap(c.accs)+scratchLen)*c.t.Shape.Size()) + state.SampleHeap(c.accs, c.t.Shape)
}

// Fold defines an aggregate by a user's functions.
func Fold[T, A, R any](add func(*A, T), merge func(into, from *A), finish func(*A) R) Def[T, R] {
	if add == nil || merge == nil || finish == nil {
		return Def[T, R]{Err: errors.New("Fold needs all three of its functions")} //nolint:staticcheck // a name in the API
	}
	return fold[T, A, R]{"fold", each(add), merge, func(a *A) (R, error) { return finish(a), nil }}.def()
}

func each[T, A any](add func(*A, T)) func([]A, *Rows[T]) {
	return func(accs []A, rows *Rows[T]) {
		items := rows.Items[:len(rows.Slots)]
		for i, slot := range rows.Slots {
			rows.Slot = slot
			add(&accs[slot], items[i])
		}
	}
}
