package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

// An Output is a sink that writes to a topic. Make one with [Sink].
type Output[T any] struct {
	*writer
	format format.Format[T]
}

// Sink writes to a topic that exists. For consumers that read with read_committed
// it is exactly once, however long the job or the cluster is down.
func Sink[T any](cfg Config, f format.Format[T]) Output[T] {
	return Output[T]{&writer{cfg: cfg, lanes: map[string]*lane{}}, f}
}

// Validate reports settings that cannot work.
func (out Output[T]) Validate() error {
	if out.cfg.Topic == out.cfg.marks() {
		return fmt.Errorf("the topic %s is for the sink's marks; write to another", out.cfg.Topic)
	}
	return errors.Join(out.cfg.validate(), framing.ValidateFor("a message", out.format))
}

// Encode appends m's stored form: its time, key and headers, whether it has a
// value, and the value.
func (out Output[T]) Encode(dst []byte, m Message[T]) ([]byte, error) {
	var millis uint64
	if !m.Time.IsZero() {
		// A broker refuses such a time, and with it the record's whole batch.
		if m.Time.UnixMilli() < 0 || time.Until(m.Time) > time.Hour {
			return dst, fmt.Errorf("its time %v is before 1970 or over an hour ahead, which Kafka refuses; leave Time zero", m.Time)
		}
		millis = uint64(m.Time.UnixMilli()) + 1
	}
	dst = broker.AppendBytes(binary.AppendUvarint(dst, millis), m.Key)
	dst = binary.AppendUvarint(dst, uint64(len(m.Headers)))
	for _, h := range m.Headers {
		dst = broker.AppendBytes(broker.AppendText(dst, h.Key), h.Value)
	}
	if m.Tombstone {
		return append(dst, 0), nil
	}
	return out.format.Append(append(dst, 1), m.Value)
}

// restore reads what Encode stored. The record shares its memory.
func restore(s broker.Stored) (r kgo.Record) {
	if millis := s.Number(); millis > 0 {
		r.Timestamp = time.UnixMilli(int64(millis - 1))
	}
	r.Key = s.Field()
	for range s.Number() {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(s.Field()), Value: s.Field()})
	}
	if s.Number() == 1 {
		r.Value = s
	}
	return r
}

// Shape names the stored form.
func (*writer) Shape() string { return "Kafka records" }

// Show renders a stored record's value.
func (*writer) Show(record []byte) string { return string(restore(record).Value) }

// Config returns Config.Delivery.
func (w *writer) Config() driver.SinkConfig { return w.cfg.Delivery }

// Prepare refuses a topic that is missing, or a login that is wrong.
func (w *writer) Prepare(ctx context.Context, _ driver.Run) error {
	return broker.Probe(ctx, func(ctx context.Context) error {
		_, err := w.survey(ctx)
		return w.cfg.explain(mustExist(err))
	})
}
