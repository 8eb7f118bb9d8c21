// Package monitor shows a process to those who operate it: Prometheus metrics,
// health and profiles.
//
// Metrics and health need no credentials, so they hold only numbers and the
// names that a job's code or its submitter chose: never a key, a split, an
// argument or the text of an error. They are read from reports when a scrape
// comes, so records pay nothing for them.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A Subject is a process as it is monitored.
type Subject struct {
	// Collect gives its own metrics. Those of Go and of the process are added.
	Collect func(Emit)
	// Ready returns why it is not fit for work, in words that anyone may read.
	Ready func() error
	// Private, if set, serves all other paths, to this machine alone.
	Private http.Handler
}

// Serve answers HTTP requests about a subject until ctx ends, and closes l.
func (s Subject) Serve(ctx context.Context, l net.Listener, log *slog.Logger) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), processCollector(), collector(s.Collect))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxRequestsInFlight: 4,
	})
	if IsLoopback(l.Addr().String()) {
		metrics = Local(metrics)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.Handle("GET /healthz", check(func() error { return nil }))
	mux.Handle("GET /readyz", check(s.Ready))
	if s.Private != nil {
		mux.Handle("GET /", Local(s.Private))
	}
	return Serve(ctx, l, mux, log)
}

func check(ready func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

// Serve runs a handler until ctx ends, and closes l. It logs no requests.
func Serve(ctx context.Context, l net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(l); ctx.Err() == nil && !errors.Is(err, net.ErrClosed) {
		return err
	}
	return server.Close()
}
