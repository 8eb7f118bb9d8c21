package lead

import (
	"context"
	"fmt"
	"time"

	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/stream/driver"
)

// intakes run the receivers: the sources that cannot replay.
type intakes struct {
	// Journals has the receivers' journals, by step, for this process's tasks to read.
	Journals map[string]*spool.Journal
	// begun is closed by the first commit. Until then another attempt might start
	// from elsewhere, and pass over what this one had acknowledged.
	begun chan struct{}
	// closers each end a receiver, and wait for its records.
	closers []func(drain bool) error
}

func newIntakes(cfg Config) intakes {
	in := intakes{Journals: map[string]*spool.Journal{}, begun: make(chan struct{})}
	for step, s := range cfg.Program.Sources {
		if r, ok := s.Driver.(driver.Receiver); ok {
			in.Journals[step] = spool.NewJournal(step, cfg.Store, cfg.Attempt, r.JournalSize())
		}
	}
	return in
}

// openIntake gives a source its journal as its one split, and starts its receiver.
func (l *Lead) openIntake(s *source, r driver.Receiver) error {
	journal, pos := l.Journals[s.name], ""
	if len(s.splits) > 0 {
		pos = s.splits[0].Position
	}
	saved := l.origin.Sources[s.name]
	pos, err := journal.Open(l.ctx, pos, saved.Ends, saved.Keys)
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	l.discover(s, []driver.Split{{ID: spool.JournalSplit, Start: pos}})
	ended := func(err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		return nil
	}
	l.background(func() error { return journal.Write(l.ctx, l.begun) }, ended)
	ctx, cancel := context.WithCancel(l.ctx)
	done := make(chan struct{})
	l.background(func() error {
		defer close(done)
		return l.receive(ctx, s.name, r, journal)
	}, ended)
	l.closers = append(l.closers, func(drain bool) error {
		cancel()
		<-done
		if err := journal.HandOn(l.ctx); err != nil || !drain {
			return err
		}
		return journal.Drained(l.ctx)
	})
	return nil
}

// receive keeps a receiver running until ctx ends or it fails for good.
func (l *Lead) receive(ctx context.Context, step string, r driver.Receiver, in driver.Intake) error {
	const healthy, remind = time.Second, time.Minute
	var logged time.Time
	var pace pause.Retries
	for {
		began := time.Now()
		err := runtime.Catch(func() error { return r.Receive(ctx, in) })
		if runtime.Panicked(err) || driver.IsFatal(err) && ctx.Err() == nil {
			return err
		} else if time.Since(began) > healthy {
			pace.Reset()
		}
		if err != nil && ctx.Err() == nil && time.Since(logged) > remind {
			l.Log.Warn("receiving failed; trying again", "step", step, "error", err)
			logged = time.Now()
		}
		if !pause.For(ctx, pace.After(err)) {
			return nil //nolint:nilerr // it was asked to end
		}
	}
}

// closeIntakes goes on once every receiver has ended and its records are durable or,
// for a drain, read. Epochs carry on meanwhile.
func (l *Lead) closeIntakes(drain bool, then func()) {
	left := len(l.closers)
	if left == 0 {
		then()
	}
	for _, closeOne := range l.closers {
		l.background(func() error { return closeOne(drain) }, func(err error) error {
			if left--; left == 0 && err == nil {
				then()
			}
			return err
		})
	}
}
