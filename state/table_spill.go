package state

import "cmp"

// load brings a key in from its page and returns its number, or -1.
func (t *Table[K, V]) load(g *group[K, V], key K, hash uint64) int32 {
	if len(g.pages) == 0 {
		return -1
	}
	ref := &g.pages[pageOf(g.pages, rank(hash))]
	if !ref.mayHave(rank(hash)) {
		return -1
	}
	t.wanted = key
	value, err := t.lookUp(*ref, &t.wanted, hash)
	if value == nil {
		t.err = cmp.Or(t.err, err)
		return -1
	}
	n := t.add(g, key, hash&^flags|isSaved|isPaged)
	_, err = t.values.Decode(value, &g.Entries[n].Val)
	t.err = cmp.Or(t.err, err)
	if !t.flat {
		g.heap += int64(t.entry.Heap(&g.Entries[n]))
		t.resized(g)
	}
	return n
}

// lookUp returns the bytes that begin with a key's value, or nil.
func (t *Table[K, V]) lookUp(ref pageRef, key *K, hash uint64) ([]byte, error) {
	p, err := t.read(ref)
	if err != nil {
		return nil, err
	}
	if t.keyBytes, err = t.keys.Append(t.keyBytes[:0], key); err != nil {
		return nil, err
	}
	if i, found := p.search(rank(hash), t.keyBytes); found {
		return p.entries[p.start(i)+1+len(t.keyBytes):], nil
	}
	return nil, nil
}

// read returns a page that lasts until the next read.
func (t *Table[K, V]) read(ref pageRef) (page, error) {
	if ref.at != t.pageAt {
		t.pageAt = stored{}
		data, err := t.space.home.shelf.get(t.page.entries, ref.at)
		if err != nil {
			return page{}, err
		}
		t.page, t.pageAt = parsePage(data), ref.at
	}
	return t.page, nil
}

// spill evicts groups in turn, until the table is well within its budget.
func (t *Table[K, V]) spill() error {
	target := t.space.used - t.space.used/16
	for range t.groups {
		if t.space.used <= target && !t.space.over() {
			break
		}
		if err := t.evict(t.hand); err != nil {
			return err
		}
		t.hand = (t.hand + 1) % len(t.groups)
	}
	return t.space.home.shelf.flush()
}

// evict merges a group's entries into its pages, and empties its index.
func (t *Table[K, V]) evict(i int) error {
	g := &t.groups[i]
	if len(g.Entries) == 0 {
		return nil
	}
	if !g.outgrown() {
		if err := t.logDirty(i, 0); err != nil {
			return err
		}
	}
	t.changed = t.changed[:0]
	for n := range g.Entries {
		if hash := g.Entries[n].Hash; hash&isChanged != 0 && hash&(isDead|isPaged) != isDead {
			t.changed = append(t.changed, int32(n))
			t.sorter.Add(uint64(rank(hash)))
		}
	}
	order := t.sorter.Order()
	for k, at := range order {
		order[k] = t.changed[at]
	}
	if err := t.repage(g, order); err != nil {
		return err
	}
	g.Index, g.dirty, g.dead, g.heap, g.edits = Index[K, V]{}, nil, 0, 0, 0
	t.resized(g)
	t.paged = true
	return nil
}

// repage rewrites the pages that some entries, in order of rank, belong in.
func (t *Table[K, V]) repage(g *group[K, V], changed []int32) error {
	old := g.pages
	g.pages = make([]pageRef, 0, len(old)+1)
	if len(old) == 0 {
		return t.merge(g, page{}, changed)
	}
	for p, ref := range old {
		n := 0
		for n < len(changed) && (p+1 == len(old) || rank(g.Entries[changed[n]].Hash) < old[p+1].from) {
			n++
		}
		if n == 0 {
			g.pages = append(g.pages, ref)
			continue
		}
		before, err := t.read(ref)
		if err == nil {
			err = t.merge(g, before, changed[:n])
		}
		if err != nil {
			return err
		}
		t.space.home.shelf.delete(ref.at)
		t.space.add(-ref.bytes())
		changed = changed[n:]
	}
	return nil
}

// merge applies entries to a page, and adds the pages that result to the group.
func (t *Table[K, V]) merge(g *group[K, V], before page, changed []int32) (err error) {
	all, next := &t.merged, 0
	all.reset()
	for _, n := range changed {
		e := &g.Entries[n]
		r := rank(e.Hash)
		from := next
		for next < before.len() && before.rank(next) < r {
			next++
		}
		all.copy(before, from, next)
		// Of the entries of this rank, keep those that memory does not replace.
		for ; next < before.len() && before.rank(next) == r; next++ {
			if replaced, err := t.replaced(g, e, before, next); err != nil {
				return err
			} else if !replaced {
				all.copy(before, next, next+1)
			}
		}
		if e.Hash&isDead == 0 {
			if all.entries, err = t.appendEntry(all.entries, e); err != nil {
				return err
			}
			all.end(r)
		}
	}
	all.copy(before, next, before.len())
	for i := 0; i < all.len() && err == nil; {
		j := all.cut(i)
		t.piece.reset()
		t.piece.copy(all.page, i, j)
		ref := newPageRef(t.piece.page)
		ref.at, err = t.space.home.shelf.put(t.piece.bytes())
		t.space.add(ref.bytes())
		g.pages = append(g.pages, ref)
		i = j
	}
	return err
}

// replaced reports whether memory has a newer entry than entry i of a page.
// That is nearly always e, which has the same rank.
func (t *Table[K, V]) replaced(g *group[K, V], e *Entry[K, V], p page, i int) (bool, error) {
	if _, err := t.keys.Decode(p.entries[p.start(i)+1:], &t.wanted); err != nil || t.wanted == e.Key {
		return true, err
	}
	n := g.Find(t.wanted, t.keys.Hash(t.wanted))
	return n >= 0 && g.Entries[n].Hash&isChanged != 0, nil
}
