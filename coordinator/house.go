package coordinator

import (
	"context"
	"path"
	"sync"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/pause"
)

// binaryGrace is how long a binary stays after the last job or offer that named it.
const binaryGrace = time.Hour

// keepHouse deletes what no job needs any more.
func (l *leader) keepHouse() {
	for pause.For(l.scope, 5*time.Minute) {
		if err := l.sweep(time.Now()); err != nil && l.scope.Err() == nil {
			l.Log.Warn("cannot clean up the cluster's storage", "error", err)
		}
	}
}

// sweep deletes a run's files before its record, so that none is left behind.
func (l *leader) sweep(now time.Time) error {
	expired := map[string]string{}
	var used map[string]bool
	err := l.view(func(m *machine.Cluster) error {
		for _, j := range m.Expired(now) {
			expired[j.Run] = j.Storage
		}
		used = m.Binaries()
		return nil
	})
	if err != nil {
		return err
	}
	for run, location := range expired {
		if err := purge(l.scope, location); err != nil {
			return err
		}
		l.note(func(_ time.Time, m *machine.Cluster) { m.Forget(run) })
	}
	return l.unused.sweep(l.scope, now, l.storage, used)
}

// purge deletes a run's checkpoints. Its dead letters stay.
func purge(ctx context.Context, location string) error {
	store, err := blob.Open(location)
	if err != nil {
		return err
	}
	files, err := store.List(ctx, "")
	for _, file := range files {
		if _, ofEpoch := checkpoint.ParseRef(path.Base(file)); err == nil && ofEpoch && path.Dir(file) != checkpoint.DeadFolder {
			err = store.Delete(ctx, file)
		}
	}
	return err
}

// unusedBinaries knows since when each stored binary has been of no use.
type unusedBinaries struct {
	mu    sync.Mutex
	since map[string]time.Time
}

// spare keeps a binary that is about to be used.
func (u *unusedBinaries) spare(sha256 string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.since, sha256)
}

func (u *unusedBinaries) sweep(ctx context.Context, now time.Time, storage blob.Store, used map[string]bool) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	files, err := storage.List(ctx, node.Binaries)
	if err != nil {
		return err
	}
	still := map[string]time.Time{}
	for _, file := range files {
		sha256 := path.Base(file)
		switch since, seen := u.since[sha256]; {
		case used[sha256]:
		case !seen:
			still[sha256] = now
		case now.Sub(since) < binaryGrace:
			still[sha256] = since
		default:
			if err := storage.Delete(ctx, file); err != nil {
				return err
			}
		}
	}
	u.since = still
	return nil
}
