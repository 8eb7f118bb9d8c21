package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tideway/tideway/connectors/internal/broker"
)

// A Position is a place in each partition of a topic.
type Position struct {
	kind positionKind
	time time.Time
}

type positionKind int

const (
	unset positionKind = iota
	earliest
	latest
	committed
	timed
)

// Earliest is before the oldest record that a partition has.
func Earliest() Position { return Position{kind: earliest} }

// Latest is after the newest committed record, when the job first starts.
func Latest() Position { return Position{kind: latest} }

// Committed is where Config.Group has got to, or else [Earliest].
func Committed() Position { return Position{kind: committed} }

// At is before the first record whose timestamp is t or later, or else [Latest].
func At(t time.Time) Position { return Position{timed, t} }

func positionIn(u *broker.URL, setting string) Position {
	text := u.Text(setting)
	if p, ok := map[string]Position{"": {}, "earliest": Earliest(), "latest": Latest(), "committed": Committed()}[text]; ok {
		return p
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		u.Refuse(setting, "earliest, latest, committed or a time like 2026-01-02T15:04:05Z")
	}
	return At(t)
}

// offsets has an offset for each partition of a topic.
type offsets map[int32]int64

func listed(list kadm.ListedOffsets, err error) (offsets, error) {
	found := offsets{}
	list.Each(func(o kadm.ListedOffset) { found[o.Partition] = o.Offset })
	return found, errors.Join(err, list.Error())
}

// resolve makes a position concrete.
func (c *Config) resolve(ctx context.Context, admin *kadm.Client, p Position) (offsets, error) {
	switch p.kind {
	case latest:
		return listed(admin.ListCommittedOffsets(ctx, c.Topic))
	case timed:
		return listed(admin.ListOffsetsAfterMilli(ctx, max(0, p.time.UnixMilli()), c.Topic))
	}
	found, err := listed(admin.ListStartOffsets(ctx, c.Topic))
	if err != nil || p.kind != committed {
		return found, err
	}
	group, err := admin.FetchOffsets(ctx, c.Group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return found, nil
	}
	for partition, o := range group[c.Topic] {
		if o.At >= 0 {
			found[partition] = o.At
		}
	}
	return found, errors.Join(err, group.Error())
}

// A place is a reader's position. Its end is endless for an unbounded source, and
// the topic's ID tells a topic from a later one of the same name.
type place struct {
	next, end int64
	topicID   string
}

const (
	endless   = -1
	placeForm = "%d to %d in %s"
)

func (p place) String() string { return fmt.Sprintf(placeForm, p.next, p.end, p.topicID) }

func (p place) ended() bool { return p.end != endless && p.next >= p.end }
