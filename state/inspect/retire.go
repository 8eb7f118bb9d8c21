package inspect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
)

// Read calls f with a snapshot of the origin that newest returns. A running job
// retires a checkpoint within seconds, so if a file goes missing, Read starts again
// with the one that is then the newest, and from there on reads from local copies.
// Checkpoints share most of their files, so each try has less to copy than the last.
func Read(ctx context.Context, newest func(context.Context) (checkpoint.Origin, error), f func(*Snapshot) error) (err error) {
	const tries = 20
	local := &copies{have: map[string]bool{}}
	defer func() { err = errors.Join(err, os.RemoveAll(local.dir)) }()
	var last checkpoint.Origin
	for try := range tries {
		origin, failed := newest(ctx)
		if failed != nil {
			return failed
		} else if origin == last {
			return err // It was not retired.
		}
		last = origin
		s := new(Snapshot)
		if s.Manifest, s.Store, err = origin.Load(ctx); origin.Ref != (checkpoint.Ref{}) {
			s.copies = local
		}
		if err == nil && try > 0 {
			err = s.pin(ctx, "")
		}
		if err == nil {
			err = f(s)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fmt.Errorf("the job retired %d checkpoints in a row before they could be read; take a savepoint and read that: %w", tries, err)
}

// copies is a temporary folder of segments, which is made when it is first needed.
type copies struct {
	dir  string
	have map[string]bool
}

// pin makes s read from copies of the files of one step, or of all if that is "".
func (s *Snapshot) pin(ctx context.Context, step string) (err error) {
	c := s.copies
	if c == nil {
		return nil
	}
	for i := range s.Manifest.State {
		task := &s.Manifest.State[i]
		if step != "" && !holds(task, step) {
			continue
		}
		for _, file := range task.Segments {
			if err := c.add(ctx, s.Store, file.Name); err != nil {
				return err
			}
		}
	}
	s.Store = pinned{s.Store, c}
	return nil
}

func (c *copies) add(ctx context.Context, from blob.Store, name string) error {
	if c.have[name] {
		return nil
	}
	data, err := from.Get(ctx, name, 0, -1)
	if err != nil {
		return err
	}
	if c.dir == "" {
		c.dir, err = os.MkdirTemp("", "tideway-state-")
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(c.dir, filepath.Base(name)), data, 0o600)
	}
	if err != nil {
		// Not wrapped: a missing folder here is no sign of retirement.
		return fmt.Errorf("cannot copy the checkpoint to a temporary folder; set TMPDIR to one with room for it: %s", err.Error())
	}
	c.have[name] = true
	return nil
}

// pinned is a store that reads from copies where it has them.
type pinned struct {
	blob.Store
	*copies
}

func (p pinned) Get(ctx context.Context, name string, off, n int64) ([]byte, error) {
	if !p.have[name] {
		return p.Store.Get(ctx, name, off, n)
	}
	folder, err := blob.Open(p.dir)
	if err != nil {
		return nil, err
	}
	return folder.Get(ctx, filepath.Base(name), off, n)
}
