package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
)

var notInRun = regexp.MustCompile(`[^a-z0-9]+`)

// Submit checks a job against the state that it is to start from, and enters it.
func (c *coordinator) Submit(ctx context.Context, s *wire.Submission) (*wire.Receipt, error) {
	l := leaderOf(ctx)
	if s.Spec == nil || s.Id == "" {
		return nil, errors.New("a submission needs an id and a spec")
	}
	g, err := l.describe(ctx, s.Spec)
	if err != nil {
		return nil, err
	}
	j := &wire.Job{Name: cmp.Or(s.Name, g.Job), Spec: s.Spec, Drop: s.Drop}
	j.Run = notInRun.ReplaceAllString(strings.ToLower(j.Name+"-"+s.Id), "-")
	c.locate(j)
	receipt := &wire.Receipt{Run: j.Run}
	if s.From != "" {
		j.From = &wire.Origin{Location: s.From}
		manifest, savepoint, err := origin(j.From).Load(ctx)
		if err != nil {
			return nil, err
		}
		if j.From.Stop = stopOf(manifest); !s.AcceptRepeats {
			if err := manifest.Unrepeated(ctx, savepoint, j.Run); err != nil {
				return nil, err
			}
		}
		if !fits(manifest, g, s.Drop, receipt) {
			return receipt, nil
		}
		j.Spec.Parallelism = cmp.Or(j.Spec.Parallelism, uint32(manifest.Parallelism))
	}
	return receipt, l.tell(func(now time.Time, m *machine.Cluster) error {
		if err := m.Unrepeated(j.Run, j.From); err != nil && !s.AcceptRepeats {
			return err
		}
		return m.Submit(now, j)
	})
}

// stopOf identifies a savepoint that stopped its job. Any other needs --accept-repeats anyway.
func stopOf(savepoint *checkpoint.Manifest) string {
	if !savepoint.Stopped {
		return ""
	}
	return machine.StopID(savepoint.Run, savepoint.Ref.String())
}

// locate gives a run its folder in the storage as this coordinator was told it,
// so that the storage can be moved and its keys changed.
func (c *coordinator) locate(j *wire.Job) { j.Storage = blob.Join(c.storage.URL(), node.Runs, j.Run) }

// fits says in a receipt what becomes of stored state under a graph.
func fits(stored *checkpoint.Manifest, g *graph.Graph, drop []string, r *wire.Receipt) bool {
	fit, err := stored.Fit(g, drop)
	r.Kept, r.Added, r.Orphaned, r.Dropped = fit.Kept, fit.Added, fit.Orphaned, fit.Dropped
	if err != nil {
		r.Refusal = err.Error()
	}
	return err == nil
}

// Change checks all that it can before it touches the job, and enters the request.
func (c *coordinator) Change(ctx context.Context, p *wire.Proposal) (*wire.Receipt, error) {
	l, r := leaderOf(ctx), p.Request
	if r.GetId() == "" {
		return nil, errors.New("a request needs an id")
	}
	j, err := l.record(p.Job)
	if err != nil {
		return nil, err
	}
	receipt := &wire.Receipt{Run: j.Run}
	if j.Request(r.Id) != nil {
		return receipt, nil
	}
	if r.Relaunches() {
		l.await(ctx, time.Minute, func(m *machine.Cluster) bool { return m.Surveyed(j.Run) })
	}
	if err := l.view(func(m *machine.Cluster) error { return m.Check(time.Now(), j.Run, r) }); err != nil {
		return nil, err
	}
	switch r.Kind {
	case wire.Request_SAVEPOINT, wire.Request_STOP:
		err = l.vetSavepoint(ctx, j, r)
	case wire.Request_RESTORE, wire.Request_UPGRADE:
		err = l.vetRelaunch(ctx, j, p, receipt)
	}
	if err != nil || receipt.Refusal != "" || p.DryRun {
		return receipt, err
	}
	return receipt, l.tell(func(now time.Time, m *machine.Cluster) error {
		if r.Relaunches() && !p.AcceptRepeats {
			if err := m.Unrepeated(j.Run, r.From); err != nil {
				return fmt.Errorf("%w, with `tideway restore`", err)
			}
		}
		return m.Ask(now, j.Run, r)
	})
}

func (l *leader) vetSavepoint(ctx context.Context, j *wire.Job, r *wire.Request) error {
	if r.To == "" {
		r.To = blob.Join(l.storage.URL(), node.Savepoints, j.Name+time.Now().UTC().Format("-20060102-150405-")+notInRun.ReplaceAllString(r.Id, ""))
	}
	to, err := blob.Open(r.To)
	if err != nil {
		return err
	}
	return checkpoint.Vacant(ctx, to)
}

// vetRelaunch checks the graph that a restore or upgrade would run against the
// state that it would start from.
func (l *leader) vetRelaunch(ctx context.Context, j *wire.Job, p *wire.Proposal, receipt *wire.Receipt) error {
	r := p.Request
	if r.Spec.GetBinary() != "" && !p.NewArgs {
		r.Spec.Args, r.Spec.Dir = j.Spec.Args, j.Spec.Dir
	}
	spec := machine.Overlay(j.Spec, r.Spec)
	g, err := l.describe(ctx, spec)
	if err != nil {
		return err
	}
	if r.Spec.GetBinary() != "" {
		r.Spec.Graph = spec.Graph
	}
	if j, err = l.record(j.Run); err != nil { // It has moved on meanwhile.
		return err
	}
	if j.State == wire.Job_STOPPED && (r.From == nil || r.From.Checkpoint == j.Newest().GetId()) {
		r.From = stopSavepoint(ctx, j)
	}
	from, drop := j.Origin()
	if r.From != nil {
		if from, drop = r.From, nil; from.Checkpoint != "" {
			from.Location = j.Storage
		}
	}
	if from == nil {
		return nil
	}
	manifest, store, err := origin(from).Load(ctx)
	if err != nil {
		return err
	}
	if r.From != nil && r.From.Checkpoint == "" {
		r.From.Stop = stopOf(manifest)
	}
	if r.From != nil && !p.AcceptRepeats {
		if err := unrepeated(ctx, j, r.From, manifest, store); err != nil {
			return err
		}
	}
	fits(manifest, g, append(drop, r.Drop...), receipt)
	return nil
}

// unrepeated checks that a job has committed nothing past where it is to start.
func unrepeated(ctx context.Context, j *wire.Job, from *wire.Origin, manifest *checkpoint.Manifest, store blob.Store) error {
	newest := j.Newest()
	if newest != nil && (manifest.Run != j.Run || manifest.Ref.String() != newest.Id) {
		return fmt.Errorf("job %s has a newer checkpoint, %s: %w", j.Name, newest.Id, checkpoint.ErrRepeats)
	}
	if from.Checkpoint == "" {
		return manifest.Unrepeated(ctx, store, j.Run)
	}
	return nil
}

// stopSavepoint returns the savepoint that a job stopped at, or nil if that has
// been moved. Going on from there, and not from the same state in the job's own
// storage, leaves a note in it that keeps any other run from repeating the output.
func stopSavepoint(ctx context.Context, j *wire.Job) *wire.Origin {
	for _, s := range slices.Backward(j.Savepoints) {
		if at := (&wire.Origin{Location: s.Location}); s.Stopped {
			if m, _, err := origin(at).Load(ctx); err == nil && m.Run == j.Run && m.Ref.String() == j.Newest().GetId() {
				return at
			}
		}
	}
	return nil
}
