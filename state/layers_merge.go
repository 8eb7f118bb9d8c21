package state

import (
	"bytes"
	"math"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/tideway/tideway/internal/segment"
)

// A cursor goes through a layer.
type cursor struct {
	page
	next, depth int
	rest        []pageRef
}

// A cursor's head is the rank of its next entry above its own number, or else spent. So
// the least head is the newest entry of the least rank.
const spent = math.MaxUint64

// merge calls f with pages of the entries that are still needed, of some new ones and
// those in the layers from a depth on. A table's entries of one rank stay in one page.
func (p *pager) merge(ls layers, from int, newest page, f func(*pageBuilder) error) (err error) {
	defer p.release()
	p.cursors = append(p.cursors[:0], cursor{page: newest})
	for depth := len(ls) - 1; depth >= from; depth-- {
		p.cursors = append(p.cursors, cursor{depth: depth, rest: ls[depth].pages})
	}
	p.heads = slices.Grow(p.heads[:0], len(p.cursors))[:len(p.cursors)]
	for i := 0; i < len(p.cursors) && err == nil; i++ {
		err = p.turn(i)
	}
	for last := uint64(spent); err == nil; {
		least := slices.Min(p.heads)
		if least>>32 != last>>32 || last == spent {
			p.same = p.same[:0]
		}
		if full := len(p.out.entries)+len(p.out.index) >= pageSize && len(p.same) == 0; p.out.len() > 0 && (full || least == spent) {
			err = f(&p.out)
			p.out.reset()
		}
		if last = least; least == spent || err != nil {
			break
		}
		i := int(uint32(least))
		c := &p.cursors[i]
		if entry := c.entry(c.next); p.needed(entry, from == 0) {
			p.out.entries = append(p.out.entries, entry...)
			p.out.end(uint32(least >> 32))
		}
		if c.next++; c.next < c.len() {
			p.heads[i] = uint64(c.rank(c.next))<<32 | uint64(i)
		} else {
			err = p.turn(i)
		}
	}
	return err
}

// release lets go of the pages that a merge has met.
func (p *pager) release() {
	clear(p.cursors)
	clear(p.same[:cap(p.same)])
	p.out.reset()
	for i := range p.last {
		p.last[i] = readPage{entries: segment.Emptied(p.last[i].entries)}
	}
}

// turn sets a cursor's head, at its layer's next page if it is through with this one.
func (p *pager) turn(i int) (err error) {
	c := &p.cursors[i]
	if c.next == c.len() && len(c.rest) > 0 {
		for n, entry := range p.same {
			p.same[n] = bytes.Clone(entry) // The read may overwrite it.
		}
		c.page, err = p.read(c.depth, &c.rest[0])
		c.next, c.rest = 0, c.rest[1:]
	}
	if p.heads[i] = spent; c.next < c.len() {
		p.heads[i] = uint64(c.rank(c.next))<<32 | uint64(i)
	}
	return err
}

// needed keeps an archive's records until they expire. Of a table it keeps each key's
// newest entry, unless that is dead and all that it could hide is being merged.
func (p *pager) needed(entry []byte, all bool) bool {
	if p.keptFrom != nil {
		return *p.keptFrom == math.MinInt64 || timeOf(entry) >= *p.keptFrom
	} else if len(p.same) > 0 && hidden(entry, p.same) {
		return false
	}
	p.same = append(p.same, entry)
	return !all || entry[0] != markDead
}

// hidden reports whether one of some newer entries has an entry's key.
func hidden(entry []byte, newer [][]byte) bool {
	value, _ := msgp.Skip(entry[1:]) // The table encoded it.
	key := entry[1 : len(entry)-len(value)]
	return slices.ContainsFunc(newer, func(other []byte) bool { return bytes.HasPrefix(other[1:], key) })
}
