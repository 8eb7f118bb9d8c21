package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/segment"
)

// A sender whose append went unanswered cannot know whether it was stored, and tries
// again. So a journal's segment has a second block, with the digests of its keyed
// appends, and each attempt hands on those that it knows in a file beside its fence.
const (
	// KeySize is that of a digest.
	KeySize = 16
	// KeysSuffix turns the name of a fence into that of such a file.
	KeysSuffix = ".keys"
	// recalledSegments bounds what a restore reads.
	recalledSegments = 64
)

// RecallKeys returns the digests that a journal's attempts have handed on, and then those
// in the last of its segments: the ones read before a Ref, and the rest. Some may repeat.
func RecallKeys(ctx context.Context, store blob.Store, step string, at Ref, read, rest []JournalSegment) ([]byte, error) {
	keys, err := handedOn(ctx, store, step)
	if err != nil {
		return nil, err
	}
	// The position's attempt has handed on the keys of all that counts from before it.
	segments := append(slices.DeleteFunc(slices.Clone(read), func(s JournalSegment) bool { return s.Ref.Attempt != at.Attempt }), rest...)
	for _, s := range segments[max(0, len(segments)-recalledSegments):] {
		r, err := segment.Open(ctx, store, segment.File{Name: s.Name(step), Size: s.Size})
		if err == nil && len(r.Blocks) > 1 {
			err = r.Read(ctx, r.Blocks[1:], func(_ segment.Block, digests []byte) error { keys = append(keys, digests...); return nil })
		}
		// One that is gone was swept. If it is damaged and still needed, its reader says so.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, segment.ErrDamaged) {
			return nil, err
		}
	}
	return keys, nil
}

// handedOn reads the files of keys. One that has gone was taken into a newer, so it looks again.
func handedOn(ctx context.Context, store blob.Store, step string) (keys []byte, _ error) {
	seen := map[string]bool{}
	for again := true; again; {
		names, err := store.List(ctx, path.Dir(JournalFence(step, 0)))
		if again = false; err != nil {
			return nil, err
		}
		for _, name := range names {
			if seen[name] || !strings.HasSuffix(name, KeysSuffix) {
				continue
			}
			digests, err := store.Get(ctx, name, 0, -1)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			seen[name], again = true, again || err != nil
			keys = append(keys, digests[:len(digests)-len(digests)%KeySize]...)
		}
	}
	return keys, nil
}

// withKeys returns m with the keys that its journals' unread segments may lack. Those
// segments must be listed afterwards, or a key could be carried without its records.
func (m *Manifest) withKeys(ctx context.Context, store blob.Store) (*Manifest, error) {
	out := *m
	out.Sources = maps.Clone(m.Sources)
	for step, first := range m.Journals() {
		source := m.Sources[step]
		read, _, err := ListJournal(ctx, store, step, first)
		if err != nil {
			return nil, err
		} else if source.Keys, err = RecallKeys(ctx, store, step, first, read, nil); err != nil {
			return nil, err
		}
		out.Sources[step] = source
	}
	return &out, nil
}
