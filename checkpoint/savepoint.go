package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/segment"
)

const (
	savepointManifest = "manifest"
	savepointClaim    = "resumed-by"
)

// ErrRepeats is wrapped by the refusal to start where output would repeat.
var ErrRepeats = errors.New("starting there would repeat output; pass --accept-repeats to do it anyway")

// Vacant checks that a savepoint could be written to a store.
func Vacant(ctx context.Context, to blob.Store) error {
	if _, err := to.Get(ctx, savepointManifest, 0, 1); err == nil {
		return fmt.Errorf("%s already holds a savepoint: name a new folder", blob.Show(to, ""))
	}
	const probe = "probe"
	if err := to.Put(ctx, probe, nil); err != nil {
		return fmt.Errorf("cannot write a savepoint to %s: %w", blob.Show(to, ""), err)
	}
	return to.Delete(ctx, probe)
}

// Export copies m and all that it reaches out as a savepoint. The manifest goes
// last, so a savepoint that opens is whole. It may be repeated.
func (m *Manifest) Export(ctx context.Context, from, to blob.Store) error {
	copies, copying := errgroup.WithContext(ctx)
	copies.SetLimit(4)
	for _, f := range m.Files() {
		copies.Go(func() error { return Copy(copying, from, f.Name, to, f.Name) })
	}
	if err := copies.Wait(); err != nil {
		return err
	}
	if m.Stopped {
		// No attempt follows a stop, to fence out one that was cut off and still takes input.
		for step := range m.Journals() {
			if err := from.Put(ctx, JournalFence(step, m.Ref.Attempt+1), nil); err != nil {
				return fmt.Errorf("close the journal of %q: %w", step, err)
			}
		}
	}
	saved, err := m.withKeys(ctx, from)
	if err != nil {
		return err
	} else if err := saved.CopyJournals(ctx, from, to, false); err != nil {
		return err
	}
	return saved.put(ctx, to, savepointManifest)
}

// Export copies a run's checkpoint out as a savepoint, and waits out an outage of
// its storage. Stopped says that the run will not go on from there.
func (o Origin) Export(ctx context.Context, location string, stopped bool) error {
	from, err := blob.Open(o.Location)
	if err != nil {
		return err
	}
	from = blob.Patient(from)
	m, err := o.LoadFrom(ctx, from)
	if err != nil {
		return err
	}
	to, err := blob.Open(location)
	if err != nil {
		return err
	}
	m.Stopped = stopped
	return m.Export(ctx, from, to)
}

// Copy copies a segment, unless it is damaged.
func Copy(ctx context.Context, from blob.Store, name string, to blob.Store, newName string) error {
	file, err := segment.Load(ctx, from, name, func(segment.Block, []byte) error { return nil })
	if err != nil {
		return err
	}
	return blob.Patient(to).Put(ctx, newName, file)
}

// Unrepeated checks that a run can start from a savepoint and repeat no output:
// the savepoint stopped its job, and no other run has gone on from it.
func (m *Manifest) Unrepeated(ctx context.Context, savepoint blob.Store, run string) error {
	if !m.Stopped {
		return fmt.Errorf("the job ran on after the savepoint %s: %w", blob.Show(savepoint, ""), ErrRepeats)
	}
	by, err := savepoint.Get(ctx, savepointClaim, 0, -1)
	if errors.Is(err, fs.ErrNotExist) || err == nil && string(by) == run {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("run %s has already gone on from the savepoint %s: %w", by, blob.Show(savepoint, ""), ErrRepeats)
}

// Claim notes in a savepoint that a run is about to commit output after it.
func Claim(ctx context.Context, savepoint blob.Store, run string) error {
	return savepoint.Put(ctx, savepointClaim, []byte(run))
}
