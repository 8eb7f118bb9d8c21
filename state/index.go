package state

import "github.com/tideway/tideway/internal/codec"

// An Index numbers keys densely, in the order in which they were added. It is
// an open-addressed table of those numbers over a slice of entries, so a key's
// number can address other slices too. The zero value is empty.
type Index[K comparable, V any] struct {
	// A slot holds an entry's number plus one in the bits that index the slots,
	// and above them some of its hash, which spares most visits to entries.
	slots   []uint32
	Entries []Entry[K, V]
}

// An Entry is a key and its value. An index ignores the low byte of Hash.
type Entry[K comparable, V any] struct {
	Val  V
	Key  K
	Hash uint64
}

func home(hash uint64) uint32 { return uint32(hash >> 8) }
func tag(hash uint64) uint32  { return uint32(hash >> 22) }

// Find returns a key's number, or -1.
func (x *Index[K, V]) Find(key K, hash uint64) int32 {
	if len(x.slots) == 0 {
		return -1
	}
	mask := uint32(len(x.slots) - 1)
	for i := home(hash); ; i++ {
		slot := x.slots[i&mask]
		if slot == 0 {
			return -1
		}
		if n := slot ^ tag(hash)&^mask; n <= mask && x.Entries[n-1].Key == key {
			return int32(n - 1)
		}
	}
}

// guess returns the number of the entry that is likely to have a hash, or else of
// the last, without a look at any.
func (x *Index[K, V]) guess(hash uint64) uint32 {
	mask := uint32(len(x.slots) - 1)
	for i := home(hash); len(x.Entries) > 0; i++ {
		slot := x.slots[i&mask]
		if slot == 0 {
			return uint32(len(x.Entries) - 1)
		} else if n := slot ^ tag(hash)&^mask; n <= mask {
			return n - 1
		}
	}
	return 0
}

// Add gives a key the next number, whether or not it has one already.
func (x *Index[K, V]) Add(key K, hash uint64) int32 {
	if len(x.Entries) == cap(x.Entries) {
		x.resize(max(leastSlots, 2*len(x.slots)))
	}
	x.Entries = append(x.Entries, Entry[K, V]{Key: key, Hash: hash})
	x.link(hash, uint32(len(x.Entries)))
	return int32(len(x.Entries) - 1)
}

// Number sets numbers to those of keys, and adds the keys that are new.
func (x *Index[K, V]) Number(keys []K, hashes []uint64, numbers []int32) {
	if len(x.slots) == 0 {
		x.resize(leastSlots)
	}
	hashes, numbers = hashes[:len(keys)], numbers[:len(keys)]
	slots, mask := x.slots, uint32(len(x.slots)-1)
	for i, hash := range hashes {
		// Find, unrolled: the call would cost as much as the search.
		for at := home(hash); ; at++ {
			slot := slots[at&mask]
			if slot == 0 {
				numbers[i] = x.Add(keys[i], hash)
				slots, mask = x.slots, uint32(len(x.slots)-1)
				break
			}
			if n := slot ^ tag(hash)&^mask; n <= mask && x.Entries[n-1].Key == keys[i] {
				numbers[i] = int32(n - 1)
				break
			}
		}
	}
}

// Reset empties x and keeps its memory.
func (x *Index[K, V]) Reset() {
	clear(x.slots)
	clear(x.Entries)
	x.Entries = x.Entries[:0]
}

// Bytes returns the memory of x, without what its entries point to.
func (x *Index[K, V]) Bytes(entry *codec.Shape[Entry[K, V]]) int64 {
	return int64(4*len(x.slots) + cap(x.Entries)*entry.Size())
}

const leastSlots = 8

// resize rebuilds x with a power of two of slots, which it fills to three eighths
// before it grows again: a slot is small, and a second probe is a mispredicted branch.
func (x *Index[K, V]) resize(slots int) {
	x.slots = make([]uint32, slots)
	x.Entries = append(make([]Entry[K, V], 0, slots/8*3), x.Entries...)
	for i := range x.Entries {
		x.link(x.Entries[i].Hash, uint32(i+1))
	}
}

func (x *Index[K, V]) link(hash uint64, n uint32) {
	mask := uint32(len(x.slots) - 1)
	i := home(hash)
	for x.slots[i&mask] != 0 {
		i++
	}
	x.slots[i&mask] = tag(hash)&^mask | n
}
