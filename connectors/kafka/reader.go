package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

// A partition is read by a client of its own, so that it can wait while others go on.
type partition struct {
	topic  *topic
	number int32
	client *kgo.Client
	place
	// stable is the offset before which every transaction is known to be decided.
	stable  int64
	polled  bool
	fetched []*kgo.Record
}

// consuming are the options that read a partition from an offset.
// Transaction markers are kept, as one may be the last thing before an end.
func consuming(topic string, partition int32, from kgo.Offset, level kgo.IsolationLevel) []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: from}}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(level), kgo.KeepControlRecords(),
	}
}

func (t *topic) open(ctx context.Context, split, pos string) (p *partition, err error) {
	p = &partition{topic: t}
	if p.number, p.place, err = t.parse(split, pos); err != nil {
		return nil, err
	} else if err := p.check(ctx); err != nil {
		return nil, err
	}
	p.client, err = t.cfg.client(consuming(t.cfg.Topic, p.number, kgo.NewOffset().At(p.next), kgo.ReadCommitted())...)
	return p, err
}

// The timestamps that stand for the ends of a partition.
const oldest, newest = -2, -1

// edge asks for an end of one partition, where kadm would ask for all the topic's.
func edge(ctx context.Context, client *kgo.Client, topic string, partition int32, which int64, stable bool) (int64, error) {
	part := kmsg.NewListOffsetsRequestTopicPartition()
	part.Partition, part.Timestamp = partition, which
	req := kmsg.NewPtrListOffsetsRequest()
	if req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{part}}}; stable {
		req.IsolationLevel = 1
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	} else if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, fmt.Errorf("the broker gave no offset for partition %d", partition)
	}
	return resp.Topics[0].Partitions[0].Offset, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

// check makes sure that the reader's place still exists, and finds the stable offset.
func (p *partition) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, broker.Patience)
	defer cancel()
	cfg := &p.topic.cfg
	client, detail, err := p.topic.describe(ctx)
	if err != nil {
		return err
	}
	if none := new(kadm.TopicID).String(); detail.ID.String() != p.topicID && p.topicID != none {
		return driver.Fatal(errors.New("it is not the topic of that name that the job has been reading; to read it afresh, give the source another name"))
	}
	first, err1 := edge(ctx, client, cfg.Topic, p.number, oldest, false)
	stable, err2 := edge(ctx, client, cfg.Topic, p.number, newest, true)
	last, err3 := edge(ctx, client, cfg.Topic, p.number, newest, false)
	switch err := cmp.Or(err1, err2, err3); {
	case err != nil || p.ended():
		return err
	case p.next < first && !cfg.SkipExpired:
		return driver.Fatal(fmt.Errorf("partition %d is to be read from offset %d, but retention has deleted all before offset %d; "+
			"to go on without those records, set SkipExpired (skip_expired=true)", p.number, p.next, first))
	case p.next > last:
		return driver.Fatal(fmt.Errorf("partition %d is to be read from offset %d, but ends at offset %d: the cluster has lost records; "+
			"to read it afresh, give the source another name", p.number, p.next, last))
	}
	p.next, p.stable = max(p.next, first), stable
	return nil
}

// fetch waits for records. A client waits in silence for a broker that is down, so
// after a while it checks that the quiet is real.
func (p *partition) fetch(ctx context.Context) error {
	const quiet = 5 * time.Second
	if first := !p.polled; len(p.fetched) > 0 || p.ended() {
		return nil
	} else if p.polled = true; first && p.next >= p.stable {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	fetches := p.client.PollFetches(waiting)
	if err := fetches.Err(); errors.As(err, new(*kgo.ErrDataLoss)) {
		return driver.Fatal(err)
	} else if errors.Is(err, context.DeadlineExceeded) && fetches.NumRecords() == 0 {
		return p.check(ctx)
	} else if err != nil {
		return err // Opening again finds out why, if the offset is out of range.
	}
	fetches.EachPartition(func(f kgo.FetchTopicPartition) { p.stable = f.LastStableOffset })
	p.fetched = fetches.Records()
	return nil
}

func (p *partition) Close() error {
	p.client.Close()
	return nil
}

type reader[T any] struct {
	*partition
	format format.Format[T]
}

func (r *reader[T]) Read(ctx context.Context, b *driver.Batch[Message[T]]) (string, error) {
	if err := r.fetch(ctx); err != nil {
		return "", r.topic.cfg.explain(err)
	}
	var record *kgo.Record
	decode := func(value []byte, m *Message[T]) error {
		m.Key, m.Time, m.Topic, m.Partition, m.Offset = bytes.Clone(record.Key), record.Timestamp.UTC(), record.Topic, record.Partition, record.Offset
		for _, h := range record.Headers {
			m.Headers = append(m.Headers, Header{h.Key, bytes.Clone(h.Value)})
		}
		if m.Tombstone = value == nil; m.Tombstone {
			return nil
		}
		return r.format.Decode(value, &m.Value)
	}
	for len(r.fetched) > 0 && b.Room() > 0 && !r.ended() {
		record, r.fetched = r.fetched[0], r.fetched[1:]
		if r.next = record.Offset; !r.ended() {
			if r.next++; !record.Attrs.IsControl() {
				b.Decode(record.Value, record.Offset, decode)
			}
		}
	}
	if r.ended() {
		return r.String(), io.EOF
	} else if r.next >= r.stable {
		b.CaughtUp()
	}
	return r.String(), nil
}
