package state

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/tideway/tideway/internal/keygroup"
)

// A piece is a spilled block of a pane. Each spill is cut in order of hash, so
// that a window too large for memory can be merged a range of hashes at a time.
type piece struct {
	Hashes
	at stored
	// memory is what its keys took before they were spilled.
	memory int64
}

// Hashes is a range of the top 24 bits of hashes, both ends included.
type Hashes struct{ lo, hi uint32 }

const rangeShift = 40

var allHashes = Hashes{0, math.MaxUint32}

func (r Hashes) has(hash uint64) bool {
	return r.lo <= uint32(hash>>rangeShift) && uint32(hash>>rangeShift) <= r.hi
}

// Settle spills, if the panes are over their budget: the largest first, as they
// free the most for each write.
func (ps *Panes[K, A]) Settle() error {
	if ps.space.over() {
		target := min(ps.space.used, ps.space.share()) / 2
		largest := slices.SortedFunc(slices.Values(ps.All()), func(a, b *Pane[K, A]) int { return cmp.Compare(b.bytes, a.bytes) })
		for _, p := range largest {
			if ps.space.used <= target || p.bytes == 0 {
				break
			}
			if err := ps.spill(p); err != nil {
				return ps.space.fail(err)
			}
			p.memory = nil
			ps.measure(p)
		}
	}
	return ps.space.fail(ps.space.home.shelf.flush())
}

// makeRoom spills a large pane that a block would make double past the budget. The
// pane then fills the same memory again, which costs less than growing it anew.
func (ps *Panes[K, A]) makeRoom(p *Pane[K, A], block []byte) error {
	count, _ := binary.Uvarint(block)
	const sorting = 40 // What a spill takes for each key.
	room := cap(p.memory.Entries)
	if count <= uint64(room-len(p.memory.Entries)) || p.bytes < ps.space.share()/8 || !ps.space.overWith(p.bytes+int64(2*room*sorting)) {
		return nil
	}
	err := ps.spill(p)
	p.memory.Reset()
	return cmp.Or(err, ps.space.home.shelf.flush())
}

// spill writes out a pane's memory, which the caller then empties.
func (ps *Panes[K, A]) spill(p *Pane[K, A]) error {
	ps.logGiven(p)
	if err := ps.write(p, p.memory); err != nil {
		return err
	}
	// Merging pays if the same keys spill again and again. Else it only keeps down the
	// number of pieces that overlap a pass.
	const few, repeats, growth = 1 << 16, 4, 64
	if p.compacted == 0 {
		p.compacted = max(p.spilled, few)
	} else if p.spilled > min(repeats*max(len(p.sample)*sampleEvery, few), growth*p.compacted) {
		return ps.compact(p)
	}
	return nil
}

// One in sampleEvery of a pane's spilled hashes is kept, to estimate how many distinct keys it has.
const sampleEvery = 1024

// write adds partials to a pane's pieces.
func (ps *Panes[K, A]) write(p *Pane[K, A], from *Partials[K, A]) error {
	if p.sample == nil {
		p.sample = map[uint64]struct{}{}
	}
	for i := range from.Entries {
		hash := from.Entries[i].Hash
		if ps.sorter.Add(hash >> rangeShift); hash>>8%sampleEvery == 0 {
			p.sample[hash] = struct{}{}
		}
	}
	p.spilled += len(from.Entries)
	each := from.bytes()/int64(max(1, len(from.Entries))) + 1
	return ps.encode(from, ps.sorter.Order(), func(slots []int32) error {
		at, err := ps.space.home.shelf.put(ps.block)
		first, last := from.Entries[slots[0]].Hash, from.Entries[slots[len(slots)-1]].Hash
		p.pieces = append(p.pieces, piece{Hashes{uint32(first >> rangeShift), uint32(last >> rangeShift)}, at, each * int64(len(slots))})
		return err
	})
}

// compact merges a pane's pieces, so that each key is in one.
func (ps *Panes[K, A]) compact(p *Pane[K, A]) error {
	if err := ps.space.home.shelf.flush(); err != nil {
		return err
	}
	old := []*Pane[K, A]{{pieces: p.pieces}}
	p.pieces, p.spilled = nil, 0
	for r := range ps.Passes(old) {
		if err := ps.View(old, r, nil, func(merged *Partials[K, A]) error { return ps.write(p, merged) }); err != nil {
			return err
		}
	}
	ps.discard(old[0].pieces)
	p.compacted = max(p.spilled, p.compacted)
	return nil
}

func (ps *Panes[K, A]) discard(pieces []piece) {
	for _, piece := range pieces {
		ps.space.home.shelf.delete(piece.at)
	}
}

// Passes divides the hashes so that each range of some panes fits in memory.
func (ps *Panes[K, A]) Passes(panes []*Pane[K, A]) iter.Seq[Hashes] {
	var bytes int64
	for _, p := range panes {
		for _, piece := range p.pieces {
			bytes += piece.memory
		}
	}
	return func(yield func(Hashes) bool) {
		const least = 256 << 10
		n := bytes/max(least, ps.space.share()/4) + 1
		if n == 1 {
			yield(allHashes)
			return
		}
		const perGroup = 1 << (64 - rangeShift) / keygroup.Count
		lo, hi := int64(ps.space.home.groups.Lo*perGroup), int64(ps.space.home.groups.Hi*perGroup)
		n = min(n, hi-lo)
		for i := range n {
			if !yield(Hashes{uint32(lo + (hi-lo)*i/n), uint32(lo + (hi-lo)*(i+1)/n - 1)}) {
				return
			}
		}
	}
}

// View calls f with the merge of some panes over a range of hashes, and only
// for some keys if those are not nil. f must not change or keep it.
func (ps *Panes[K, A]) View(panes []*Pane[K, A], r Hashes, only *Index[K, struct{}], f func(*Partials[K, A]) error) error {
	if len(panes) == 1 && len(panes[0].pieces) == 0 && r == allHashes && only == nil {
		return f(panes[0].memory)
	}
	var keep Filter[K]
	if r != allHashes || only != nil {
		keep = func(key K, hash uint64) bool { return r.has(hash) && (only == nil || only.Find(key, hash) >= 0) }
	}
	merged := ps.Borrow()
	defer ps.Return(merged)
	for _, p := range panes {
		if p.memory != nil && only != nil && r == allHashes {
			merged.mergeKeys(p.memory, only)
		} else if p.memory != nil {
			merged.merge(p.memory, keep)
		}
		for _, piece := range p.pieces {
			if piece.hi < r.lo || piece.lo > r.hi {
				continue
			}
			filter := keep
			if only == nil && r.lo <= piece.lo && piece.hi <= r.hi {
				filter = nil
			}
			var err error
			if ps.block, err = ps.space.home.shelf.get(ps.block, piece.at); err == nil {
				err = merged.absorb(ps.block, merged.mergers, filter)
			}
			if err != nil {
				return ps.space.fail(err)
			}
		}
	}
	return f(merged)
}
