package file

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/stream/driver"
)

const (
	// tailPoll is how often a reader that has caught up looks for more.
	tailPoll = 50 * time.Millisecond
	// copyPatience is how long a rotator may take from copying a log to emptying it.
	copyPatience = time.Minute
)

// Tail reads local log files from their start, and for ever as they grow. A
// record is read once it is whole.
//
// Each log is one split, through rotation by renaming or by copying and
// truncating, even while the job is down. Its older generations must stay
// beside it until they are read, under names such as app.log.1, app.log.2.gz,
// app.log-20260102 or app-2026-01-02.log.
func (in Input[T]) Tail() Input[T] {
	in.watch, in.logs = nil, new(logs)
	return in
}

// logs lists the logs that a path names.
type logs struct {
	found atomic.Bool // from then on, a missing file is a rotation and not a typo
}

func (l *logs) splits(ctx context.Context, tree blob.Tree, where string) ([]driver.Split, error) {
	files, err := find(ctx, tree, where)
	if err != nil && (!errors.Is(err, fs.ErrNotExist) || !l.found.Load()) {
		return nil, err
	}
	l.found.Store(true)
	slices.SortStableFunc(files, func(a, b blob.Info) int { return a.Modified.Compare(b.Modified) })
	var splits []driver.Split
	seen := map[string]bool{}
	for _, f := range files {
		dir, name := path.Split(f.Path)
		if name, _ = logName(name); !seen[dir+name] {
			seen[dir+name] = true
			splits = append(splits, driver.Split{ID: dir + name, Start: place{since: f.Modified.UnixNano()}.String()})
		}
	}
	return splits, nil
}

// A place is a position in a log: an offset in the oldest generation that has
// the fingerprint and was last written no earlier than since.
type place struct {
	at    int64
	head  fingerprint
	since int64
}

const placeForm = "%d in %x/%d since %d"

func (p place) String() string { return fmt.Sprintf(placeForm, p.at, p.head.sum, p.head.n, p.since) }

// fresh allows for compressors that keep only whole seconds of a file's time.
func (p place) fresh(g fs.FileInfo) bool {
	return g.ModTime().UnixNano() >= p.since || g.ModTime().Equal(time.Unix(0, p.since).Truncate(time.Second))
}

// A tailReader reads the generations of a log in turn.
type tailReader[T any] struct {
	log      string
	layout   framing.Layout[T]
	place    place
	current  *generation // nil until place is found
	feed     *feed
	scanner  *framing.Scanner[T]
	next     *generation // once set, current gets no more
	caughtUp bool
}

func openTail[T any](layout framing.Layout[T], log, pos string) (driver.Reader[T], error) {
	r := &tailReader[T]{log: log, layout: layout}
	if _, err := fmt.Sscanf(pos, placeForm, &r.place.at, &r.place.head.sum, &r.place.head.n, &r.place.since); err != nil {
		return nil, foreignPosition(log, pos)
	}
	return r, nil
}

func (r *tailReader[T]) Read(ctx context.Context, b *driver.Batch[T]) (string, error) {
	for room := b.Room(); ; {
		err := r.step(b)
		added := b.Room() < room
		switch {
		case errors.Is(err, errRotating):
			if err := r.Close(); err != nil { // and find the place again
				return "", err
			}
		case errors.Is(err, framing.ErrWait):
			if added || !r.caughtUp {
				b.CaughtUp()
				r.caughtUp = true
				return r.place.String(), nil
			}
		case err != nil:
			return "", fatalIfLasting(fmt.Errorf("%s: %w", r.log, err))
		}
		if added {
			r.caughtUp = false
			return r.place.String(), nil
		}
		if err != nil {
			pause.For(ctx, tailPoll)
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
	}
}

// step reads some records, or moves on towards them.
func (r *tailReader[T]) step(b *driver.Batch[T]) error {
	if r.current == nil {
		return r.locate()
	}
	err := r.scanner.Read(b)
	r.place.at, r.place.head = r.scanner.Offset(), fingerprintOf(r.current.head)
	switch {
	// A copy is short of the lines that came between copying and truncating.
	case errors.Is(err, io.EOF), errors.Is(err, framing.ErrShort):
		if r.next == nil { // the scanner gave up on a file that may still grow
			return driver.Fatal(fmt.Errorf("there is no header in the first %d MiB", framing.MaxRecord>>20))
		}
		done := r.current
		r.begin(r.next, 0)
		return done.file.Close()
	case !errors.Is(err, framing.ErrWait):
		return err
	}
	if r.next, err = r.successor(); err != nil {
		return err
	}
	// The writer has moved on, so the next end of this file is its last.
	r.feed.last = true
	return nil
}

func (r *tailReader[T]) begin(g *generation, at int64) {
	r.current, r.next = g, nil
	r.place = place{at, fingerprintOf(g.head), g.info.ModTime().UnixNano()}
	r.feed = &feed{generation: g, in: content(g.info.Name(), g.file)}
	r.scanner = framing.NewScanner(r.layout, r.feed.seekable(), framing.Range{At: at})
}

// locate opens the generation that place is in.
func (r *tailReader[T]) locate() error {
	all, err := generations(r.log)
	if err != nil {
		return err
	}
	_, g, err := r.search(all)
	switch {
	case err != nil:
		return err
	case !unchanged(r.log, all):
		r.next = g // for Close
		return errRotating
	case g != nil:
		r.begin(g, r.place.at)
		return nil
	case r.place.head.n == 0:
		return framing.ErrWait
	case r.place.since != 0: // a clock may have been set back
		r.place.since = 0
		return nil
	}
	return driver.Fatal(fmt.Errorf("the file that was read up to byte %d is gone or was emptied, so records may be lost; "+
		"put it back beside the log, as %s.1, or give the step a new name to start again", r.place.at, path.Base(r.log)))
}

// search opens the generation that holds the place.
func (r *tailReader[T]) search(all []fs.FileInfo) (int, *generation, error) {
	return r.first(all, slices.IndexFunc(all, r.place.fresh), func(g *generation) bool {
		return r.place.fresh(g.info) && r.place.head.matches(g.head)
	})
}

// first opens the first generation from an index on that is wanted, or returns nil.
func (r *tailReader[T]) first(all []fs.FileInfo, at int, want func(*generation) bool) (int, *generation, error) {
	for ; 0 <= at && at < len(all); at++ {
		g, err := openGeneration(r.log, all[at])
		if err != nil || want(g) {
			return at, g, err
		}
		if err := g.file.Close(); err != nil {
			return 0, nil, err
		}
	}
	return 0, nil, nil
}

// successor opens the generation after the current one, or returns ErrWait.
func (r *tailReader[T]) successor() (*generation, error) {
	if live, err := os.Stat(r.log); err == nil && os.SameFile(live, r.current.info) {
		return nil, framing.ErrWait
	}
	all, err := generations(r.log)
	if err != nil {
		return nil, err
	}
	at, err := r.indexAfter(all)
	if err != nil {
		return nil, err
	}
	at, next, err := r.first(all, at, func(g *generation) bool { return len(g.head) > 0 })
	if next == nil {
		return nil, cmp.Or(err, framing.ErrWait)
	}
	// The current file may be a copy of the next, which is about to be emptied.
	copied := bytes.HasPrefix(next.head, r.current.head) && time.Since(r.current.info.ModTime()) < copyPatience && at == len(all)-1
	if copied || !unchanged(r.log, all) {
		return nil, errors.Join(framing.ErrWait, next.file.Close())
	}
	return next, nil
}

// indexAfter finds the current generation, which may since have been
// compressed or removed, and returns the index after it, or -1.
func (r *tailReader[T]) indexAfter(all []fs.FileInfo) (int, error) {
	if at := slices.IndexFunc(all, sameFile(r.current.info)); at >= 0 {
		return at + 1, nil
	}
	at, g, err := r.search(all)
	if err != nil {
		return 0, err
	} else if g != nil {
		return at + 1, g.file.Close()
	}
	last, err := r.current.file.Stat()
	if err != nil {
		return 0, err
	}
	return slices.IndexFunc(all, func(g fs.FileInfo) bool {
		return g.Name() == path.Base(r.log) || g.ModTime().After(last.ModTime())
	}), nil
}

// unchanged reports whether a listing was not torn by a rotation.
func unchanged(log string, listed []fs.FileInfo) bool {
	again, err := generations(log)
	return err == nil && slices.EqualFunc(listed, again, func(a, b fs.FileInfo) bool { return a.Name() == b.Name() && os.SameFile(a, b) })
}

func (r *tailReader[T]) Close() (err error) {
	for _, g := range []*generation{r.current, r.next} {
		if g != nil {
			err = errors.Join(err, g.file.Close())
		}
	}
	r.current, r.next = nil, nil
	return err
}
