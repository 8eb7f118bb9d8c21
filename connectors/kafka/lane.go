package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

// chunkSize is about the most that one transaction holds.
const chunkSize = 8 << 20

// A writer is the part of a sink that does not depend on its record type.
type writer struct {
	connection

	mu sync.Mutex
	// lanes has those that are open and not in use.
	lanes map[string]*lane
}

// A lane is a producer. For exactly once it has a transactional ID of its own, and
// commits each chunk together with its mark. Opening it fences any other process
// that has the lane and aborts what that left open, so the mark that is read next
// stays true until a write fails. Then the lane is opened again.
type lane struct {
	cfg    *Config
	client *kgo.Client
	limits
	mark    broker.Mark
	records []kgo.Record
}

func (c *Config) transactional() bool { return c.Delivery.Guarantee == driver.ExactlyOnce }

// Deliver writes what the lane's mark has not passed.
func (w *writer) Deliver(ctx context.Context, p *driver.Parcel[[]byte]) (err error) {
	w.mu.Lock()
	l := w.lanes[p.Lane]
	delete(w.lanes, p.Lane)
	w.mu.Unlock()
	if l == nil {
		if l, err = w.open(ctx, p.Lane); err != nil {
			return w.cfg.explain(err)
		}
	}
	if err := broker.Chunks(ctx, p, chunkSize, l.write); err != nil {
		l.client.Close()
		return w.cfg.explain(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if twin := w.lanes[p.Lane]; twin != nil {
		twin.client.Close()
	}
	w.lanes[p.Lane], l.records = l, nil
	return nil
}

// Close ends the sink's connections.
func (w *writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.lanes {
		l.client.Close()
	}
	clear(w.lanes)
	return w.connection.Close()
}

func (w *writer) open(ctx context.Context, name string) (l *lane, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*broker.Patience)
	defer cancel()
	l = &lane{cfg: &w.cfg}
	if l.limits, err = w.survey(ctx); err != nil {
		return nil, err
	}
	opts := []kgo.Opt{
		kgo.DefaultProduceTopic(w.cfg.Topic), kgo.RecordPartitioner(partitioner{w.cfg.marks()}),
		kgo.ProducerBatchMaxBytes(int32(l.batch)),
	}
	if !w.cfg.transactional() {
		l.client, err = w.cfg.client(opts...)
		return l, err
	}
	if l.client, err = w.cfg.client(append(opts, kgo.TransactionalID("tideway-"+name), kgo.TransactionTimeout(broker.Patience))...); err != nil {
		return nil, err
	}
	if _, _, err = l.client.ProducerID(ctx); err == nil {
		l.mark, err = w.cfg.readMark(ctx, name)
	}
	if err != nil {
		l.client.Close()
	}
	return l, err
}

// A partitioner puts marks in the first partition, and other records where Java's
// client would.
type partitioner struct{ marks string }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.marks {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return kgo.UniformBytesPartitioner(64<<10, true, true, nil).ForTopic(topic)
}

func (l *lane) write(ctx context.Context, c broker.Chunk) error {
	// Records are judged even if written, since their dead letters may not be committed.
	written := c.Written(l.mark)
	if l.records = l.records[:0]; cap(l.records) < len(c.Records)-written {
		l.records = make([]kgo.Record, 0, len(c.Records)-written)
	}
	for i, stored := range c.Records {
		r := restore(stored)
		if err := l.refuse(&r, len(stored)); err != nil {
			c.Reject(c.First+i, err)
		} else if i >= written {
			l.records = append(l.records, r)
		}
	}
	if len(l.records) == 0 {
		return nil
	} else if !l.cfg.transactional() {
		return l.send(ctx, l.records)
	}
	if err := l.client.BeginTransaction(); err != nil {
		return err
	} else if err := l.send(ctx, l.records); err != nil {
		return err
	} else if err := l.send(ctx, []kgo.Record{l.cfg.markRecord(c.Lane, c.End())}); err != nil {
		return fmt.Errorf("write to %s: %w", l.cfg.marks(), err)
	}
	l.mark = c.End()
	return l.client.EndTransaction(ctx, kgo.TryCommit)
}

func (l *lane) send(ctx context.Context, records []kgo.Record) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	sent := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	for i := range records {
		l.client.Produce(ctx, &records[i], sent)
	}
	if err := l.client.Flush(ctx); ctx.Err() == nil {
		return err
	} else if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return fmt.Errorf("the brokers have not taken its records in %v", broker.Patience)
	}
	return context.Cause(ctx)
}
