package state

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
)

// A Dict is a map, as a field of keyed state, that may outgrow memory. Each call
// reads and writes only a few entries. The zero value is empty. It must stay in
// its field: a copy is not a map of its own.
type Dict[K comparable, V any] struct {
	_ codec.Private
	// A small dict is all in few. A large one is in buckets, by linear hashing: it
	// grows by splitting one bucket at a time.
	few          []pair[K, V]
	buckets, len int
	table        *dictChunks[K, V] `msgpack:"-"`
	owner        string            `msgpack:"-"`
	// fresh numbers the keys of few while one call makes it long.
	fresh map[K]int `msgpack:"-"`
}

type pair[K comparable, V any] struct {
	Key K
	Val V
}

type dictChunks[K comparable, V any] struct {
	*chunks[pair[K, V]]
	hash func(K) uint64
}

const bucketLen = 16

// Len returns the number of keys.
func (d *Dict[K, V]) Len() int { return d.len }

// Clear removes every key.
func (d *Dict[K, V]) Clear() { *d = Dict[K, V]{} }

// Get returns a key's value, and whether it has one.
func (d *Dict[K, V]) Get(key K) (v V, ok bool) {
	pairs := d.few
	if d.buckets > 0 {
		pairs = d.table.get(d.bucket(key))
	}
	if i := d.search(pairs, key); i >= 0 {
		return pairs[i].Val, true
	}
	return v, false
}

// Set gives a key a value.
func (d *Dict[K, V]) Set(key K, v V) {
	pairs := d.edit(key)
	if i := d.search(*pairs, key); i >= 0 {
		(*pairs)[i].Val = v
		return
	}
	if d.fresh != nil {
		d.fresh[key] = len(d.few)
	}
	*pairs = append(*pairs, pair[K, V]{key, v})
	if d.len++; d.buckets > 0 && d.len > d.buckets*bucketLen {
		d.split()
	}
}

// Delete removes a key.
func (d *Dict[K, V]) Delete(key K) {
	pairs := d.edit(key)
	i, last := d.search(*pairs, key), len(*pairs)-1
	if i < 0 {
		return
	}
	if d.fresh != nil {
		d.fresh[(*pairs)[last].Key] = i
		delete(d.fresh, key)
	}
	(*pairs)[i], (*pairs)[last] = (*pairs)[last], pair[K, V]{}
	*pairs = (*pairs)[:last]
	if d.len--; d.len == 0 {
		d.Clear()
	}
}

// All returns the entries, in an order that depends only on the calls made so
// far. The loop may change or delete the key that it is given, but add none.
func (d *Dict[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for n := 0; n < max(1, d.buckets); n++ {
			pairs := d.few
			if d.buckets > 0 {
				pairs = d.table.get(n)
			}
			for _, p := range slices.Clone(pairs) {
				if !yield(p.Key, p.Val) {
					return
				}
			}
		}
	}
}

func (d *Dict[K, V]) search(pairs []pair[K, V], key K) int {
	if d.fresh == nil && len(d.few) > 2*bucketLen {
		d.fresh = make(map[K]int, len(d.few))
		for i, p := range d.few {
			d.fresh[p.Key] = i
		}
	}
	if d.fresh == nil {
		return slices.IndexFunc(pairs, func(p pair[K, V]) bool { return p.Key == key })
	}
	if i, ok := d.fresh[key]; ok {
		return i
	}
	return -1
}

func (d *Dict[K, V]) edit(key K) *[]pair[K, V] {
	if d.buckets == 0 {
		return &d.few
	}
	return d.table.edit(d.bucket(key))
}

func (d *Dict[K, V]) bucket(key K) int {
	mask := 1<<bits.Len(uint(d.buckets-1)) - 1
	n := int(d.table.hash(key)) & mask
	if n >= d.buckets {
		n &= mask >> 1
	}
	return n
}

// split adds a bucket, and moves into it its share of the one that it pairs with.
func (d *Dict[K, V]) split() {
	added := d.buckets
	d.buckets++
	d.table.end = max(d.table.end, d.buckets)
	var moved []pair[K, V]
	old := d.table.edit(added - 1<<(bits.Len(uint(added))-1))
	*old = slices.DeleteFunc(*old, func(p pair[K, V]) bool {
		if d.bucket(p.Key) != added {
			return false
		}
		moved = append(moved, p)
		return true
	})
	*d.table.edit(added) = moved
}

func (d *Dict[K, V]) describe(name string) (graph.Table, error) {
	if _, err := KeysOf[K](); err != nil {
		return graph.Table{}, err
	}
	return describeChunks[pair[K, V]](name)
}

func (d *Dict[K, V]) open(s *Space, o *Owner) Chunks {
	keys, _ := KeysOf[K]() // describe has checked it.
	return &dictChunks[K, V]{openChunks[pair[K, V]](s, o), keys.Hash}
}

func (d *Dict[K, V]) enter(table Chunks) {
	d.table = table.(*dictChunks[K, V])
	d.table.end, d.table.name = d.buckets, &d.owner
}

func (d *Dict[K, V]) leave(table Chunks) {
	d.table = table.(*dictChunks[K, V])
	d.table.keep(0, d.buckets)
	if few := d.few; len(few) > 2*bucketLen {
		d.few, d.fresh, d.buckets, d.len = nil, nil, 1, 0
		for _, p := range few {
			d.Set(p.Key, p.Val)
		}
	}
	d.table, d.fresh = nil, nil
}
