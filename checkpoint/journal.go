package checkpoint

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/segment"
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

// JournalFence names the file that tells the attempts before one to acknowledge no more.
func JournalFence(step string, attempt uint64) string {
	return fmt.Sprintf("%s-fences/%d", JournalFolder(step), attempt)
}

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

// CheckJournal names the first segment that is missing among those from a Ref on. Each
// attempt numbers its own from 1, so a gap shows; ends says where each must reach.
func CheckJournal(store blob.Store, step string, at Ref, segments []JournalSegment, ends []Ref) error {
	reached := map[uint64]uint64{at.Attempt: max(at.Epoch, 1) - 1}
	for _, s := range segments {
		if s.Ref.Epoch == reached[s.Ref.Attempt]+1 {
			reached[s.Ref.Attempt]++
		}
	}
	for _, end := range slices.Concat([]Ref{at}, ends, JournalEnds(segments)) {
		if end.Compare(at) >= 0 && reached[end.Attempt] < end.Epoch {
			lost := Ref{end.Attempt, reached[end.Attempt] + 1}.File(JournalFolder(step), "*")
			return fmt.Errorf("%w; --drop %s gives up all that the step has received", segment.Blame(store, lost, fs.ErrNotExist), step)
		}
	}
	return nil
}

// Counted leaves out the segments that were stored too late. The ends are a manifest's:
// the last is that of its own attempt, which may have stored more, and the others are
// final. Whatever lies beyond those was never acknowledged, and has been sent again.
func Counted(segments []JournalSegment, ends []Ref) []JournalSegment {
	return slices.DeleteFunc(segments, func(s JournalSegment) bool {
		within := func(end Ref) bool { return end.Attempt == s.Ref.Attempt && end.Epoch >= s.Ref.Epoch }
		return len(ends) > 0 && s.Ref.Attempt < ends[len(ends)-1].Attempt && !slices.ContainsFunc(ends, within)
	})
}

// JournalEnds returns the last of each attempt's segments.
func JournalEnds(segments []JournalSegment) (ends []Ref) {
	for i, s := range segments {
		if i+1 == len(segments) || segments[i+1].Ref.Attempt != s.Ref.Attempt {
			ends = append(ends, s.Ref)
		}
	}
	return ends
}

// reachedJournal lists what m reaches of a journal that may be growing. A listing can
// miss a new file and show a newer one, so the first only says where the second ends.
func (m *Manifest) reachedJournal(ctx context.Context, store blob.Store, step string, at Ref) ([]JournalSegment, error) {
	_, segments, err := ListJournal(ctx, store, step, at)
	if err == nil && len(segments) > 0 {
		last := segments[len(segments)-1].Ref
		_, segments, err = ListJournal(ctx, store, step, at)
		segments = slices.DeleteFunc(segments, func(s JournalSegment) bool { return s.Ref.Compare(last) > 0 })
	}
	if err != nil {
		return nil, err
	}
	segments = Counted(segments, m.Sources[step].Ends)
	return segments, CheckJournal(store, step, at, segments, m.Sources[step].Ends)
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
		segments, err := m.reachedJournal(ctx, from, step, first)
		if err != nil {
			return err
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
		if source := m.Sources[step]; renumber {
			at := &source.Splits[0].Position
			*at = Ref{Epoch: min(first.Epoch, 1)}.String() + strings.TrimPrefix(*at, first.String())
			source.Ends = []Ref{{Epoch: uint64(len(segments))}}
			m.Sources[step] = source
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
		var names []string
		for _, s := range read {
			names = append(names, s.Name(step))
		}
		if err := r.delete(ctx, names); err != nil {
			return err
		}
	}
	r.floors = floors
	return nil
}
