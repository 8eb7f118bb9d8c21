package state

import (
	"context"
	"errors"
	"math/bits"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/segment"
)

// A table has a log for each key group. Its blocks are runs of entries, in
// MessagePack, and a later entry replaces an earlier one:
//
//	true KEY VALUE      the key has this value
//	false KEY           the key has none
const (
	markDead = 0xc2
	markLive = 0xc3
)

// maxValue is the most that one key's value may take when stored. Pages and blocks
// have 32 bits for a length.
const maxValue = 1 << 30

var (
	errEntry = errors.New("malformed entry")
	errLarge = errors.New("a key holds more than the limit of 1 GiB: keep its data in a List or a Dict, or spread it over more keys")
)

func (t *Table[K, V]) appendEntry(dst []byte, e *Entry[K, V]) ([]byte, error) {
	if e.Hash&isDead != 0 {
		return t.keys.Codec.Append(append(dst, markDead), &e.Key)
	}
	dst, err := t.keys.Codec.Append(append(dst, markLive), &e.Key)
	if err != nil {
		return dst, err
	}
	start := len(dst)
	if dst, err = t.values.Codec.Append(dst, &e.Val); len(dst)-start > maxValue {
		return dst[:start], errLarge
	}
	return dst, err
}

// Checkpoint logs what changed since the last one.
func (t *Table[K, V]) Checkpoint() error {
	if err := t.Settle(); err != nil {
		return err
	}
	for i := range t.groups {
		var err error
		if g := &t.groups[i]; g.outgrown() || t.space.stale(int64(t.first+i)) {
			err = t.logAll(i)
		} else {
			err = t.logDirty(i, 0)
		}
		if err != nil {
			return t.space.fail(err)
		}
	}
	return nil
}

// outgrown reports whether logging the group's changes would make its log more
// than twice its live entries, which bounds what a restore reads.
func (g *group[K, V]) outgrown() bool {
	changed := 0
	for _, word := range g.dirty {
		changed += bits.OnesCount64(word)
	}
	g.rewrite = g.rewrite || g.logged+changed > 2*g.live
	return g.rewrite
}

// logDirty logs a group's changed entries that have all of some flags.
func (t *Table[K, V]) logDirty(i int, having uint64) error {
	g := &t.groups[i]
	for w, word := range g.dirty {
		for ; word != 0; word &= word - 1 {
			bit := bits.TrailingZeros64(word)
			e := &g.Entries[w<<6+bit]
			if e.Hash&having != having {
				continue
			}
			g.dirty[w] &^= 1 << bit
			if err := t.log(i, e); err != nil {
				return err
			}
		}
	}
	t.endBlock(i)
	return nil
}

// logAll starts a group's log afresh: its layers, then what memory has on top of them.
func (t *Table[K, V]) logAll(i int) error {
	g := &t.groups[i]
	t.space.drop(int64(t.first + i))
	g.logged, g.rewrite = 0, false
	if err := t.pager.merge(g.layers, 0, page{}, func(b *pageBuilder) error {
		t.space.append(int64(t.first+i), b.entries)
		g.logged += b.len()
		return nil
	}); err != nil {
		return err
	}
	for n := range g.Entries {
		e := &g.Entries[n]
		if e.Hash &^= isSaved; e.Hash&isPaged != 0 {
			e.Hash |= isSaved
		}
		if err := t.log(i, e); err != nil {
			return err
		}
	}
	clear(g.dirty)
	t.endBlock(i)
	// Entries that stand twice must not make the fresh log look outgrown.
	g.logged = min(g.logged, g.live)
	return nil
}

func (t *Table[K, V]) log(i int, e *Entry[K, V]) (err error) {
	switch e.Hash & (isDead | isSaved) {
	case isDead:
		return nil
	case isDead | isSaved:
		e.Hash &^= isSaved
	default:
		e.Hash |= isSaved
	}
	t.groups[i].logged++
	if t.block, err = t.appendEntry(t.block, e); len(t.block) >= blockSize {
		t.endBlock(i)
	}
	return err
}

func (t *Table[K, V]) endBlock(i int) {
	t.space.append(int64(t.first+i), t.block)
	t.block = segment.Emptied(t.block)
}

// Restore loads this task's keys from the origin. If loaded is not nil, it is
// called with each value as it is read, even one that a later entry replaces.
func (t *Table[K, V]) Restore(ctx context.Context, loaded func(K, *V) error) error {
	values, err := reader(t.space, t.values.Codec)
	if values == nil {
		return err
	}
	owned := func(_ *checkpoint.TaskState, group int64) bool { return t.space.home.groups.Has(int(group)) }
	var key K
	return t.space.replay(ctx, owned, func(_ int64, block []byte) (err error) {
		for len(block) > 0 && err == nil {
			block, err = t.restoreEntry(block, &key, values, loaded)
		}
		if err != nil {
			return err
		}
		return t.Settle()
	})
}

func (t *Table[K, V]) restoreEntry(block []byte, key *K, values *codec.Codec[V], loaded func(K, *V) error) ([]byte, error) {
	rest, err := t.keys.Codec.Decode(block[1:], key)
	if err != nil {
		return nil, err
	}
	hash := t.keys.Hash(*key)
	switch {
	case !t.space.Owns(hash):
		return nil, ErrForeignKey
	case block[0] == markDead:
		t.Delete(*key, hash)
		return rest, nil
	case block[0] != markLive:
		return nil, errEntry
	}
	v, _ := t.Edit(*key, hash)
	if rest, err = values.Decode(rest, v); err == nil && loaded != nil {
		err = loaded(*key, v)
	}
	return rest, err
}
