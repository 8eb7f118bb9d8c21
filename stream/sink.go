package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/stream/driver"
)

// A Sink encodes records into the job's outbox, and delivers parcels of them. See
// [driver.Sink] for the contract.
type Sink[T any] = driver.Sink[T]

// SinkConfig says when a sink's parcels are sealed and how they are delivered. Its
// zero value is exactly once, sealed at every checkpoint. See [driver.SinkConfig].
type SinkConfig = driver.SinkConfig

// A Parcel is a run of records that is delivered as one. See [driver.Parcel].
type Parcel[T any] = driver.Parcel[T]

// Guarantee is how often a record may reach its destination.
type Guarantee = driver.Guarantee

// The guarantees, strongest first.
const (
	// ExactlyOnce delivers a parcel after its epoch commits, until that succeeds.
	ExactlyOnce = driver.ExactlyOnce
	// AtLeastOnce delivers without waiting for the commit, for the least latency.
	AtLeastOnce = driver.AtLeastOnce
	// AtMostOnce never tries a parcel twice, and counts the records that it drops.
	AtMostOnce = driver.AtMostOnce
)

// Write adds a sink. While it is down or slow, its output waits in the job's
// storage, and the rest of the job carries on.
func Write[T any](in Stream[T], name string, sink Sink[T]) {
	n := in.builder().Named(graph.Sink, name)
	in.feed(n, func(t *runtime.Task) runtime.Output[T] { return t.OpenSink(name, sink.Encode) })
	if in.builder().Program().Sinks[name] = sink; sink == nil {
		n.Problem("its sink is nil: give it one")
		return
	}
	validate(n, sink)
	cfg := sink.Config()
	if cfg.Guarantee < ExactlyOnce || cfg.Guarantee > AtMostOnce || cfg.SealBytes < 0 || cfg.SealAfter < 0 || cfg.PerSecond < 0 || cfg.MaxBacklog < 0 {
		n.Problem("its config has an unknown guarantee or a negative limit: use zero for the default")
		return
	}
	if cfg.Batch < 0 || cfg.PerSecond > 0 && float64(cfg.Batch) > max(1, cfg.PerSecond) {
		n.Problem("its Batch of %d is negative, or alone exceeds its limit of %v records a second: lower it", cfg.Batch, cfg.PerSecond)
	}
	if cfg.Repeats {
		cfg.Guarantee = max(cfg.Guarantee, AtLeastOnce)
	}
	n.Guarantee = cfg.Guarantee.String()
	if d, ok := sink.(driver.Describer); ok {
		n.Shape = d.Shape()
	}
}

// SinkFunc makes a sink of a function that delivers typed records. It is retried
// until it returns nil, and for exactly once, a second delivery of a parcel's ID
// must change nothing.
func SinkFunc[T any](cfg SinkConfig, deliver func(context.Context, *Parcel[T]) error) Sink[T] {
	s := &sinkFunc[T]{config: cfg, deliver: deliver}
	s.codec, s.err = codec.For[T]()
	return s
}

type sinkFunc[T any] struct {
	config  SinkConfig
	deliver func(context.Context, *Parcel[T]) error
	codec   *codec.Codec[T]
	err     error
}

func (s *sinkFunc[T]) Config() SinkConfig                     { return s.config }
func (s *sinkFunc[T]) Encode(dst []byte, v T) ([]byte, error) { return s.codec.Append(dst, &v) }

func (s *sinkFunc[T]) Validate() error {
	if s.deliver == nil {
		return errors.New("its function is nil: give it one")
	} else if s.err != nil {
		return fmt.Errorf("its records cannot be saved: %w", s.err)
	}
	return nil
}

func (s *sinkFunc[T]) Shape() string {
	if s.err != nil {
		return ""
	}
	return "undelivered records of " + s.codec.Schema().String()
}

func (s *sinkFunc[T]) Show(record []byte) string {
	var v T
	if _, err := s.codec.Decode(record, &v); err != nil {
		return string(record)
	}
	return runtime.Text(v)
}

func (s *sinkFunc[T]) Deliver(ctx context.Context, p *Parcel[[]byte]) error {
	var typed *Parcel[T]
	follow := func() { p.MarkSent(typed.Sent()) }
	typed = driver.NewParcel(p.ID, p.Lane, p.Seq, p.Len, func(f func(int, T) error) error {
		var v T
		return p.Each(func(i int, record []byte) error {
			if _, err := s.codec.Decode(record, &v); err != nil {
				p.Reject(i, err)
				return nil
			}
			err := f(i, v)
			if typed.Sent() != p.Sent() {
				follow()
			}
			return err
		})
	}, p.Reject)
	typed.MarkSent(p.Sent())
	defer follow()
	return s.deliver(ctx, typed)
}
