package state

import (
	"bytes"
	"slices"
	"sort"

	"github.com/tinylib/msgp/msgp"
)

// Layers are what a key group has spilled, oldest first. A key's entry in one hides
// those in the layers before. Each is over twice as long as the next, so they are few,
// and an entry is written a few times however large the group grows. Rewriting the
// pages of the changed keys would be simpler, but costs a whole page for each.
type layers []layer

// A layer is pages in order of rank, with no key twice.
type layer struct {
	pages []pageRef
	len   int
}

// pageFor returns the page that may have a rank, or nil if none has.
func (l layer) pageFor(r uint32) *pageRef {
	ref := &l.pages[sort.Search(len(l.pages)-1, func(i int) bool { return l.pages[i+1].from > r })]
	if !ref.mayHave(r) {
		return nil
	}
	return ref
}

func (ls layers) mayHave(r uint32) bool {
	return slices.ContainsFunc(ls, func(l layer) bool { return l.pageFor(r) != nil })
}

// A pager reads and writes the layers of one table.
type pager struct {
	space *Space
	// last has the page that was last read at each depth.
	last    []readPage
	cursors []cursor
	same    [][]byte // the entries of one rank that take has met
	out     pageBuilder
}

type readPage struct {
	page
	at stored
}

// read returns a page that lasts until the next read at its depth.
func (p *pager) read(depth int, ref *pageRef) (page, error) {
	for len(p.last) <= depth {
		p.last = append(p.last, readPage{})
	}
	last := &p.last[depth]
	if last.at != ref.at {
		last.at = stored{}
		data, err := p.space.home.shelf.get(last.entries, ref.at)
		if err != nil {
			return page{}, err
		}
		*last = readPage{parsePage(data), ref.at}
	}
	return last.page, nil
}

// find returns the value of an encoded key, or nil. It lasts until the next call.
func (p *pager) find(ls layers, r uint32, key []byte) ([]byte, error) {
	for depth, l := range slices.Backward(ls) {
		ref := l.pageFor(r)
		if ref == nil {
			continue
		}
		page, err := p.read(depth, ref)
		if err != nil {
			return nil, err
		}
		if entry := page.search(r, key); entry != nil && entry[0] == markDead {
			break
		} else if entry != nil {
			return entry[1+len(key):], nil
		}
	}
	return nil, nil
}

// add puts entries on top of some layers. The shelf must be flushed before they are read.
func (p *pager) add(ls layers, entries page) (layers, error) {
	from := len(ls)
	for n := entries.len(); from > 0 && ls[from-1].len <= 2*n; n += ls[from].len {
		from--
	}
	shelf, merged := &p.space.home.shelf, layer{}
	if err := p.merge(ls, from, entries, func(b *pageBuilder) (err error) {
		ref := newPageRef(b.page)
		merged.len += b.len()
		ref.at, err = shelf.put(b.bytes())
		merged.pages = append(merged.pages, ref)
		p.space.add(ref.bytes())
		return err
	}); err != nil {
		return ls, err
	}
	for _, l := range ls[from:] {
		for _, ref := range l.pages {
			shelf.delete(ref.at)
			p.space.add(-ref.bytes())
		}
	}
	if ls = slices.Delete(ls, from, len(ls)); merged.len > 0 {
		ls = append(ls, merged)
	}
	return ls, nil
}

// A cursor goes through a layer.
type cursor struct {
	page
	next, depth int
	rest        []pageRef
	// head is the rank of entry next, or else spent.
	head uint64
}

const spent = 1 << 32

// merge calls f with pages of each key's newest entry, among some entries and the
// layers from a depth on. If that is all of them, it leaves out the dead.
func (p *pager) merge(ls layers, from int, newest page, f func(*pageBuilder) error) (err error) {
	p.cursors = append(p.cursors[:0], cursor{page: newest})
	for depth := len(ls) - 1; depth >= from; depth-- {
		p.cursors = append(p.cursors, cursor{depth: depth, rest: ls[depth].pages})
	}
	for p.out.reset(); err == nil; {
		least := uint64(spent)
		for i := range p.cursors {
			c := &p.cursors[i]
			if c.next < c.len() {
				c.head = uint64(c.rank(c.next))
			} else if err := p.turn(c); err != nil {
				return err
			}
			least = min(least, c.head)
		}
		if p.out.len() > 0 && (least == spent || len(p.out.entries)+len(p.out.index) >= pageSize) {
			err = f(&p.out)
			p.out.reset()
		}
		if least == spent {
			break
		}
		p.take(least, from > 0)
	}
	return err
}

// turn moves a cursor to its layer's next page, or marks it spent.
func (p *pager) turn(c *cursor) (err error) {
	if c.head = spent; len(c.rest) > 0 {
		c.page, err = p.read(c.depth, &c.rest[0])
		c.next, c.head, c.rest = 0, uint64(c.rest[0].from), c.rest[1:]
	}
	return err
}

// take moves the entries of a rank, which never span pages, to p.out.
func (p *pager) take(r uint64, keepDead bool) {
	p.same = p.same[:0]
	for i := range p.cursors {
		for c := &p.cursors[i]; c.head == r && c.next < c.len() && c.rank(c.next) == uint32(r); c.next++ {
			entry := c.entry(c.next)
			if len(p.same) > 0 && hidden(entry, p.same) {
				continue
			}
			if p.same = append(p.same, entry); keepDead || entry[0] != markDead {
				p.out.entries = append(p.out.entries, entry...)
				p.out.end(uint32(r))
			}
		}
	}
}

// hidden reports whether one of some newer entries has an entry's key.
func hidden(entry []byte, newer [][]byte) bool {
	value, _ := msgp.Skip(entry[1:]) // The table encoded it.
	key := entry[1 : len(entry)-len(value)]
	return slices.ContainsFunc(newer, func(other []byte) bool { return bytes.HasPrefix(other[1:], key) })
}
