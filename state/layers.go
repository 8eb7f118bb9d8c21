package state

import (
	"bytes"
	"slices"
	"sort"

	"github.com/tinylib/msgp/msgp"
)

// Layers are what a key group of a table, or a shard of an archive, has spilled, oldest first.
// In a table, a key's entry in one hides those in the layers before. One is merged with all
// that are newer once they are three times as long, so layers are few, and an entry is written
// a few times however many there are. Rewriting the pages of the changed keys would be
// simpler, but costs a whole page for each.
type layers []layer

// A layer is pages in order of rank.
type layer struct {
	pages []pageRef
	len   int
}

func (ls layers) len() (n int) {
	for _, l := range ls {
		n += l.len
	}
	return n
}

// lastFor returns the last page that a rank could be in.
func (l layer) lastFor(r uint32) int {
	return sort.Search(len(l.pages)-1, func(i int) bool { return l.pages[i+1].from > r })
}

// pagesFor returns all the pages that a rank could be in.
func (l layer) pagesFor(r uint32) []pageRef {
	last := l.lastFor(r)
	first := last
	for first > 0 && l.pages[first].from == r {
		first--
	}
	return l.pages[first : last+1]
}

// pageFor returns the one page of a table's that may have a rank, or nil if none has.
func (l layer) pageFor(r uint32) *pageRef {
	ref := &l.pages[l.lastFor(r)]
	if !ref.mayHave(r) {
		return nil
	}
	return ref
}

func (ls layers) mayHave(r uint32) bool {
	return slices.ContainsFunc(ls, func(l layer) bool { return l.pageFor(r) != nil })
}

// A pager reads and writes the layers of one table or archive.
type pager struct {
	space *Space
	// last has the page that was last read at each depth.
	last    []readPage
	cursors []cursor
	same    [][]byte // the entries of one rank that takeNewest has met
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
func (p *pager) add(ls layers, entries page, take taker) (layers, error) {
	from := len(ls)
	for i, newer := len(ls)-1, entries.len(); i >= 0; i-- {
		if 3*ls[i].len <= newer {
			from = i
		}
		newer += ls[i].len
	}
	return p.rewrite(ls, from, entries, take)
}

// rewrite makes one layer of some entries and the layers from a depth on.
func (p *pager) rewrite(ls layers, from int, entries page, take taker) (layers, error) {
	shelf, merged := &p.space.home.shelf, layer{}
	if err := p.merge(ls, from, entries, take, func(b *pageBuilder) (err error) {
		ref := newPageRef(b.page)
		merged.len += b.len()
		ref.at, err = shelf.put(b.bytes())
		merged.pages = append(merged.pages, ref)
		p.space.add(ref.bytes())
		return err
	}); err != nil {
		return ls, err
	}
	if ls = p.drop(ls, from); merged.len > 0 {
		ls = append(ls, merged)
	}
	return ls, nil
}

// drop deletes the layers from a depth on.
func (p *pager) drop(ls layers, from int) layers {
	for _, l := range ls[from:] {
		for _, ref := range l.pages {
			p.space.home.shelf.delete(ref.at)
			p.space.add(-ref.bytes())
		}
	}
	return slices.Delete(ls, from, len(ls))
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

// A taker moves a merge past one or more entries of the least rank, and keeps those that are
// still needed. It gets the newest cursor that is at that rank, and whether every layer
// is being merged. What it keeps in one call stays in one page.
type taker func(p *pager, least *cursor, all bool)

func (p *pager) keep(entry []byte, of *cursor) {
	p.out.entries = append(p.out.entries, entry...)
	p.out.end(uint32(of.head))
}

// merge calls f with pages of what take keeps, of some entries and the layers from a depth on.
func (p *pager) merge(ls layers, from int, newest page, take taker, f func(*pageBuilder) error) (err error) {
	p.cursors = append(p.cursors[:0], cursor{page: newest})
	for depth := len(ls) - 1; depth >= from; depth-- {
		p.cursors = append(p.cursors, cursor{depth: depth, rest: ls[depth].pages})
	}
	for p.out.reset(); err == nil; {
		least := &p.cursors[0]
		for i := range p.cursors {
			c := &p.cursors[i]
			if c.next < c.len() {
				c.head = uint64(c.rank(c.next))
			} else if err := p.turn(c); err != nil {
				return err
			}
			if c.head < least.head {
				least = c
			}
		}
		if p.out.len() > 0 && (least.head == spent || len(p.out.entries)+len(p.out.index) >= pageSize) {
			err = f(&p.out)
			p.out.reset()
		}
		if least.head == spent {
			break
		}
		take(p, least, from == 0)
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

// takeNewest takes all of a table's entries of one rank, and keeps each key's newest,
// unless it is dead and has nothing left to hide.
func takeNewest(p *pager, least *cursor, all bool) {
	r := least.head
	p.same = p.same[:0]
	for i := range p.cursors {
		for c := &p.cursors[i]; c.head == r && c.next < c.len() && c.rank(c.next) == uint32(r); c.next++ {
			entry := c.entry(c.next)
			if len(p.same) > 0 && hidden(entry, p.same) {
				continue
			}
			if p.same = append(p.same, entry); !all || entry[0] != markDead {
				p.keep(entry, c)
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
