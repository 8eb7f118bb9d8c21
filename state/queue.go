package state

import (
	"cmp"
	"container/heap"
	"context"
	"math"
	"slices"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/radix"
	"github.com/tideway/tideway/internal/segment"
)

// Timed is a value with a time.
type Timed[V any] struct {
	At  int64
	Val V
}

// A Queue gives values back in time order, and those of one time in the order
// of their coming. Values wait unsorted until one of them is due, and are then
// sorted into a run, so a value costs the same however many are waiting. Runs
// spill whole, and come back a block at a time.
//
// In a checkpoint each run is a log, of blocks of Timed values.
type Queue[V any] struct {
	space *Space
	items Type[Timed[V]]

	fresh      []Timed[V]
	freshFrom  int64
	freshBytes int64
	runs       runHeap[V]
	lastRun    int64
	spare      *run[V]
	sorter     radix.Sorter
	block      []byte
}

type run[V any] struct {
	id int64
	// head is the time of the next value, which is items[next] or else the first
	// in blocks.
	head   int64
	items  []Timed[V]
	next   int
	blocks []runBlock
	// It takes so many bytes in memory, and its average value took each.
	bytes, each int64
	// A run is logged once and spilled once.
	logged, spilled bool
}

type runBlock struct {
	head int64
	n    int
	at   stored
}

// DescribeQueue describes the table that NewQueue makes.
func DescribeQueue[V any](name string) graph.Table {
	return describe(name, graph.Records, nil, own[Timed[V]]())
}

// NewQueue returns an empty queue. V must be a Type.
func NewQueue[V any](space *Space) *Queue[V] {
	return &Queue[V]{space: space, items: own[Timed[V]](), freshFrom: math.MaxInt64}
}

// Push adds a value.
func (q *Queue[V]) Push(at int64, v V) {
	q.fresh = append(q.fresh, Timed[V]{at, v})
	q.freshFrom = min(q.freshFrom, at)
	bytes := q.bytes(&q.fresh[len(q.fresh)-1])
	q.freshBytes += bytes
	q.space.add(bytes)
}

// bytes counts a value twice, and the sorter's part, since sorting copies.
func (q *Queue[V]) bytes(item *Timed[V]) int64 {
	const sorting = 36
	if q.items.Shape.Flat() {
		return int64(2*q.items.Shape.Size() + sorting)
	}
	return int64(2*q.items.Shape.Size() + sorting + q.items.Shape.Heap(item))
}

// Next returns the least time in the queue, or math.MaxInt64.
func (q *Queue[V]) Next() int64 {
	if len(q.runs) == 0 {
		return q.freshFrom
	}
	return min(q.freshFrom, q.runs[0].head)
}

// Pop moves values up to and including a time to dst, until it is full or they take a good
// part of the queue's memory.
func (q *Queue[V]) Pop(dst []Timed[V], until int64) ([]Timed[V], error) {
	if q.freshFrom <= until {
		q.seal()
	}
	const least = 1 << 20
	for room := max(least, q.space.share()/3); room > 0 && len(dst) < cap(dst) && len(q.runs) > 0 && q.runs[0].head <= until; {
		r := q.runs[0]
		if room -= r.each; r.next == len(r.items) {
			if err := q.refill(r); err != nil {
				return dst, q.space.fail(err)
			}
		}
		dst = append(dst, r.items[r.next])
		switch r.next++; {
		case r.next < len(r.items):
			r.head = r.items[r.next].At
		case len(r.blocks) > 0:
			r.head = r.blocks[0].head
		default:
			q.retire(heap.Pop(&q.runs).(*run[V]))
			continue
		}
		if len(q.runs) > 1 {
			heap.Fix(&q.runs, 0)
		}
	}
	return dst, nil
}

// seal sorts the fresh values into a run.
func (q *Queue[V]) seal() *run[V] {
	if len(q.fresh) == 0 {
		return nil
	}
	r := cmp.Or(q.spare, &run[V]{})
	q.spare = nil
	q.lastRun++
	*r = run[V]{id: q.lastRun, head: q.freshFrom, items: slices.Grow(r.items[:0], len(q.fresh)), bytes: q.freshBytes}
	r.each = r.bytes / int64(len(q.fresh))
	for i := range q.fresh {
		q.sorter.Add(radix.Signed(q.fresh[i].At))
	}
	for _, i := range q.sorter.Order() {
		r.items = append(r.items, q.fresh[i])
	}
	clear(q.fresh)
	q.fresh, q.freshFrom, q.freshBytes = q.fresh[:0], math.MaxInt64, 0
	heap.Push(&q.runs, r)
	return r
}

func (q *Queue[V]) retire(r *run[V]) {
	q.space.add(-r.bytes)
	q.space.drop(r.id)
	clear(r.items)
	q.spare = r
}

func (q *Queue[V]) refill(r *run[V]) (err error) {
	b := r.blocks[0]
	if q.block, err = q.space.home.shelf.get(q.block, b.at); err != nil {
		return err
	}
	q.space.home.shelf.delete(b.at)
	r.blocks, r.items, r.next = r.blocks[1:], slices.Grow(r.items[:0], b.n)[:b.n], 0
	_, err = q.items.Codec.DecodeAll(q.block, r.items)
	return err
}

// Settle spills, if the queue is over its budget. All that was in memory becomes
// one run, which is newer than every run that was spilled before.
func (q *Queue[V]) Settle() error {
	if !q.space.over() {
		return q.space.fail(q.space.home.shelf.flush())
	}
	q.seal()
	var spilled runHeap[V]
	for _, r := range q.byAge() {
		if r.spilled {
			spilled = append(spilled, r)
			continue
		}
		for _, item := range r.items[r.next:] {
			q.Push(item.At, item.Val)
		}
		q.retire(r)
	}
	q.runs, q.spare = spilled, nil
	heap.Init(&q.runs)
	r := q.seal()
	if r == nil {
		return nil
	}
	const smallBlock = 16 << 10 // Each run may have a block in memory.
	err := q.encode(r.items, smallBlock, func(head int64, n int) error {
		at, err := q.space.home.shelf.put(q.block)
		r.blocks = append(r.blocks, runBlock{head, n, at})
		return err
	})
	q.space.add(-r.bytes)
	r.items, r.bytes, r.spilled = nil, 0, true
	q.fresh, q.sorter = nil, radix.Sorter{}
	return q.space.fail(cmp.Or(err, q.space.home.shelf.flush()))
}

func (q *Queue[V]) byAge() []*run[V] {
	return slices.SortedFunc(slices.Values(q.runs), func(a, b *run[V]) int { return cmp.Compare(a.id, b.id) })
}

// encode cuts items into blocks, and calls f with each in q.block.
func (q *Queue[V]) encode(items []Timed[V], size int, f func(head int64, n int) error) (err error) {
	for len(items) > 0 {
		n := 0
		for q.block = segment.Emptied(q.block); n < len(items) && len(q.block) < size; n++ {
			if q.block, err = q.items.Codec.Append(q.block, &items[n]); err != nil {
				return err
			}
		}
		if err := f(items[0].At, n); err != nil {
			return err
		}
		items = items[n:]
	}
	return nil
}

// Checkpoint logs the runs that are new, oldest first. A run stays in the log
// until it is used up, so Restore must be told which values are gone.
func (q *Queue[V]) Checkpoint() error {
	// Spilling replaces runs, and drops their logs, so it must not come after.
	if err := q.Settle(); err != nil {
		return err
	}
	q.seal()
	for _, r := range q.byAge() {
		if r.logged {
			continue
		}
		r.logged = true
		err := q.encode(r.items[r.next:], blockSize, func(int64, int) error { q.space.append(r.id, q.block); return nil })
		for _, b := range r.blocks {
			if err == nil {
				q.block, err = q.space.home.shelf.get(q.block, b.at)
				q.space.append(r.id, q.block)
			}
		}
		if err != nil {
			return q.space.fail(err)
		}
	}
	return nil
}

// Restore loads the values that keep accepts, of all that could be this task's.
func (q *Queue[V]) Restore(ctx context.Context, keep func(*Timed[V]) bool) error {
	return restoreEach(ctx, q.space, q.items, q.space.sharesKeys, func(item *Timed[V]) error {
		if !keep(item) {
			return nil
		}
		q.Push(item.At, item.Val)
		return q.Settle()
	})
}

type runHeap[V any] []*run[V]

func (h runHeap[V]) Len() int      { return len(h) }
func (h runHeap[V]) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h runHeap[V]) Less(i, j int) bool {
	return h[i].head < h[j].head || h[i].head == h[j].head && h[i].id < h[j].id
}
func (h *runHeap[V]) Push(r any) { *h = append(*h, r.(*run[V])) }
func (h *runHeap[V]) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return r
}
