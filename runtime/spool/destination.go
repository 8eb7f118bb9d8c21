package spool

import (
	"context"
	"log/slog"

	"golang.org/x/time/rate"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/stream/driver"
)

// A Sink is the part of a driver.Sink that does not depend on its record type.
type Sink interface {
	Config() driver.SinkConfig
	Deliver(ctx context.Context, p *driver.Parcel[[]byte]) error
}

// A Destination is a sink as all of a process's lanes to it share it.
type Destination struct {
	Step   string
	Config driver.SinkConfig

	sink    Sink
	store   blob.Store
	limit   *rate.Limiter
	breaker breaker
}

// NewDestination returns a destination for parcels in a store. The process has a
// share, from 0 to 1, of the sink's rate limit.
func NewDestination(step string, sink Sink, store blob.Store, share float64, log *slog.Logger) *Destination {
	d := &Destination{Step: step, Config: sink.Config(), sink: sink, store: store}
	d.breaker = newBreaker(log.With("sink", step))
	if d.limit = Limiter(d.Config.PerSecond * share); d.limit != nil {
		d.limit.SetBurst(max(d.limit.Burst(), d.Config.Batch))
	}
	return d
}

// Limiter returns a limit of some calls a second, with bursts of no more than
// 10 ms' worth, or nil for zero.
func Limiter(perSecond float64) *rate.Limiter {
	if perSecond <= 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(perSecond), int(perSecond/100)+1)
}
