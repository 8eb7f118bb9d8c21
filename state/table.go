package state

import (
	"cmp"
	"errors"
	"math/bits"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/radix"
)

// A Table holds a value per key. Each key group has its own index, so growing,
// spilling and checkpointing all go a small piece at a time. The index is a
// write-back cache over the group's layers of pages in Badger.
//
// A pointer to a value lasts until the table's next call. A failure to read
// Badger surfaces in Settle, which must come before results are passed on.
type Table[K comparable, V any] struct {
	space  *Space
	keys   Keys[K]
	values Type[V]
	entry  *codec.Shape[Entry[K, V]]
	flat   bool

	groups []group[K, V]
	first  int   // the number of groups[0]
	live   int   // keys with a value
	tend   []int // groups for Settle to look at
	hand   int   // the next group to evict
	paged  bool
	lent   int64
	err    error

	pager           pager
	block, keyBytes []byte
	evicted         pageBuilder
	changed         []int32
	sorter          radix.Sorter
	warmth          uint64 // keeps loads from being optimised away
}

type group[K comparable, V any] struct {
	Index[K, V]
	// dirty has a bit for each entry that changed since it was last logged.
	dirty []uint64
	// edits counts down to the next measuring of what the entries point to.
	edits, last int32
	tended      bool
	// rewrite is set while the group's log is not worth adding to.
	rewrite bool

	layers      layers
	live, dead  int // keys with a value, here or in pages; entries that could go
	logged      int
	evicted     int // entries, the last time, which are likely to be as many again
	bytes, heap int64
}

// Flags of an entry, kept in the low bits of its hash.
const (
	isDead    = 1 << iota // it has no value
	isSaved               // the log has a value for it
	isPaged               // a page has a value for it
	isChanged             // it differs from its page
	flags     = isDead | isSaved | isPaged | isChanged
)

// describeTable describes the table that newTable makes.
func describeTable[K comparable, V any](name string, keys Keys[K], values Type[V]) graph.Table {
	return describe(name, graph.Entries, keys.Codec.Schema(), values)
}

// newTable returns an empty table.
func newTable[K comparable, V any](space *Space, keys Keys[K], values Type[V]) *Table[K, V] {
	owned := space.home.groups
	t := &Table[K, V]{
		space: space, keys: keys, values: values, entry: codec.ShapeOf[Entry[K, V]](), flat: keys.Shape.Flat() && values.Shape.Flat(),
		groups: make([]group[K, V], owned.Hi-owned.Lo), first: owned.Lo, pager: pager{space: space},
	}
	for i := range t.groups {
		t.groups[i].rewrite = true
	}
	return t
}

// Len returns the number of keys with a value.
func (t *Table[K, V]) Len() int { return t.live }

// Paged reports whether some keys may be out of memory. They are then far
// cheaper to visit in the order of their hashes.
func (t *Table[K, V]) Paged() bool { return t.paged }

// Share returns the memory that the table can count on.
func (t *Table[K, V]) Share() int64 { return t.space.share() }

// Lend sets how much of that memory the table's user has.
func (t *Table[K, V]) Lend(bytes int64) {
	t.space.add(bytes - t.lent)
	t.lent = bytes
}

func (t *Table[K, V]) group(hash uint64) *group[K, V] { return &t.groups[keygroup.Of(hash)-t.first] }

// Edit returns a key's value to be changed, and whether it had one. If not, it
// now has the zero value.
func (t *Table[K, V]) Edit(key K, hash uint64) (v *V, existed bool) {
	g := t.group(hash)
	n := g.Find(key, hash)
	if n < 0 {
		if n = t.load(g, key, hash); n < 0 {
			n = t.add(g, key, hash&^flags|isDead)
			g.dead++
		}
	}
	e := &g.Entries[n]
	e.Hash |= isChanged
	g.dirty[n>>6] |= 1 << (n & 63)
	if !t.flat {
		if g.edits--; g.edits < 0 {
			g.last = n
			t.attend(g, hash)
		}
	}
	if e.Hash&isDead == 0 {
		return &e.Val, true
	}
	if e.Hash &^= isDead; e.Hash&isPaged == 0 {
		g.dead--
	}
	g.live++
	t.live++
	return &e.Val, false
}

// Peek returns a key's value, not to be changed, or nil.
func (t *Table[K, V]) Peek(key K, hash uint64) *V {
	if g, n := t.find(key, hash); n >= 0 {
		return &g.Entries[n].Val
	}
	return nil
}

// Delete removes a key's value.
func (t *Table[K, V]) Delete(key K, hash uint64) {
	g, n := t.find(key, hash)
	if n < 0 {
		return
	}
	e := &g.Entries[n]
	e.Val = *new(V)
	e.Hash |= isDead | isChanged
	g.dirty[n>>6] |= 1 << (n & 63)
	g.live--
	t.live--
	if e.Hash&isPaged == 0 {
		if g.dead++; g.crowded() {
			t.attend(g, hash)
		}
	}
}

// find returns the number of a key with a value, or -1.
func (t *Table[K, V]) find(key K, hash uint64) (*group[K, V], int32) {
	g := t.group(hash)
	n := g.Find(key, hash)
	if n < 0 {
		return g, t.load(g, key, hash)
	}
	if g.Entries[n].Hash&isDead != 0 {
		return g, -1
	}
	return g, n
}

func (t *Table[K, V]) add(g *group[K, V], key K, hash uint64) int32 {
	before := cap(g.Entries)
	if before == 0 && g.evicted > 0 && !t.space.over() {
		g.resize(max(leastSlots, 1<<bits.Len(uint(2*g.evicted))))
	}
	n := g.Add(key, hash)
	if cap(g.Entries) != before {
		t.resized(g)
	}
	return n
}

// resized brings a group's dirty bits and its account up to date.
func (t *Table[K, V]) resized(g *group[K, V]) {
	if words := (cap(g.Entries) + 63) / 64; words > len(g.dirty) {
		g.dirty = append(g.dirty, make([]uint64, words-len(g.dirty))...)
	}
	bytes := g.Bytes(t.entry) + g.heap
	t.space.add(bytes - g.bytes)
	g.bytes = bytes
}

func (t *Table[K, V]) attend(g *group[K, V], hash uint64) {
	if !g.tended {
		g.tended = true
		t.tend = append(t.tend, keygroup.Of(hash)-t.first)
	}
}

func (g *group[K, V]) crowded() bool { return g.dead >= 24 && g.dead > len(g.Entries)/2 }

// Settle does the housekeeping after some changes, which includes spilling.
func (t *Table[K, V]) Settle() error {
	for _, i := range t.tend {
		g := &t.groups[i]
		if g.tended = false; g.crowded() {
			t.purge(i)
		}
		if !t.flat {
			t.measure(g)
		}
	}
	t.tend = t.tend[:0]
	if t.err == nil && t.space.over() {
		t.err = t.spill()
	}
	return t.space.fail(t.err)
}

// measure estimates what a group's entries point to, from a sample of them and the
// one edited last, which is likely to be any that is far larger than the rest. It
// is next due after a share of as many edits as there are entries, so the group
// cannot grow far unseen.
func (t *Table[K, V]) measure(g *group[K, V]) {
	var last int64
	if int(g.last) < len(g.Entries) {
		last = int64(t.entry.Heap(&g.Entries[g.last]))
	}
	g.heap = max(SampleHeap(g.Entries, t.entry), last)
	g.edits = int32(len(g.Entries)/2) + int32(min(last>>12, 256))
	t.resized(g)
}

// purge takes the entries without a value out of a group's index.
func (t *Table[K, V]) purge(i int) {
	g := &t.groups[i]
	if !g.rewrite {
		t.err = cmp.Or(t.err, t.logDirty(i, isDead))
	}
	kept := g.Entries[:0]
	dirty := make([]uint64, len(g.dirty))
	for n := range g.Entries {
		if e := &g.Entries[n]; e.Hash&(isDead|isPaged) != isDead {
			dirty[len(kept)>>6] |= g.dirty[n>>6] >> (n & 63) & 1 << (len(kept) & 63)
			kept = append(kept, *e)
		}
	}
	g.Entries, g.dirty, g.dead = kept, dirty, 0
	g.resize(max(leastSlots, 1<<bits.Len(uint(4*len(kept)))))
	t.resized(g)
}

// ErrForeignKey is the failure of a task that meets another task's key.
var ErrForeignKey = errors.New("a key function gave two answers for one record, or the key is lost in encoding")
