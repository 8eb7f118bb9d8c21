package process

import (
	"context"
	"fmt"
	"slices"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/state"
)

// openOrigin returns where the attempt starts: an empty manifest for a new run.
// It checks the stored state against the graph. State is read where it
// lies, but parcels may outlast the first checkpoint, so those of a savepoint are
// copied in; the lead does so before any task starts.
func (r *Running) openOrigin(ctx context.Context) (*state.Origin, error) {
	if r.From == nil {
		return &state.Origin{Manifest: new(checkpoint.Manifest)}, nil
	}
	from, err := r.store, error(nil)
	if r.From.Location != r.Storage {
		if from, err = r.open(r.From.Location); err != nil {
			return nil, err
		}
	}
	from = blob.Patient(from) // An outage is no reason to undo an upgrade, or to fail the job.
	m, err := r.From.LoadFrom(ctx, from)
	if err != nil {
		return nil, err
	}
	if _, err := m.Fit(&r.program.Graph, r.Drop); err != nil {
		return nil, err
	}
	if m = m.Without(r.Drop); m.Run != r.Run {
		m.Earlier = append(m.Earlier, m.Run)
	}
	if r.lead != nil && from.URL() != r.store.URL() {
		if err := m.CopyJournals(ctx, from, r.store, m.Run != r.Run); err != nil {
			return nil, err
		}
	}
	for i := range m.Parcels {
		p := &m.Parcels[i]
		if p.Attempt, p.Segments = 0, slices.Clone(p.Segments); from.URL() == r.store.URL() && slices.Contains(r.Kept, r.From.Ref) {
			continue
		}
		for n, old := range p.Segments {
			name := checkpoint.Ref{Attempt: r.Number}.File(checkpoint.OutboxFolder, fmt.Sprintf("%d-%d", i, n))
			if p.Segments[n] = (segment.File{Name: name, Size: old.Size}); r.lead == nil {
				continue
			}
			if err := checkpoint.Copy(ctx, from, old.Name, r.store, name); err != nil {
				return nil, err
			}
		}
	}
	return &state.Origin{Manifest: m, Store: from}, nil
}
