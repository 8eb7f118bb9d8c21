package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/tideway/tideway/internal/blob"
)

// A Ref names an epoch of a run. Attempts and their epochs count from 1.
type Ref struct {
	Attempt uint64 `json:"attempt"`
	Epoch   uint64 `json:"epoch"`
}

func (r Ref) String() string { return fmt.Sprintf("%d-%d", r.Attempt, r.Epoch) }

// ParseRef reads what String wrote, and ignores what follows it.
func ParseRef(s string) (r Ref, ok bool) {
	_, err := fmt.Sscanf(s, "%d-%d", &r.Attempt, &r.Epoch)
	return r, err == nil
}

// Compare orders epochs by age.
func (r Ref) Compare(o Ref) int {
	return cmp.Or(cmp.Compare(r.Attempt, o.Attempt), cmp.Compare(r.Epoch, o.Epoch))
}

// The folders of a run's storage.
const (
	manifests    = "manifests"
	StateFolder  = "state"
	OutboxFolder = "outbox"
	DeadFolder   = "dead-letters"
)

func (r Ref) manifest() string { return path.Join(manifests, r.String()) }

// File names a segment written during the epoch. Retention reads the epoch
// back from the name.
func (r Ref) File(folder, suffix string) string { return path.Join(folder, r.String()+"-"+suffix) }

// An Origin is where an attempt starts from: a checkpoint in a run's storage,
// or, with a zero Ref, a savepoint.
type Origin struct {
	Location string `json:"location"`
	Ref      Ref    `json:"ref,omitzero"`
}

// Load returns the origin's manifest, and the store that holds its files.
func (o Origin) Load(ctx context.Context) (*Manifest, blob.Store, error) {
	store, err := blob.Open(o.Location)
	if err != nil {
		return nil, nil, err
	}
	m, err := o.LoadFrom(ctx, store)
	return m, store, err
}

// LoadFrom is Load for a caller that has opened the origin's location.
func (o Origin) LoadFrom(ctx context.Context, store blob.Store) (*Manifest, error) {
	name, what := savepointManifest, "a savepoint"
	if o.Ref != (Ref{}) {
		name, what = o.Ref.manifest(), "checkpoint "+o.Ref.String()
	}
	m, err := load(ctx, store, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("cannot open %s: %s: %w; check the location, or put back a copy of it", what, blob.Show(store, name), fs.ErrNotExist)
	}
	return m, err
}
