package state

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/radix"
	"github.com/tideway/tideway/internal/segment"
)

// Panes holds partial aggregates by key for slices of time. A pane's value is
// the merge of all that it was given, in any order. So it spills without
// reading, and its log is just the blocks that it was given.
type Panes[K comparable, A Columnar] struct {
	space   *Space
	kind    *partialsKind[K]
	make    func() A
	columns []graph.Column

	byStart map[int64]*Pane[K, A]
	// ordered has the panes by start, but for those in added.
	ordered, added []*Pane[K, A]
	spare          []*Partials[K, A]
	spareBytes     int64
	block          []byte
	sorter         radix.Sorter
}

// A Pane is the partial aggregates of one slice of time.
type Pane[K comparable, A Columnar] struct {
	Start int64

	memory *Partials[K, A] // nil if all is spilled
	bytes  int64
	pieces []piece
	// spilled counts the keys in pieces, and compacted those at the last merging.
	spilled, compacted int
	// sample has one in sampleEvery of those keys' hashes, once each.
	sample map[uint64]struct{}

	// unlogged has the blocks given since the last checkpoint, unless the log is
	// to be written afresh.
	unlogged      [][]byte
	unloggedBytes int64
	logged        int
	rewrite       bool
}

// NewPanes returns no panes. The columns describe those of an A.
func NewPanes[K comparable, A Columnar](space *Space, keys Keys[K], columns []graph.Column, newAccs func() A) *Panes[K, A] {
	return &Panes[K, A]{
		space: space, make: newAccs, columns: columns, byStart: map[int64]*Pane[K, A]{},
		kind: &partialsKind[K]{keys: keys, entry: codec.ShapeOf[Entry[K, struct{}]]()},
	}
}

// Borrow returns empty partials, to be given back with Return.
func (ps *Panes[K, A]) Borrow() *Partials[K, A] {
	if n := len(ps.spare) - 1; n >= 0 {
		p := ps.spare[n]
		ps.spare[n], ps.spare, ps.spareBytes = nil, ps.spare[:n], ps.spareBytes-p.bytes()
		return p
	}
	p := &Partials[K, A]{Accs: ps.make(), partialsKind: ps.kind}
	p.columns = p.Accs.Columns()
	for _, c := range p.columns {
		merge, _ := c.Merger(nil) // Only another schema can fail.
		p.mergers = append(p.mergers, merge)
	}
	return p
}

// Return keeps partials for reuse, unless they are large for the budget, or far
// larger than what they were last needed for.
func (ps *Panes[K, A]) Return(p *Partials[K, A]) {
	const most, mostBytes = 1024, 64 << 20
	if len(ps.spare) < most && ps.spareBytes+p.bytes() < min(ps.space.share()/4, mostBytes) && cap(p.Entries) <= 8*len(p.Entries)+64 {
		p.Reset()
		ps.spare, ps.spareBytes = append(ps.spare, p), ps.spareBytes+p.bytes()
	}
}

// Absorb merges a block into the pane that starts at a time. It returns the
// block's keys and their hashes, which last until the next call.
func (ps *Panes[K, A]) Absorb(start int64, block []byte) ([]K, []uint64, error) {
	p := ps.pane(start)
	if err := cmp.Or(ps.makeRoom(p, block), p.memory.absorb(block, p.memory.mergers, nil)); err != nil {
		return nil, nil, ps.space.fail(err)
	}
	p.logged += len(ps.kind.batch)
	if p.rewrite = p.rewrite || p.logged > 2*p.keys(); p.rewrite {
		p.unlogged, p.unloggedBytes = nil, 0
	} else {
		p.unlogged = append(p.unlogged, slices.Clone(block))
		p.unloggedBytes += int64(len(block))
	}
	ps.measure(p)
	return ps.kind.batch, ps.kind.hashes, nil
}

func (p *Pane[K, A]) keys() int {
	if p.memory == nil {
		return p.spilled
	}
	return p.spilled + len(p.memory.Entries)
}

// pane returns a pane that is ready to be added to.
func (ps *Panes[K, A]) pane(start int64) *Pane[K, A] {
	p := ps.byStart[start]
	if p == nil {
		p = &Pane[K, A]{Start: start, rewrite: true}
		ps.byStart[start] = p
		ps.added = append(ps.added, p)
	}
	if p.memory == nil {
		p.memory = ps.Borrow()
	}
	return p
}

func (ps *Panes[K, A]) measure(p *Pane[K, A]) {
	const overhead = 512
	bytes := p.unloggedBytes
	if p.memory != nil {
		bytes += overhead + p.memory.bytes()
	}
	ps.space.add(bytes - p.bytes)
	p.bytes = bytes
}

// All returns the panes in order. The slice lasts until a pane is added.
func (ps *Panes[K, A]) All() []*Pane[K, A] {
	if len(ps.added) == 0 {
		return ps.ordered
	}
	// New panes are nearly always the latest, so only the tail is sorted again.
	byStart := func(a, b *Pane[K, A]) int { return cmp.Compare(a.Start, b.Start) }
	from, _ := slices.BinarySearchFunc(ps.ordered, slices.MinFunc(ps.added, byStart), byStart)
	ps.ordered = append(ps.ordered, ps.added...)
	slices.SortFunc(ps.ordered[from:], byStart)
	clear(ps.added)
	ps.added = ps.added[:0]
	return ps.ordered
}

// Between returns, as All does, the panes that start from one time up to another.
func (ps *Panes[K, A]) Between(from, to int64) []*Pane[K, A] {
	all := ps.All()
	at := func(t int64) int {
		i, _ := slices.BinarySearchFunc(all, t, func(p *Pane[K, A], t int64) int { return cmp.Compare(p.Start, t) })
		return i
	}
	return all[at(from):at(to)]
}

// DropFirst removes the earliest pane.
func (ps *Panes[K, A]) DropFirst() {
	p := ps.All()[0]
	ps.ordered[0], ps.ordered = nil, ps.ordered[1:]
	delete(ps.byStart, p.Start)
	ps.space.drop(p.Start)
	ps.space.add(-p.bytes)
	ps.discard(p.pieces)
	if p.memory != nil {
		ps.Return(p.memory)
	}
}

// Checkpoint logs what changed since the last one.
func (ps *Panes[K, A]) Checkpoint() error {
	for _, p := range ps.All() {
		if !p.rewrite && !ps.space.stale(p.Start) {
			ps.logGiven(p)
		} else if err := ps.logAll(p); err != nil {
			return ps.space.fail(err)
		}
	}
	return ps.Settle()
}

func (ps *Panes[K, A]) logGiven(p *Pane[K, A]) {
	if len(p.unlogged) == 0 {
		return
	}
	for _, block := range p.unlogged {
		ps.space.append(p.Start, block)
	}
	p.unlogged, p.unloggedBytes = nil, 0
	ps.measure(p)
}

func (ps *Panes[K, A]) logAll(p *Pane[K, A]) (err error) {
	ps.space.drop(p.Start)
	p.unlogged, p.unloggedBytes, p.logged, p.rewrite = nil, 0, p.keys(), false
	ps.measure(p)
	for _, piece := range p.pieces {
		if ps.block, err = ps.space.home.shelf.get(ps.block, piece.at); err != nil {
			return err
		}
		ps.space.append(p.Start, ps.block)
	}
	if p.memory == nil {
		return nil
	}
	slots := make([]int32, len(p.memory.Entries))
	for i := range slots {
		slots[i] = int32(i)
	}
	return ps.encode(p.memory, slots, func([]int32) error { ps.space.append(p.Start, ps.block); return nil })
}

// encode cuts slots into blocks, and calls f with each in ps.block.
func (ps *Panes[K, A]) encode(p *Partials[K, A], slots []int32, f func(slots []int32) error) (err error) {
	for n := 64; len(slots) > 0; {
		n = min(n, len(slots))
		if ps.block, err = p.Append(segment.Emptied(ps.block), slots[:n]); err == nil {
			err = f(slots[:n])
		}
		if err != nil {
			return err
		}
		slots, n = slots[n:], max(1, n*blockSize/4/len(ps.block))
	}
	return nil
}

// Restore loads this task's keys from the origin. Columns match by name: one
// that is gone is skipped, and a new one starts empty.
func (ps *Panes[K, A]) Restore(ctx context.Context) error {
	stored := ps.space.stored()
	if stored == nil {
		return nil
	}
	owned := func(_ K, hash uint64) bool { return ps.space.Owns(hash) }
	err := ps.space.replay(ctx, ps.space.sharesKeys, func(start int64, block []byte) (err error) {
		p := ps.pane(start)
		mergers := make([]Merger, len(stored.Columns))
		for i, was := range stored.Columns {
			if now := slices.IndexFunc(ps.columns, func(c graph.Column) bool { return c.Name == was.Name }); now >= 0 {
				if mergers[i], err = p.memory.columns[now].Merger(was.Schema); err != nil {
					return err
				}
			}
		}
		if err := cmp.Or(ps.makeRoom(p, block), p.memory.absorb(block, mergers, owned)); err != nil {
			return err
		}
		ps.measure(p)
		return ps.Settle()
	})
	// A pane may have held only other tasks' keys.
	maps.DeleteFunc(ps.byStart, func(_ int64, p *Pane[K, A]) bool { return p.keys() == 0 })
	ps.ordered = slices.DeleteFunc(ps.All(), func(p *Pane[K, A]) bool {
		if p.keys() == 0 {
			ps.space.add(-p.bytes)
		}
		return p.keys() == 0
	})
	return err
}
