package process

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/stream/driver"
)

// A home is a direct run's storage: a folder for the run, as a cluster would have
// it, and beside that a ledger, which does the work of Raft. A lock keeps other
// processes out.
type home struct {
	head
	ledger
	local    string
	lock     *flock.Flock
	finished bool
}

func hash(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func openHome(ctx context.Context, job string, cfg *Config) (*home, error) {
	h := &home{local: filepath.Join(".tideway", url.QueryEscape(job)+"-"+hash(cfg.Arguments...))}
	location := cfg.Storage
	if location == "" {
		location = h.local
	} else if strings.Contains(location, "://") {
		h.local = filepath.Join(".tideway", hash(location))
	} else {
		h.local = location
	}
	var err error
	if h.store, err = blob.Open(location); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(h.local, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the run's storage; name another with --storage: %w", err)
	}
	h.lock = flock.New(filepath.Join(h.local, "lock"))
	if locked, err := h.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot lock the run's storage; name another with --storage: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another run is using the storage %s: wait for it, or give this one its own --storage", blob.Show(h.store, ""))
	}
	if h.head, err = h.read(ctx); err != nil && (!cfg.Fresh || !errors.As(err, new(unreadable))) {
		return nil, errors.Join(err, h.close())
	}
	return h, nil
}

func (h *home) close() error { return h.lock.Unlock() }

func (h *home) origin(cfg *Config) *checkpoint.Origin {
	if len(h.Kept) > 0 {
		return &checkpoint.Origin{Location: blob.Join(h.store.URL(), h.Run), Ref: h.Kept[len(h.Kept)-1]}
	} else if cfg.From != "" {
		return &checkpoint.Origin{Location: cfg.From}
	}
	return nil
}

// decide settles which run this is, and returns the manifest that it starts from,
// if any. It refuses whatever might mix two runs unasked.
func (h *home) decide(ctx context.Context, program *runtime.Program, cfg *Config) (*checkpoint.Manifest, error) {
	if cfg.Fresh || h.Run == "" {
		if err := h.renew(ctx); err != nil {
			return nil, err
		}
	}
	from := h.origin(cfg)
	if from == nil {
		return nil, nil
	}
	m, store, err := from.Load(ctx)
	switch {
	case err != nil && len(h.Kept) > 0:
		return nil, cannotResume(err)
	case err != nil:
		return nil, err
	case len(h.Kept) == 0 && cfg.AcceptRepeats:
		return m, nil
	case len(h.Kept) == 0:
		return m, m.Unrepeated(ctx, store, h.Run)
	case cfg.From != "" && hash(cfg.From) != h.From:
		return nil, fmt.Errorf("%s holds a run that did not start from that savepoint: pass --fresh to replace it, or another --storage", blob.Show(h.store, ""))
	}
	change := h.change(ctx, program, cfg, m)
	if change == "" || cfg.Resume {
		return m, nil
	} else if h.From == "" && report.Sum(m.Totals.Read) == 0 && len(m.State)+len(m.Journals()) == 0 && h.Job == program.Graph.Job {
		h.Kept = nil // It had done nothing, so there is nothing to choose.
		return h.decide(ctx, program, cfg)
	} else if m.Finished {
		return nil, fmt.Errorf("%s since this run finished: pass --fresh to run again from the start, or --resume to leave it as it is", change)
	}
	return nil, fmt.Errorf("%s since this run was suspended: pass --resume to go on from its checkpoint, or --fresh to start again", change)
}

func cannotResume(err error) error {
	return fmt.Errorf("cannot resume: %w; or pass --fresh to start again", err)
}

// change says what differs from when a manifest was written.
func (h *home) change(ctx context.Context, program *runtime.Program, cfg *Config, m *checkpoint.Manifest) string {
	if h.Job != program.Graph.Job || h.Arguments != hash(cfg.Arguments...) {
		return fmt.Sprintf("the job or the arguments that use the storage %s have changed", blob.Show(h.store, ""))
	} else if h.Build != hash(cfg.Build) {
		return "the job's binary has changed"
	}
	for name, source := range program.Sources {
		if !source.Driver.Bounded() {
			continue
		}
		now, err := source.Driver.Splits(ctx)
		if err != nil {
			continue // The attempt will meet this itself, if it has more to read.
		}
		if split, changed := changedSplit(m.Sources[name].Splits, now); changed {
			return fmt.Sprintf("the input of %q (%s) has changed", name, split)
		}
	}
	return ""
}

func changedSplit(stored []checkpoint.Split, now []driver.Split) (id string, changed bool) {
	versions := map[string]string{}
	for _, s := range stored {
		versions[s.ID] = s.Version
	}
	for _, s := range now {
		if version, ok := versions[s.ID]; !ok || version != s.Version {
			return s.ID, true
		}
		delete(versions, s.ID)
	}
	for id := range versions {
		return id, true
	}
	return "", false
}

// renew makes way for a new run. It deletes the stored one, all but its dead letters.
func (h *home) renew(ctx context.Context) error {
	old := h.Run
	if h.head = (head{Run: strings.ToLower(rand.Text()[:12])}); old == "" {
		return nil
	} else if err := h.write(ctx, h.head); err != nil {
		return err
	}
	names, err := h.store.List(ctx, old)
	for _, name := range names {
		if err == nil && path.Base(path.Dir(name)) != checkpoint.DeadFolder {
			err = h.store.Delete(ctx, name)
		}
	}
	return err
}

// begin takes the next attempt's number.
func (h *home) begin(ctx context.Context, job string, cfg *Config) (Attempt, error) {
	if len(h.Kept) == 0 && cfg.From != "" {
		h.From = hash(cfg.From)
	}
	h.Job = job
	h.Attempt++
	// The same command resumes a run, so it must not drop what has been gathered since.
	drop, dropped := cfg.Drop, hash(append([]string{cfg.Build}, cfg.Drop...)...)
	if len(h.Kept) > 0 && h.Dropped == dropped {
		drop = nil
	}
	return Attempt{
		Run: h.Run, Number: h.Attempt, Storage: blob.Join(h.store.URL(), h.Run), From: h.origin(cfg), Drop: drop, Kept: h.Kept,
		Commit: func(ctx context.Context, m *checkpoint.Manifest) error {
			h.Arguments, h.Build, h.Dropped = hash(cfg.Arguments...), hash(cfg.Build), dropped
			h.Kept = m.Ref.After(h.Kept)
			err := h.write(ctx, h.head)
			h.finished = m.Finished && err == nil
			return err
		},
		Interval: cfg.CheckpointInterval, Slots: make([]int, cfg.Parallelism), Memory: cfg.Memory, Scratch: h.local, Log: cfg.Log,
	}, h.write(ctx, h.head)
}
