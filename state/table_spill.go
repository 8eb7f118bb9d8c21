package state

import "cmp"

// load brings a key in from its group's layers and returns its number, or -1.
func (t *Table[K, V]) load(g *group[K, V], key K, hash uint64) int32 {
	if len(g.layers) == 0 || !g.layers.mayHave(rank(hash)) {
		return -1
	}
	t.keyBytes, _ = t.keys.Codec.Append(t.keyBytes[:0], &key) // No key can fail to encode.
	value, err := t.pager.find(g.layers, rank(hash), t.keyBytes)
	if value == nil {
		t.err = cmp.Or(t.err, err)
		return -1
	}
	n := t.add(g, key, hash&^flags|isSaved|isPaged)
	_, err = t.values.Codec.Decode(value, &g.Entries[n].Val)
	t.err = cmp.Or(t.err, err)
	if !t.flat {
		g.heap += int64(t.entry.Heap(&g.Entries[n]))
		t.resized(g)
	}
	return n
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

// evict adds a group's changed entries to its layers, and empties its index.
func (t *Table[K, V]) evict(i int) (err error) {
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
	defer t.evicted.reset()
	for _, at := range t.sorter.Order() {
		e := &g.Entries[t.changed[at]]
		if t.evicted.entries, err = t.appendEntry(t.evicted.entries, e); err != nil {
			return err
		}
		t.evicted.end(rank(e.Hash))
	}
	if g.layers, err = t.pager.add(g.layers, t.evicted.page); err != nil {
		return err
	}
	g.evicted = len(g.Entries)
	g.Index, g.dirty, g.dead, g.heap, g.edits = Index[K, V]{}, nil, 0, 0, 0
	t.resized(g)
	t.paged = true
	return nil
}
