package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

// An Input is a source of a topic's records. Make one with [Source].
type Input[T any] struct {
	*topic
	format format.Format[T]
}

// Source reads the committed records of a topic, exactly once. Each partition is
// a split, and one that is added later is read from its beginning.
func Source[T any](cfg Config, f format.Format[T]) Input[T] {
	return Input[T]{&topic{cfg: cfg}, f}
}

// Validate reports settings that cannot work.
func (in Input[T]) Validate() error {
	return errors.Join(in.cfg.validate(), framing.ValidateFor("a message", in.format))
}

// Open reads a partition.
func (in Input[T]) Open(ctx context.Context, split, pos string) (driver.Reader[Message[T]], error) {
	p, err := in.open(ctx, split, pos)
	if err != nil {
		return nil, in.cfg.explain(err)
	}
	return &reader[T]{p, in.format}, nil
}

// A topic is the part of a source that does not depend on its record type.
type topic struct {
	connection

	mu     sync.Mutex
	splits []driver.Split
}

// Bounded reports whether the source has an End.
func (t *topic) Bounded() bool { return t.cfg.End.kind != unset }

func (t *topic) describe(ctx context.Context) (*kgo.Client, kadm.TopicDetail, error) {
	client, err := t.client()
	if err != nil {
		return nil, kadm.TopicDetail{}, err
	}
	topics, err := kadm.NewClient(client).ListTopicsWithInternal(ctx, t.cfg.Topic)
	return client, topics[t.cfg.Topic], cmp.Or(err, topics.Error())
}

// Splits lists the partitions.
func (t *topic) Splits(ctx context.Context) ([]driver.Split, error) {
	ctx, cancel := context.WithTimeout(ctx, broker.Patience)
	defer cancel()
	t.mu.Lock()
	defer t.mu.Unlock()
	client, detail, err := t.describe(ctx)
	if t.splits == nil {
		err = mustExist(err)
	}
	if err == nil && (t.Bounded() || len(detail.Partitions) != len(t.splits)) {
		var splits []driver.Split
		if splits, err = t.list(ctx, kadm.NewClient(client), detail); err == nil {
			t.splits = splits
		}
	}
	return t.splits, t.cfg.explain(err)
}

func (t *topic) list(ctx context.Context, admin *kadm.Client, detail kadm.TopicDetail) (splits []driver.Split, err error) {
	var at [3]offsets
	for i, p := range []Position{Earliest(), t.cfg.Start, t.cfg.End} {
		if at[i], err = t.cfg.resolve(ctx, admin, p); err != nil {
			return nil, err
		} else if len(at[i]) < len(detail.Partitions) {
			return nil, errors.New("its partitions are changing")
		}
	}
	for n := range int32(len(detail.Partitions)) {
		split, start := driver.Split{ID: fmt.Sprintf("%s/%d", t.cfg.Topic, n)}, place{at[1][n], endless, detail.ID.String()}
		if t.Bounded() {
			start.end = at[2][n]
			split.Size, split.Version = start.end, fmt.Sprint(start.end, detail.ID)
		}
		split.Start = start.String()
		if start.next = at[0][n]; t.cfg.Start.kind == latest {
			split.Beginning = start.String()
		}
		splits = append(splits, split)
	}
	return splits, nil
}

func (t *topic) parse(split, pos string) (partition int32, at place, err error) {
	number, ours := strings.CutPrefix(split, t.cfg.Topic+"/")
	n, err := strconv.ParseInt(number, 10, 32)
	if _, bad := fmt.Sscanf(pos, placeForm, &at.next, &at.end, &at.topicID); bad != nil || err != nil || !ours {
		return 0, at, driver.Fatal(fmt.Errorf("the saved split %s is not one of its partitions; to read another topic, give the source another name", split))
	}
	return int32(n), at, nil
}

// Release publishes a partition's offset for the Group.
func (t *topic) Release(ctx context.Context, split, pos string) error {
	if t.cfg.Group == "" {
		return nil
	}
	partition, at, err := t.parse(split, pos)
	if err != nil {
		return err
	}
	client, err := t.client()
	if err != nil {
		return err
	}
	var reached kadm.Offsets
	reached.AddOffset(t.cfg.Topic, partition, at.next, -1)
	return t.cfg.explain(kadm.NewClient(client).CommitAllOffsets(ctx, t.cfg.Group, reached))
}
