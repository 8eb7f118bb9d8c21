package aggregate

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/state"
)

// bags is a column with any number of values in each slot. All slots' values
// share one slice and are chained, so that a value costs no allocation. A slot
// is stored as a slice of V.
type bags[V any] struct {
	t     state.Type[V]
	slots []bag
	cells []cell[V]
	shape *codec.Shape[cell[V]]
	// admit, if set, says whether a value is new to a slot.
	admit admitter[V]
}

type admitter[V any] interface {
	admit(slot int32, v V) bool
	reset()
	bytes() int64
}

// A bag's last and a cell's prev are positions plus one.
type bag struct{ last, len int32 }

type cell[V any] struct {
	value V
	prev  int32
}

// bagsOf describes a column of bags, and returns its maker.
func bagsOf[V any](kind string) (graph.Column, func() *bags[V], error) {
	t, err := state.TypeOf[V]()
	if err != nil {
		return graph.Column{}, nil, err
	}
	stored, err := state.TypeOf[[]V]()
	return describe(kind, stored)[0], func() *bags[V] { return &bags[V]{t: t, shape: codec.ShapeOf[cell[V]]()} }, err
}

// bagsDef defines an aggregate over one column of bags.
func bagsDef[T, V, R any](kind string, accs func(*bags[V]) Accs[T, R]) Def[T, R] {
	column, newBags, err := bagsOf[V](kind)
	return Def[T, R]{[]graph.Column{column}, err, func() Accs[T, R] { return accs(newBags()) }}
}

// put adds a value to a slot.
func (b *bags[V]) put(slot int32, v V) {
	if b.admit != nil && !b.admit.admit(slot, v) {
		return
	}
	s := &b.slots[slot]
	b.cells = resize(b.cells, len(b.cells)+1)
	b.cells[len(b.cells)-1] = cell[V]{v, s.last}
	s.last, s.len = int32(len(b.cells)), s.len+1
}

// values appends a slot's values, newest first.
func (b *bags[V]) values(dst []V, slot int32) []V {
	for at := b.slots[slot].last; at != 0; at = b.cells[at-1].prev {
		dst = append(dst, b.cells[at-1].value)
	}
	return dst
}

func (b *bags[V]) Columns() []state.Column { return []state.Column{b} }

func (b *bags[V]) Resize(n int) {
	if b.slots = resize(b.slots, n); n == 0 {
		if b.cells = resize(b.cells, 0); b.admit != nil {
			b.admit.reset()
		}
	}
}

func (b *bags[V]) Merge(slots []int32, from state.Column, fromSlots []int32) {
	other := from.(*bags[V])
	for i, slot := range slots {
		for at := other.slots[fromSlots[i]].last; at != 0; at = other.cells[at-1].prev {
			b.put(slot, other.cells[at-1].value)
		}
	}
}

func (b *bags[V]) Encode(dst []byte, slots []int32) (_ []byte, err error) {
	for _, slot := range slots {
		dst = msgp.AppendArrayHeader(dst, uint32(b.slots[slot].len))
		for at := b.slots[slot].last; at != 0; at = b.cells[at-1].prev {
			if dst, err = b.t.Codec.Append(dst, &b.cells[at-1].value); err != nil {
				return dst, err
			}
		}
	}
	return dst, nil
}

func (b *bags[V]) Merger(stored *codec.Schema) (state.Merger, error) {
	if stored != nil {
		return b.storedMerger(stored)
	}
	return func(slots []int32, src []byte) (err error) {
		var v V
		for _, slot := range slots {
			var n uint32
			for n, src, err = msgp.ReadArrayHeaderBytes(src); n > 0 && err == nil; n-- {
				if src, err = b.t.Codec.Decode(src, &v); slot >= 0 {
					b.put(slot, v)
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// storedMerger reads whole slices, since it is their schema that was stored.
func (b *bags[V]) storedMerger(stored *codec.Schema) (state.Merger, error) {
	t, err := state.TypeOf[[]V]()
	if err != nil {
		return nil, err
	}
	reader, err := t.Codec.Reading(stored)
	return func(slots []int32, src []byte) (err error) {
		var values []V
		for _, slot := range slots {
			if src, err = reader.Decode(src, &values); err != nil {
				return err
			}
			for i := 0; slot >= 0 && i < len(values); i++ {
				b.put(slot, values[i])
			}
		}
		return nil
	}, err
}

func (b *bags[V]) Bytes() int64 {
	bytes := int64(8*cap(b.slots)+cap(b.cells)*b.shape.Size()) + state.SampleHeap(b.cells, b.shape)
	if b.admit != nil {
		bytes += b.admit.bytes()
	}
	return bytes
}

// Collect gathers the records in time order.
func Collect[T any]() Def[T, []T] {
	t, err := state.TypeOf[T]()
	if err != nil {
		return Def[T, []T]{Err: err}
	}
	return bagsDef("collection", func(b *bags[state.Timed[T]]) Accs[T, []T] { return &collect[T]{bags: b, ranking: ranking[T]{Type: t}} })
}

type collect[T any] struct {
	*bags[state.Timed[T]]
	ranking ranking[T]
	sorted  []state.Timed[T]
}

func (c *collect[T]) Add(rows *Rows[T]) {
	for i, slot := range rows.Slots {
		c.put(slot, state.Timed[T]{At: rows.Times[i], Val: rows.Items[i]})
	}
}

func (c *collect[T]) Finish(slot int32, r *[]T) error {
	c.sorted = c.values(c.sorted[:0], slot)
	slices.SortFunc(c.sorted, func(a, b state.Timed[T]) int {
		if a.At != b.At {
			return cmp.Compare(a.At, b.At)
		}
		return c.ranking.byBytes(a.Val, b.Val)
	})
	*r = make([]T, len(c.sorted))
	for i := range c.sorted {
		(*r)[i] = c.ranking.Shape.Clone(&c.sorted[i].Val)
	}
	return nil
}

// Distinct counts the different values, exactly. They follow the rules for keys.
func Distinct[T any, V comparable](of func(T) V) Def[T, int64] {
	if _, err := codec.KeyFor[V](); err != nil {
		return Def[T, int64]{Err: err}
	}
	return bagsDef("distinct count", func(b *bags[V]) Accs[T, int64] {
		d := &distinct[T, V]{bags: b, of: of}
		b.admit = d
		return d
	})
}

type distinct[T any, V comparable] struct {
	*bags[V]
	of   func(T) V
	seen state.Index[member[V], struct{}]
}

type member[V comparable] struct {
	slot  int32
	value V
}

var seed = maphash.MakeSeed()

func (d *distinct[T, V]) admit(slot int32, v V) bool {
	m, hash := member[V]{slot, v}, maphash.Comparable(seed, v)+uint64(slot)*0x9E3779B97F4A7C15
	if d.seen.Find(m, hash) >= 0 {
		return false
	}
	d.seen.Add(m, hash)
	return true
}

func (d *distinct[T, V]) reset() { d.seen.Reset() }

func (d *distinct[T, V]) bytes() int64 { return int64(cap(d.seen.Entries) * (d.t.Shape.Size() + 24)) }

func (d *distinct[T, V]) Add(rows *Rows[T]) {
	for i, slot := range rows.Slots {
		rows.Slot = slot
		d.put(slot, d.of(rows.Items[i]))
	}
}

func (d *distinct[T, V]) Finish(slot int32, r *int64) error {
	*r = int64(d.slots[slot].len)
	return nil
}
