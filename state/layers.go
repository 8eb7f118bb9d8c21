package state

import (
	"slices"
	"sort"
)

// Layers are what a key group of a table, or a shard of an archive, has spilled, oldest first.
// In a table, a key's entry in one hides those in the layers before. One is merged with all
// that are newer once they are three times as long, so layers are few, and an entry is written
// a few times however many there are. Rewriting the pages of the changed keys would be
// simpler, but costs a whole page for each. A table merges as soon as they are half as long,
// since each layer may have a copy of one large value, and a page of each is kept in memory.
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
	last []readPage
	// keptFrom is nil for a table. For an archive, merging drops the records before that time.
	keptFrom *int64
	cursors  []cursor
	heads    []uint64
	same     [][]byte // the entries of one rank that a table's merge has met
	out      pageBuilder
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
	for i, newer := len(ls)-1, entries.len(); i >= 0; i-- {
		if p.keptFrom == nil && ls[i].len <= 2*newer || 3*ls[i].len <= newer {
			from = i
		}
		newer += ls[i].len
	}
	return p.rewrite(ls, from, entries)
}

// rewrite makes one layer of some entries and the layers from a depth on.
func (p *pager) rewrite(ls layers, from int, entries page) (layers, error) {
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
