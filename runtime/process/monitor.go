package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/monitor"
	"github.com/tideway/tideway/internal/wire"
)

// shortestToken keeps out tokens that could be guessed.
const shortestToken = 16

// serveMetrics serves what c.Watch is told, if c asks for that, until stop is called.
func (c *Config) serveMetrics(ctx context.Context, g *graph.Graph) (stop func(), err error) {
	if c.Metrics == "" {
		return func() {}, nil
	}
	var latest atomic.Pointer[Status]
	subject := monitor.Subject{
		Collect: func(emit monitor.Emit) {
			if s := latest.Load(); s != nil {
				emit.Job(g.Job, wire.Details{Graph: *g, Totals: s.Totals, Report: &s.Job})
			}
		},
		Ready: func() error {
			if s := latest.Load(); s == nil || s.Restoring {
				return errors.New("it is loading its state")
			}
			return nil
		},
	}
	if c.ProfileToken != "" {
		if len(c.ProfileToken) < shortestToken {
			return nil, fmt.Errorf("TIDEWAY_PROFILE_TOKEN must have at least %d characters", shortestToken)
		}
		subject.Private = monitor.Profiles(c.ProfileToken)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Metrics)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w; give a free HOST:PORT, such as 127.0.0.1:9420", err)
	}
	log, watched := cmp.Or(c.Log, slog.Default()), *c
	log.Info("serving metrics", "address", listener.Addr().String())
	c.Watch = func(s Status) { latest.Store(&s); watched.watch(s) }

	serving, end := context.WithCancel(context.WithoutCancel(ctx))
	var server sync.WaitGroup
	server.Go(func() {
		if err := subject.Serve(serving, listener, log); err != nil {
			log.Warn("metrics are no longer served", "error", err)
		}
	})
	return func() { end(); server.Wait() }, nil
}

// profile answers a worker's question.
func (s *servant) profile(ctx context.Context, q *wire.ProfileQuery) {
	data, err := monitor.Profile(ctx, q.Kind, q.Duration.AsDuration())
	if len(data) > wire.MaxMessage/2 {
		err = fmt.Errorf("the profile is larger than %d MiB", wire.MaxMessage/2>>20)
	}
	if err != nil {
		s.recordings.Put(&wire.Recording{Error: wire.Text(err.Error())})
		return
	}
	s.recordings.Put(&wire.Recording{Data: data})
}
