package streamtest

import (
	"context"
	"sync"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/stream"
)

// An Out gathers the records of a stream.
type Out[T any] struct {
	h    *Harness
	name string
	tray tray[T]
}

// Output adds an exactly-once sink to the job.
func Output[T any](h *Harness, s stream.Stream[T]) *Out[T] {
	h.t.Helper()
	out := &Out[T]{h: h, name: h.name("output", len(h.outputs))}
	h.outputs = append(h.outputs, func() { out.Take() })
	stream.Write(s, out.name, stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[T]) error {
		var records []T
		err := p.Each(func(_ int, v T) error { records = append(records, v); return nil })
		if err == nil {
			out.tray.put(p.ID, records)
		}
		return err
	}))
	return out
}

// Take returns the records that have come since the last call. Those of one task
// are in the order in which it wrote them.
func (o *Out[T]) Take() []T {
	o.h.t.Helper()
	o.h.start()
	return observe(o.h, o.name, o.tray.take(), whole)
}

// whole shows a record, and adds its encoding, since JSON may leave fields out.
func whole[T any](v T) string {
	var encoded []byte
	if c, err := codec.For[T](); err == nil {
		encoded, _ = c.Append(nil, &v) // It has come through that codec.
	}
	return runtime.Text(v) + hidden + string(encoded)
}

// A tray holds the records of parcels, each parcel once.
type tray[T any] struct {
	mu      sync.Mutex
	seen    map[string]bool
	records []T
}

func (t *tray[T]) put(parcel string, records []T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen == nil {
		t.seen = map[string]bool{}
	}
	if !t.seen[parcel] {
		t.seen[parcel], t.records = true, append(t.records, records...)
	}
}

func (t *tray[T]) take() (records []T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	records, t.records = t.records, nil
	return records
}
