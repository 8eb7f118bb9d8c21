package state

import (
	"cmp"
	"math"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/radix"
)

// An Archive keeps records by key and time, until the watermark is some way past them.
// Records never change, so adding one reads nothing, and neither does spilling. A key's
// recent records are in memory, and its older ones may be in Badger.
//
// A record's rank is its key's plus the number of its pane of time. So a search visits
// only the panes that it asks for, in whatever order the records came, and those of one
// key are neighbours, in memory and in pages.
//
// An archive spills only when told to, since its user must know where it has looked.
type Archive[K comparable, V any] struct {
	space  *Space
	keys   Keys[K]
	values Type[V]
	terms  Terms

	rack rack[K, V]
	// Unswept has given the records before swept. Those in memory point to heap bytes.
	swept       uint32
	heap, bytes int64
	// Records before from have expired. None in memory is before oldest, none at all is
	// after newest, and none in Badger after spilledTo.
	from, oldest, newest, spilledTo int64
	// shards is nil unless some records are in Badger, and sample has the times of a few.
	shards []layers
	sample []int64
	log    archiveLog

	pager           pager
	read            Record[K, V]
	block, keyBytes []byte
	evicted         pageBuilder
	byShard         [][]uint32
	sorter          radix.Sorter
	warmth          uint32 // keeps loads from being optimised away
}

// A Record is what an archive keeps.
type Record[K comparable, V any] struct {
	Val       V
	Key       K
	At, Stamp int64
}

// Terms say how long an archive keeps records, and the range of time that a search asks
// for. Both are zero if it keeps them for ever, and searches all.
type Terms struct{ Keep, Range int64 }

// KeptFrom returns the time of the oldest record that a watermark has not made expire.
func (t Terms) KeptFrom(watermark int64) int64 {
	if t.Keep == 0 {
		return math.MinInt64
	}
	return max(watermark, math.MinInt64+t.Keep-1) - t.Keep + 1
}

// pane counts from the least time, so that division rounds down.
func (t Terms) pane(at int64) uint64 {
	if t.Range == 0 {
		return 0
	}
	return radix.Signed(at) / uint64(t.Range)
}

// keyRank is the top of a hash, so that hashes in order visit an archive's pages in order.
func (a *Archive[K, V]) keyRank(hash uint64) uint32 {
	return uint32(keygroup.Spread(hash, a.space.home.Parallelism) >> 32)
}

// DescribeArchive describes the table that NewArchive makes.
func DescribeArchive[K comparable, V any](name string, keys Keys[K], terms Terms) graph.Table {
	t := describe(name, graph.Archive, keys.Codec.Schema(), own[V]())
	t.Keep = terms.Keep
	return t
}

// NewArchive returns an empty archive. V must be a Type.
func NewArchive[K comparable, V any](space *Space, keys Keys[K], terms Terms) *Archive[K, V] {
	a := &Archive[K, V]{
		space: space, keys: keys, values: own[V](), terms: terms, log: archiveLog{space: space},
		from: math.MinInt64, oldest: math.MaxInt64, newest: math.MinInt64,
	}
	a.pager = pager{space: space, keptFrom: &a.from}
	return a
}

// Advance lets records expire. They leave memory as others come, or at Tidy.
func (a *Archive[K, V]) Advance(watermark int64) { a.from = max(a.from, a.terms.KeptFrom(watermark)) }

// Add keeps a copy of a record.
func (a *Archive[K, V]) Add(r *Record[K, V], hash uint64) {
	if a.rack.full() {
		a.sift()
	}
	a.rack.add(r, a.keyRank(hash)+uint32(a.terms.pane(r.At)))
	a.oldest, a.newest = min(a.oldest, r.At), max(a.newest, r.At)
	a.heap += a.heapOf(r)
}

func (a *Archive[K, V]) heapOf(r *Record[K, V]) int64 {
	return int64(a.values.Shape.Heap(&r.Val) + a.keys.Shape.Heap(&r.Key))
}

// sift drops from memory what has expired, and leaves room for half as many records again.
func (a *Archive[K, V]) sift() {
	if a.oldest < a.from {
		a.rack.sift(a.from, func(r *Record[K, V]) { a.heap = max(0, a.heap-a.heapOf(r)) }, &a.swept, &a.log.from, &a.log.to)
		a.oldest = a.from
	}
	a.rack.relink(max(64, a.rack.len+a.rack.len/2))
}

// resident returns the memory that a spill would free.
func (a *Archive[K, V]) resident() int64 {
	const header = 28 // with what sorting takes
	return a.heap + int64(a.rack.len)*int64(a.values.Shape.Size()+a.keys.Shape.Size()+header)
}

func (a *Archive[K, V]) account() {
	bytes := a.resident() + int64(8*len(a.rack.heads))
	a.space.add(bytes - a.bytes)
	a.bytes = bytes
}

// Recent calls f with a key's records in memory from one time to another, both
// included. A record lasts for the call.
func (a *Archive[K, V]) Recent(key K, hash uint64, from, to int64, f func(*Record[K, V]) error) error {
	for pane, last := a.terms.pane(from), a.terms.pane(to); pane <= last; pane++ {
		want := a.keyRank(hash) + uint32(pane)
		for n := a.rack.newest(want); n > 0; {
			r := a.rack.at(n - 1)
			if n = r.earlier; r.rank == want && from <= r.Record.At && r.Record.At <= to && r.Record.Key == key {
				if err := f(&r.Record); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Warm is as for a Table, for searches that start some way from some times.
func (a *Archive[K, V]) Warm(hashes []uint64, times []int64, offset int64) {
	const fitsCache = 4 << 10
	if a.rack.len < fitsCache {
		return
	}
	var (
		ranks   [WarmStep]uint32
		records [2*WarmStep + 1]uint32
		n, sum  uint32
	)
	for i, hash := range hashes {
		ranks[i] = a.keyRank(hash) + uint32(a.terms.pane(times[i]+offset))
	}
	for _, r := range ranks[:len(hashes)] {
		sum += a.rack.bucket(r).newest
	}
	for _, r := range ranks[:len(hashes)] {
		records[n] = a.rack.newest(r)
		if n += min(records[n], 1); a.terms.Range > 0 {
			records[n] = a.rack.newest(r + 1)
			n += min(records[n], 1)
		}
	}
	for _, number := range records[:n] {
		sum += a.rack.at(number - 1).rank
	}
	a.warmth = sum
}

// Tidy frees what has expired, if that looks like much.
func (a *Archive[K, V]) Tidy() error {
	if a.newest < a.from {
		a.forget()
		a.rack.heads = nil
	} else if a.rack.len > 0 && a.rack.at(a.rack.len/4).Record.At < a.from {
		a.sift()
	}
	err := a.tidyLayers()
	a.account()
	return a.space.fail(cmp.Or(err, a.space.home.shelf.flush()))
}

// forget empties the memory.
func (a *Archive[K, V]) forget() {
	a.rack.cut(0)
	clear(a.rack.heads)
	a.swept, a.log.from, a.log.to, a.heap, a.oldest = 0, 0, 0, 0, math.MaxInt64
}
