package spool

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
)

const (
	// digestsTag marks the block of a segment that has the digests of its keyed appends.
	digestsTag = 0
	// rememberedAppends bounds the digests.
	rememberedAppends = 1 << 17
)

type digest [checkpoint.KeySize]byte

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

// inherit takes the digests that a savepoint carried and that earlier attempts left, and stores
// them for later ones. A stale attempt must not: it may have listed segments that do not count.
func (j *Journal) inherit(ctx context.Context, carried []byte, at checkpoint.Ref, read []checkpoint.JournalSegment) error {
	if _, err := j.outranks(ctx); err != nil {
		return err
	}
	left, err := checkpoint.RecallKeys(ctx, blob.Patient(j.store), j.step, at, read, j.segments)
	if err != nil {
		return err
	}
	j.recent.add(carried)
	j.recent.add(left)
	return j.putKeys(ctx, j.recent.order)
}

// HandOn stores the keys that the journal knows, for a savepoint or the next attempt to find
// although their segments are gone. It first waits until all their records are durable.
func (j *Journal) HandOn(ctx context.Context) error {
	j.mu.Lock()
	keys, last := slices.Clone(j.recent.order), j.taken+min(j.inGroup, 1)
	err := j.await(ctx, func() bool { return j.stored >= last })
	if j.mu.Unlock(); err != nil || last == 0 || len(keys) == 0 {
		return err
	}
	return j.putKeys(ctx, keys)
}

func (j *Journal) putKeys(ctx context.Context, keys []byte) error {
	return blob.Patient(j.store).Put(ctx, j.fence()+checkpoint.KeysSuffix, keys)
}
