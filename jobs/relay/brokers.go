package main

import (
	"fmt"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/kafka"
	"github.com/tideway/tideway/connectors/nats"
	"github.com/tideway/tideway/connectors/postgres"
	"github.com/tideway/tideway/connectors/redis"
	"github.com/tideway/tideway/stream"
)

// A broker is a connector whose records are messages around a value.
type broker[T any] interface {
	Read(job *stream.Job, cfg *config) (stream.Stream[T], error)
	Write(records stream.Stream[T], url string) error
	// Mirror copies whole messages to another broker of its kind.
	Mirror(job *stream.Job, cfg *config) error
}

func brokers[T any](f format.Format[T]) map[string]broker[T] {
	return map[string]broker[T]{
		"kafka": messages[T, kafka.Message[T]]{
			func(url string) (stream.Source[kafka.Message[T]], stream.Sink[kafka.Message[T]], error) {
				c, err := kafka.ParseURL(url)
				return kafka.Source(c, f), kafka.Sink(c, f), err
			},
			func(v T) kafka.Message[T] { return kafka.Message[T]{Value: v} },
			func(m kafka.Message[T]) (T, bool) { return m.Value, !m.Tombstone },
		},
		"nats": messages[T, nats.Message[T]]{
			func(url string) (stream.Source[nats.Message[T]], stream.Sink[nats.Message[T]], error) {
				c, err := nats.ParseURL(url)
				return nats.Source(c, f), nats.Sink(c, f), err
			},
			func(v T) nats.Message[T] { return nats.Message[T]{Value: v} },
			func(m nats.Message[T]) (T, bool) { return m.Value, true },
		},
		"redis": messages[T, redis.Message[T]]{
			func(url string) (stream.Source[redis.Message[T]], stream.Sink[redis.Message[T]], error) {
				c, err := redis.ParseURL(url)
				return redis.Source(c, f), redis.Sink(c, f), err
			},
			func(v T) redis.Message[T] { return redis.Message[T]{Value: v} },
			func(m redis.Message[T]) (T, bool) { return m.Value, true },
		},
	}
}

type messages[T, M any] struct {
	// ends opens nothing, so the end that is not wanted costs nothing.
	ends  func(url string) (stream.Source[M], stream.Sink[M], error)
	wrap  func(T) M
	value func(M) (v T, ok bool)
}

func (b messages[T, M]) Read(job *stream.Job, cfg *config) (stream.Stream[T], error) {
	source, _, err := b.ends(cfg.from.url)
	tombstones := job.Counter("tombstones")
	return stream.FlatMap(from(job, cfg, source), func(out *stream.Out[T], m M) error {
		if v, ok := b.value(m); ok {
			out.Emit(v)
		} else {
			tombstones.Add(out, 1)
		}
		return nil
	}), err
}

func (b messages[T, M]) Write(records stream.Stream[T], url string) error {
	_, sink, err := b.ends(url)
	stream.Write(stream.Map(records, b.wrap), "to", sink)
	return err
}

func (b messages[T, M]) Mirror(job *stream.Job, cfg *config) error {
	source, _, err := b.ends(cfg.from.url)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	_, sink, err := b.ends(cfg.to.url)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	stream.Write(from(job, cfg, source), "to", sink)
	return nil
}

// insert writes each record to one column, as bytes or else as text, which a jsonb column takes too.
func insert[T any](records stream.Stream[T], cfg *config, f format.Format[T]) error {
	table, err := postgres.ParseURL(cfg.to.url)
	if len(table.Columns) == 0 {
		table.Columns = []string{"record"}
	}
	if cfg.format == "bytes" {
		stream.Write(records, "to", postgres.Sink[T](table))
		return err
	}
	stream.Write(stream.FlatMap(records, func(out *stream.Out[string], v T) error {
		text, err := f.Append(nil, v)
		out.Emit(string(text))
		return err
	}), "to", postgres.Sink[string](table))
	return err
}
