package state

import (
	"iter"
	"slices"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
)

// A List is a field of keyed state that may outgrow memory. Appending never
// reads what is there. The zero value is empty. It must stay in its field: a
// copy is not a list of its own.
type List[V any] struct {
	_    codec.Private
	tail []V
	// The chunks from first up to end come before the tail.
	first, end uint32
	chunks     *chunks[V] `msgpack:"-"`
}

// Append adds v at the end.
func (l *List[V]) Append(v V) {
	if l.tail == nil && l.chunks != nil {
		l.tail = l.chunks.spares.get()
	}
	l.tail = append(l.tail, v)
}

// Len returns the number of values.
func (l *List[V]) Len() int { return int(l.end-l.first)*chunkLen + len(l.tail) }

// Clear removes every value.
func (l *List[V]) Clear() { *l = List[V]{} }

// All returns the values in the order in which they were appended.
func (l *List[V]) All() iter.Seq[V] {
	return func(yield func(V) bool) {
		for part := range Parts(l) {
			for _, v := range Part(l, part) {
				if !yield(v) {
					return
				}
			}
		}
	}
}

// Parts returns how many slices a list is made of.
func Parts[V any](l *List[V]) int { return int(l.end-l.first) + 1 }

// Part returns one of a list's slices. Only the last may be changed.
func Part[V any](l *List[V], i int) []V {
	if n := int(l.first) + i; n < int(l.end) {
		return l.chunks.get(n)
	}
	return l.tail
}

// Trim drops values that are spent from the front of a list, where that is
// cheap: whole chunks, and once there are none, any value.
func Trim[V any](l *List[V], spent func(V) bool) {
	for ; l.first < l.end; l.first++ {
		if slices.ContainsFunc(l.chunks.get(int(l.first)), func(v V) bool { return !spent(v) }) {
			return
		}
	}
	l.first, l.end, l.tail = 0, 0, slices.DeleteFunc(l.tail, spent)
}

func (l *List[V]) describe(name string) (graph.Table, error) { return describeChunks[V](name) }
func (l *List[V]) open(s *Space, o *Owner) Chunks            { return openChunks[V](s, o) }

func (l *List[V]) enter(table Chunks) {
	c := table.(*chunks[V])
	c.first, c.end, c.tail, l.chunks = int(l.first), int(l.end), l.tail, c
}

func (l *List[V]) leave(table Chunks) {
	c := table.(*chunks[V])
	if l.chunks = nil; c.first < c.end {
		c.keep(int(l.first), int(l.end))
	}
	if len(l.tail) == 0 {
		c.spares.put(c.tail)
		l.tail = nil
	}
	if c.tail = nil; len(l.tail) < chunkLen {
		return
	}
	for ; len(l.tail) >= chunkLen; l.end++ {
		*c.edit(int(l.end)) = slices.Clone(l.tail[:chunkLen])
		l.tail = l.tail[chunkLen:]
	}
	l.tail = append(make([]V, 0, chunkLen), l.tail...)
}
