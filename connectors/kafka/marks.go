package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

// Marks are records of a compacted topic, keyed by lane. A group's offsets would be
// simpler to read, but brokers forget those after a week.
const markForm = "parcel %d, %d records"

func (c *Config) markRecord(lane string, m broker.Mark) kgo.Record {
	return kgo.Record{Topic: c.marks(), Key: []byte(lane), Value: fmt.Appendf(nil, markForm, m.Seq, m.Done)}
}

// readMark returns the newest committed mark of a lane that has just been fenced, so
// that its transactions are all decided. It follows their markers itself, since a
// committed read would wait for every other lane's, even those of the dead.
func (c *Config) readMark(ctx context.Context, lane string) (m broker.Mark, err error) {
	const commitKey = "\x00\x00\x00\x01"
	client, err := c.client(consuming(c.marks(), 0, kgo.NewOffset().AtStart(), kgo.ReadUncommitted())...)
	if err != nil {
		return m, err
	}
	defer client.Close()
	var pending *kgo.Record
	end, err := edge(ctx, client, c.marks(), 0, newest, false)
	for next := int64(0); err == nil && next < end; {
		fetches := client.PollFetches(ctx)
		err = fetches.Err()
		for r := range fetches.RecordsAll() {
			if next = r.Offset + 1; string(r.Key) == lane && r.Value != nil {
				pending = r
			} else if pending != nil && r.Attrs.IsControl() && r.ProducerID == pending.ProducerID {
				if err == nil && string(r.Key) == commitKey {
					_, err = fmt.Sscanf(string(pending.Value), markForm, &m.Seq, &m.Done)
				}
				pending = nil
			}
		}
	}
	if err != nil {
		return m, fmt.Errorf("read %s: %w", c.marks(), err)
	}
	return m, nil
}

// limits say which records a topic takes.
type limits struct {
	batch     int
	compacted bool
}

func (l limits) refuse(r *kgo.Record, size int) error {
	const overhead, perHeader = 128, 2
	if most := l.batch - overhead - perHeader*len(r.Headers); size > most {
		return fmt.Errorf("it takes %d bytes, and the topic's max.message.bytes leaves room for %d", size, most)
	} else if l.compacted && r.Key == nil {
		return errors.New("it has no key, which a compacted topic needs")
	}
	return nil
}

// survey finds the topic's limits, and sees to it that marks have a safe place.
func (w *writer) survey(ctx context.Context) (limits, error) {
	const leastBatch, mostBatch = 512, 64 << 20
	client, err := w.link.Get(func() (*kgo.Client, error) { return w.cfg.client() })
	if err != nil {
		return limits{}, err
	}
	admin := kadm.NewClient(client)
	topic, err := settings(ctx, admin, w.cfg.Topic)
	if err != nil {
		return limits{}, err
	}
	batch, err := strconv.Atoi(topic["max.message.bytes"])
	if err != nil {
		return limits{}, fmt.Errorf("its max.message.bytes: %w", err)
	} else if w.cfg.transactional() {
		err = keepMarks(ctx, admin, w.cfg.marks())
	}
	return limits{min(max(batch, leastBatch), mostBatch), strings.Contains(topic[cleanupPolicy], "compact")}, err
}

const cleanupPolicy = "cleanup.policy"

func keepMarks(ctx context.Context, admin *kadm.Client, name string) error {
	marks, err := settings(ctx, admin, name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		// Only full segments are compacted, so small ones keep the topic quick to read.
		_, err = admin.CreateTopic(ctx, 1, -1, map[string]*string{cleanupPolicy: new("compact"), "segment.bytes": new("1048576")}, name)
		if errors.Is(err, kerr.TopicAlreadyExists) {
			err = nil
		}
	} else if err == nil && marks[cleanupPolicy] != "compact" {
		err = driver.Fatal(fmt.Errorf("its %s is %q, which would delete them; set it to compact", cleanupPolicy, marks[cleanupPolicy]))
	}
	if err != nil {
		return fmt.Errorf("the topic for the sink's marks, %s: %w", name, err)
	}
	return nil
}

func settings(ctx context.Context, admin *kadm.Client, topic string) (map[string]string, error) {
	all, err := admin.DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return nil, err
	}
	found, err := all.On(topic, nil)
	values := map[string]string{}
	for _, setting := range found.Configs {
		values[setting.Key] = setting.MaybeValue()
	}
	return values, errors.Join(err, found.Err)
}
