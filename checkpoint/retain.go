package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tideway/tideway/internal/blob"
)

// Keep is how many of a run's committed checkpoints stay restorable.
const Keep = 3

// After returns the checkpoints to keep once r has committed, oldest first.
func (r Ref) After(kept []Ref) []Ref { return append(slices.Clone(kept[max(0, len(kept)+1-Keep):]), r) }

// Retention deletes the files of a run that no kept checkpoint reaches.
type Retention struct {
	store   blob.Store
	reaches map[Ref]reach
	// floors has, by step, where its journal was last swept to.
	floors map[string]Ref
}

// A reach is the files that a checkpoint lists, and where it stands in each journal.
type reach struct {
	names    []string
	journals map[string]Ref
}

// NewRetention returns the retention of a run's storage.
func NewRetention(store blob.Store) *Retention { return &Retention{store: store} }

// Sweep keeps the given committed checkpoints. It deletes only files that are
// no newer than the newest of them, so it never touches an epoch in flight.
// Whatever a later attempt needs from before that is reached by its origin,
// which is among them or newer; so a stale attempt's sweep is harmless too.
func (r *Retention) Sweep(ctx context.Context, kept []Ref) error {
	live, reaches := map[string]bool{}, map[Ref]reach{}
	newest := slices.MaxFunc(kept, Ref.Compare)
	for _, ref := range kept {
		reached, err := r.reach(ctx, ref)
		if errors.Is(err, fs.ErrNotExist) && ref != newest {
			continue // It cannot be restored, so its files serve nobody.
		} else if err != nil {
			return err
		}
		reaches[ref] = reached
		for _, name := range reached.names {
			live[name] = true
		}
	}
	r.reaches = reaches
	for _, folder := range []string{manifests, StateFolder, OutboxFolder} {
		names, err := r.store.List(ctx, folder)
		if err != nil {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			ref, ok := ParseRef(path.Base(name))
			return !ok || live[name] || ref.Compare(newest) > 0
		})
		if err := r.delete(ctx, names); err != nil {
			return err
		}
	}
	return r.sweepJournals(ctx)
}

// delete removes many files at a time. Each task leaves some in each epoch, so one by one
// it would fall ever further behind on storage that takes milliseconds to answer.
func (r *Retention) delete(ctx context.Context, names []string) error {
	deletes, deleting := errgroup.WithContext(ctx)
	deletes.SetLimit(min(1+len(names)/8, 64))
	for _, name := range names {
		deletes.Go(func() error { return r.store.Delete(deleting, name) })
	}
	return deletes.Wait()
}

func (r *Retention) reach(ctx context.Context, ref Ref) (reach, error) {
	if reached, ok := r.reaches[ref]; ok {
		return reached, nil
	}
	m, err := load(ctx, r.store, ref.manifest())
	if err != nil {
		return reach{}, err
	}
	names := []string{ref.manifest()}
	for _, f := range m.Files() {
		names = append(names, f.Name)
	}
	return reach{names, m.Journals()}, nil
}
