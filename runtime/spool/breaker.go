package spool

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/stream/driver"
)

// A breaker spares a sink that is failing. After a failure it is open: calls
// wait, and go one at a time as probes, further and further apart, until one
// succeeds.
type breaker struct {
	log *slog.Logger
	// probe is held by the one caller that waits for, and makes, the next probe.
	probe chan struct{}

	mu      sync.Mutex
	err     error // nil while closed
	until   time.Time
	probing bool
	pace    pause.Retries
}

func newBreaker(log *slog.Logger) breaker {
	return breaker{log: log, probe: make(chan struct{}, 1)}
}

func (b *breaker) call(ctx context.Context, f func() error) error {
	if _, open := b.wait(); open {
		select {
		case b.probe <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if wait, open := b.wait(); open {
			defer func() { <-b.probe }()
			if !pause.For(ctx, wait) {
				return context.Cause(ctx)
			}
			b.mu.Lock()
			b.probing = true
			b.mu.Unlock()
		} else {
			<-b.probe
		}
	}
	err := f()
	if ctx.Err() == nil && !driver.IsFatal(err) {
		b.record(err)
	}
	return err
}

func (b *breaker) wait() (d time.Duration, open bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Until(b.until), b.err != nil
}

func (b *breaker) record(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.probing = false; err == nil || driver.IsRejected(err) {
		if b.err != nil {
			b.log.Info("the sink is taking output again")
		}
		b.err = nil
		b.pace.Reset()
		return
	}
	if b.err == nil {
		b.log.Warn("the sink is failing; its output waits in the outbox", "error", err)
	}
	b.err, b.until = err, time.Now().Add(b.pace.After(err))
}

func (b *breaker) report() (state, failure string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.err == nil:
		return "closed", ""
	case b.probing:
		return "probing", b.err.Error()
	}
	return "open", b.err.Error()
}
