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

	"github.com/tideway/tideway/stream/driver"
)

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
	client, err := w.client()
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

// keepMarks makes the topic for marks, or checks that the one that is there never expires them.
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
