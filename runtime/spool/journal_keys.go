package spool

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/segment"
)

// A sender whose append went unanswered cannot know whether it was stored, and tries
// again. So a segment has a second block, with the digests of its keyed appends. A
// new attempt reads those of the last segments, and hands them on beside its fence.
const (
	digestsTag = 0
	keysSuffix = ".keys"
	// rememberedAppends bounds the digests, and recalledSegments what a restore reads.
	rememberedAppends = 1 << 17
	recalledSegments  = 64
)

type digest [16]byte

// digestOf covers the records too, so that a key that is used again loses nothing.
func digestOf(key string, records [][]byte) digest {
	sum := xxh3.HashString128(key)
	all := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, sum.Hi), sum.Lo)
	for _, record := range records {
		all = binary.LittleEndian.AppendUint64(all, xxh3.Hash(record))
	}
	return xxh3.Hash128(all).Bytes()
}

// recent is the newest digests, oldest first.
type recent struct {
	has   map[digest]bool
	order []byte
}

func (r *recent) add(digests []byte) {
	const size = len(digest{})
	for ; len(digests) >= size; digests = digests[size:] {
		d := digest(digests)
		if r.has[d] {
			continue
		}
		if r.has[d], r.order = true, append(r.order, d[:]...); len(r.has) > rememberedAppends {
			delete(r.has, digest(r.order))
			r.order = r.order[size:]
		}
	}
}

// inherit reads the digests that earlier attempts left, and stores them for later ones.
// A stale attempt must not: it may have listed segments that do not count.
func (j *Journal) inherit(ctx context.Context, segments []checkpoint.JournalSegment) error {
	store := blob.Patient(j.store)
	older, err := j.outranks(ctx)
	if err != nil {
		return err
	}
	for _, name := range older {
		digests, err := store.Get(ctx, name, 0, -1)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		j.recent.add(digests)
	}
	for _, s := range segments[max(0, len(segments)-recalledSegments):] {
		r, err := segment.Open(ctx, store, segment.File{Name: s.Name(j.step), Size: s.Size})
		if err == nil && len(r.Blocks) > 1 {
			err = r.Read(ctx, r.Blocks[1:], func(_ segment.Block, digests []byte) error { j.recent.add(digests); return nil })
		}
		// One that is gone was swept. If it is damaged and still needed, its reader says so.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, segment.ErrDamaged) {
			return err
		}
	}
	return store.Put(ctx, j.fence()+keysSuffix, j.recent.order)
}
