package checkpoint

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/tideway/tideway/internal/blob"
)

// A journal grows between checkpoints, so no manifest can list its segments. A
// manifest reaches them all from its position on. That position starts with the
// Ref of a segment, whose Epoch is the segment's number in its attempt.

// A JournalSegment is a file of a source's journal.
type JournalSegment struct {
	Ref  Ref
	Size int64
}

// JournalFolder is where a source's journal is kept.
func JournalFolder(step string) string { return fmt.Sprintf("journal/%016x", xxh3.HashString(step)) }

// Name returns the file's name in the run's storage.
func (s JournalSegment) Name(step string) string {
	return s.Ref.File(JournalFolder(step), fmt.Sprint(s.Size))
}

// ListJournal returns a journal's segments in order: those before a Ref, and the rest.
func ListJournal(ctx context.Context, store blob.Store, step string, at Ref) (before, rest []JournalSegment, err error) {
	var all []JournalSegment
	names, err := store.List(ctx, JournalFolder(step))
	for _, name := range names {
		var s JournalSegment
		if _, err := fmt.Sscanf(path.Base(name), "%d-%d-%d", &s.Ref.Attempt, &s.Ref.Epoch, &s.Size); err == nil {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b JournalSegment) int { return a.Ref.Compare(b.Ref) })
	n, _ := slices.BinarySearchFunc(all, at, func(s JournalSegment, at Ref) int { return s.Ref.Compare(at) })
	return all[:n:n], all[n:], err
}

// Journals returns, by step, the first segment of each journal that m reaches.
func (m *Manifest) Journals() map[string]Ref {
	first := map[string]Ref{}
	for step, s := range m.Sources {
		if s.Journal && len(s.Splits) > 0 {
			first[step], _ = ParseRef(s.Splits[0].Position) // The zero Ref reaches everything.
		}
	}
	return first
}

// CopyJournals copies what m reaches of its journals. For another run, whose own
// attempts count from 1, it renumbers them as attempt 0 and changes m's positions
// to match. It may be repeated, given m as it was.
func (m *Manifest) CopyJournals(ctx context.Context, from, to blob.Store, renumber bool) error {
	for step, first := range m.Journals() {
		_, segments, err := ListJournal(ctx, from, step, first)
		if err != nil {
			return err
		} else if first.Epoch > 0 && (len(segments) == 0 || segments[0].Ref != first) {
			return fmt.Errorf("the journal of %q has lost its segment %v from %s", step, first, blob.Show(from, JournalFolder(step)))
		}
		copies, copying := errgroup.WithContext(ctx)
		copies.SetLimit(16)
		for i, old := range segments {
			now := old
			if renumber {
				now.Ref = Ref{Epoch: uint64(i + 1)}
			}
			copies.Go(func() error { return Copy(copying, from, old.Name(step), to, now.Name(step)) })
		}
		if err := copies.Wait(); err != nil {
			return err
		}
		if at := &m.Sources[step].Splits[0].Position; renumber {
			*at = Ref{Epoch: min(first.Epoch, 1)}.String() + strings.TrimPrefix(*at, first.String())
		}
	}
	return nil
}

// sweepJournals deletes what lies before every kept checkpoint's position.
func (r *Retention) sweepJournals(ctx context.Context) error {
	floors := map[string]Ref{}
	for _, reached := range r.reaches {
		for step, first := range reached.journals {
			if floor, ok := floors[step]; !ok || first.Compare(floor) < 0 {
				floors[step] = first
			}
		}
	}
	for step, floor := range floors {
		if floor == r.floors[step] {
			continue
		}
		read, _, err := ListJournal(ctx, r.store, step, floor)
		if err != nil {
			return err
		}
		deletes, deleting := errgroup.WithContext(ctx)
		deletes.SetLimit(4)
		for _, s := range read {
			deletes.Go(func() error { return r.store.Delete(deleting, s.Name(step)) })
		}
		if err := deletes.Wait(); err != nil {
			return err
		}
	}
	r.floors = floors
	return nil
}
