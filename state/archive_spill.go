package state

import (
	"bytes"
	"cmp"
	"slices"
)

// An archive's ranks are cut into shards, each with its own layers, so that a sort or a
// merge takes a small piece at a time.
const shardCount, shardShift = 256, 24

// Over reports whether the archive is past its budget, and a spill would help.
func (a *Archive[K, V]) Over() bool {
	a.account()
	return a.crowded(0)
}

// Crowded reports whether it would be, with half as many records again.
func (a *Archive[K, V]) Crowded() bool { return a.crowded(a.resident() / 2) }

func (a *Archive[K, V]) crowded(more int64) bool {
	const most = 1 << 30 // Records are numbered in 32 bits.
	// While one task spills, back-pressure soon stops the others, so they had better spill too.
	along := a.space.budget.spilling.Load() > 0 && a.space.used > a.space.share()/2
	return (along || a.space.overWith(more)) && a.resident()+more > a.space.share()/4 || a.rack.len > most
}

// PagedFrom reports whether a record at or after a time may be in Badger.
func (a *Archive[K, V]) PagedFrom(at int64) bool { return a.shards != nil && a.spilledTo >= at }

// Spill moves every record to Badger.
func (a *Archive[K, V]) Spill() error {
	if a.rack.len == 0 {
		return nil
	} else if a.shards == nil {
		a.shards = make([]layers, shardCount)
	}
	a.space.budget.spilling.Add(1)
	defer a.space.budget.spilling.Add(-1)
	err := cmp.Or(a.logNew(true), a.inOrder(0, 0, a.evict), a.space.home.shelf.flush())
	for n := uint32(0); n < a.rack.len && a.terms.Keep > 0; n += volumeLen {
		a.sample = append(a.sample, a.rack.at(n).Record.At)
	}
	a.spilledTo = a.newest
	a.forget()
	a.account()
	return a.space.fail(err)
}

func (a *Archive[K, V]) evict(shard int, numbers []uint32, order []int32) (err error) {
	const most = 16 << 20 // One key may have all the records.
	a.touch(numbers)
	for len(order) > 0 && err == nil {
		for ; len(order) > 0 && len(a.evicted.entries) < most && err == nil; order = order[1:] {
			r := a.rack.at(numbers[order[0]])
			a.evicted.entries, err = a.appendRecord(a.evicted.entries, &r.Record)
			a.evicted.end(r.rank)
		}
		if err == nil {
			a.shards[shard], err = a.pager.add(a.shards[shard], a.evicted.page)
		}
		if a.evicted.reset(); err == nil && len(order) > 0 {
			err = a.space.home.shelf.flush()
		}
	}
	return err
}

// tidyLayers drops them if all their records have expired, and writes them again if most have.
func (a *Archive[K, V]) tidyLayers() (err error) {
	if a.spilledTo < a.from {
		for _, ls := range a.shards {
			a.pager.drop(ls, 0)
		}
		a.shards, a.sample = nil, nil
	}
	live := slices.DeleteFunc(slices.Clone(a.sample), func(at int64) bool { return at < a.from })
	if 3*len(live) >= len(a.sample) {
		return nil
	}
	a.sample = live
	for i := 0; i < len(a.shards) && err == nil; i++ {
		a.shards[i], err = a.pager.rewrite(a.shards[i], 0, page{})
	}
	return err
}

// touch brings what some records point to into the processor's cache, as Warm does.
func (a *Archive[K, V]) touch(numbers []uint32) {
	var values [WarmStep]*V
	for some := range slices.Chunk(numbers, WarmStep) {
		for i, n := range some {
			values[i] = &a.rack.at(n).Record.Val
		}
		a.warmth += uint32(a.values.Shape.Touch(values[:len(some)]))
	}
}

// inOrder sorts the records from a number on by the ranks that they would have some
// time later, and calls f with each shard's numbers and their order.
func (a *Archive[K, V]) inOrder(from uint32, offset int64, f func(shard int, numbers []uint32, order []int32) error) error {
	rankOf := func(n uint32) uint32 {
		r := a.rack.at(n)
		if offset == 0 {
			return r.rank
		}
		return r.rank + uint32(a.terms.pane(r.Record.At+offset)-a.terms.pane(r.Record.At))
	}
	if a.byShard == nil {
		a.byShard = make([][]uint32, shardCount)
	}
	for n := from; n < a.rack.len; n++ {
		shard := &a.byShard[rankOf(n)>>shardShift]
		*shard = append(*shard, n)
	}
	for shard, numbers := range a.byShard {
		for _, n := range numbers {
			a.sorter.Add(uint64(rankOf(n)))
		}
		a.byShard[shard] = numbers[:0]
		if err := f(shard, numbers, a.sorter.Order()); err != nil {
			return err
		}
	}
	return nil
}

// Unswept calls f with the records in memory that were added since it was last called, and
// their keys' hashes. They come in the best order for searching another archive, of the
// same Range, from an offset past their times.
func (a *Archive[K, V]) Unswept(offset int64, f func(r *Record[K, V], hash uint64) error) error {
	from := a.swept
	a.swept = a.rack.len
	return a.inOrder(from, offset, func(_ int, numbers []uint32, order []int32) error {
		for _, i := range order {
			r := a.rack.at(numbers[i])
			if err := f(&r.Record, a.keys.Hash(r.Record.Key)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Spilled is Recent for the records in Badger.
func (a *Archive[K, V]) Spilled(key K, hash uint64, from, to int64, f func(*Record[K, V]) error) error {
	if !a.PagedFrom(from) {
		return nil
	}
	for pane, last := a.terms.pane(from), a.terms.pane(to); pane <= last; pane++ {
		r := a.keyRank(hash) + uint32(pane)
		for depth, l := range a.shards[r>>shardShift] {
			pages := l.pagesFor(r)
			for i := range pages {
				if !pages[i].mayHave(r) {
					continue
				}
				page, err := a.pager.read(depth, &pages[i])
				if err != nil {
					return a.space.fail(err)
				} else if err := a.search(page, r, key, from, to, f); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (a *Archive[K, V]) search(p page, r uint32, key K, from, to int64, f func(*Record[K, V]) error) error {
	a.keyBytes, _ = a.keys.Codec.Append(a.keyBytes[:0], &key) // No key can fail to encode.
	for i := p.seek(r); i < p.len() && p.rank(i) == r; i++ {
		at, stamp, rest, _ := cutTimes(p.entry(i)) // The archive wrote it.
		value, same := bytes.CutPrefix(rest, a.keyBytes)
		if !same || at < from || at > to {
			continue
		}
		if _, err := a.values.Codec.Decode(value, &a.read.Val); err != nil {
			return a.space.fail(err)
		}
		a.read.Key, a.read.At, a.read.Stamp = key, at, stamp
		if err := f(&a.read); err != nil {
			return err
		}
	}
	return nil
}
