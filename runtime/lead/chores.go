package lead

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/stream/driver"
)

// chores follow commits, one round at a time, and hold up no epoch.
type chores struct {
	retention *checkpoint.Retention
	// uncommitted and unreleased have the positions that sources have yet to be told of.
	uncommitted, unreleased map[place]string
	tidying                 bool
	swept                   checkpoint.Ref
	sweptAt                 time.Time
}

type place struct {
	source *source
	split  string
}

// moved notes a position for a source that wants to be told once it has committed.
func (l *Lead) moved(s *source, split checkpoint.Split) {
	if _, ok := s.Driver.(driver.Releaser); !ok {
		return
	} else if l.uncommitted == nil {
		l.uncommitted = map[place]string{}
	}
	l.uncommitted[place{s, split.ID}] = split.Position
}

// tidy releases input and deletes old files. The attempt is over when it has done
// so after the last epoch, and no savepoint is being copied.
func (l *Lead) tidy() {
	if l.retention == nil {
		l.retention, l.unreleased = checkpoint.NewRetention(l.Store), map[place]string{}
	}
	if !l.flying {
		maps.Copy(l.unreleased, l.uncommitted)
		clear(l.uncommitted)
	}
	if l.tidying {
		return
	}
	newest := l.Kept[len(l.Kept)-1]
	if l.swept == newest {
		l.over = l.closing && len(l.copying) == 0
		return
	}
	const sweepInterval, patience = 500 * time.Millisecond, 10 * time.Second
	kept, places := slices.Concat(l.Kept, l.copying), maps.Clone(l.unreleased)
	sweep := l.closing || time.Since(l.sweptAt) >= sweepInterval
	if l.tidying = true; sweep {
		l.sweptAt = time.Now()
	}
	l.background(func() error {
		ctx, cancel := context.WithTimeout(l.ctx, patience)
		defer cancel()
		for at, pos := range places {
			if err := at.source.Driver.(driver.Releaser).Release(ctx, at.split, pos); err != nil && l.ctx.Err() == nil {
				l.Log.Warn("releasing input failed", "step", at.source.name, "split", at.split, "error", err)
				clear(places)
			}
		}
		if !sweep {
			return nil
		}
		return l.retention.Sweep(l.ctx, kept)
	}, func(err error) error {
		if err != nil {
			l.Log.Warn("deleting old checkpoints failed", "error", err)
		}
		maps.DeleteFunc(l.unreleased, func(at place, pos string) bool { released, ok := places[at]; return ok && released == pos })
		l.tidying, l.swept = false, newest
		l.tidy()
		return nil
	})
}
