package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

const marksBucket = "tideway-marks"

// A mark cannot be written atomically with a chunk, and a stream knows a repeated
// ID for only minutes. So a lane's mark first says where in the stream a chunk is
// about to go. Whoever finds it so, however much later, looks there for what arrived.
type mark struct {
	broker.Mark
	// Since, unless it is zero, is the first sequence that an unfinished chunk may have.
	Since    uint64
	revision uint64
}

// A target is a stream, opened for one delivery. Only exactly once has marks.
type target struct {
	cfg    *Config
	js     jetstream.JetStream
	stream jetstream.Stream
	marks  jetstream.KeyValue
}

// openStream checks that the stream takes the sink's subjects, and makes the bucket of marks if need be.
func (s *server) openStream(ctx context.Context) (t target, err error) {
	t.cfg = &s.cfg
	if t.js, t.stream, err = s.stream(ctx); err != nil {
		return t, err
	}
	// A pattern's last wildcard stands for more words than "*" does.
	settings, subject := t.stream.CachedInfo().Config, strings.Replace(s.cfg.Subject, ">", "*.*", 1)
	if !slices.ContainsFunc(settings.Subjects, func(p string) bool { return matches(p, s.cfg.Subject, true) && matches(p, subject, true) }) {
		return t, driver.Fatal(fmt.Errorf("it takes the subjects %q, which do not cover %s", settings.Subjects, s.cfg.Subject))
	} else if s.cfg.Delivery.Guarantee != driver.ExactlyOnce {
		return t, nil
	}
	if t.marks, err = t.js.KeyValue(ctx, marksBucket); errors.Is(err, jetstream.ErrBucketNotFound) {
		t.marks, err = t.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: marksBucket, Replicas: settings.Replicas})
	}
	return t, err
}

func (s *server) store(ctx context.Context, p *driver.Parcel[[]byte]) error {
	t, err := s.openStream(ctx)
	if err != nil {
		return err
	}
	defer t.js.CleanupPublisher()
	// The search of a busy stream may take longer than a chunk is given.
	return broker.Chunks(ctx, p, chunkSize, func(_ context.Context, c broker.Chunk) error { return t.write(ctx, c) })
}

// write sends what the lane's mark has not passed. It saves the mark twice: before, with
// Since, and after, without. So a mark that has Since is of a try that was cut short.
func (t *target) write(ctx context.Context, c broker.Chunk) error {
	most := t.js.Conn().MaxPayload()
	if limit := t.stream.CachedInfo().Config.MaxMsgSize; limit > 0 {
		most = min(most, int64(limit))
	}
	msgs := messages(c, most)
	if t.marks == nil {
		return t.send(ctx, msgs)
	}
	m, err := t.load(ctx, c.Lane)
	if err != nil || c.Written(m.Mark) == len(msgs) {
		return err
	}
	info, err := t.stream.Info(ctx)
	if err != nil {
		return err
	} else if m.Seq < c.Seq {
		m.Mark = broker.Mark{Seq: c.Seq}
	} else if m.Since > 0 && info.Config.Retention == jetstream.LimitsPolicy {
		stored, err := t.search(ctx, c.ID, place{m.Since - 1, info.State.LastSeq})
		if err != nil {
			return err
		}
		for stored[messageID(c.ID, m.Done)] || m.Done >= c.First && m.Done < c.End().Done && msgs[m.Done-c.First] == nil {
			m.Done++
		}
	}
	m.Since = info.State.LastSeq + 1
	if err := t.save(ctx, c.Lane, &m); err != nil {
		return err
	} else if err := t.send(ctx, msgs[c.Written(m.Mark):]); err != nil {
		return err
	}
	m.Done, m.Since = max(m.Done, c.End().Done), 0
	return t.save(ctx, c.Lane, &m)
}

func (t *target) load(ctx context.Context, lane string) (m mark, err error) {
	entry, err := t.marks.Get(ctx, lane)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return m, nil
	} else if err != nil {
		return m, err
	}
	m.revision = entry.Revision()
	return m, json.Unmarshal(entry.Value(), &m)
}

// save fails if another process has moved the mark since it was loaded.
func (t *target) save(ctx context.Context, lane string, m *mark) error {
	value, err := json.Marshal(m)
	if err == nil {
		m.revision, err = t.marks.Update(ctx, lane, value, m.revision)
	}
	return err
}

// search returns the IDs of a parcel's messages that one try stored in a stretch of
// the stream. A try is soon over, so it looks only a little past the stretch's start.
func (t *target) search(ctx context.Context, parcel string, within place) (map[string]bool, error) {
	stored := map[string]bool{}
	c := cursor{stream: t.stream, filter: t.cfg.Subject, place: within, skipExpired: true, headersOnly: true}
	var first, last time.Time
	var err error
	for caughtUp := false; err == nil && !caughtUp && c.after < c.end && last.Sub(first) < 2*broker.Patience; {
		caughtUp, err = c.each(ctx, 1000, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) {
			if last = meta.Timestamp; first.IsZero() {
				first = last
			}
			if id := msg.Headers().Get(natsgo.MsgIdHdr); strings.HasPrefix(id, parcel) {
				stored[id] = true
			}
		})
	}
	return stored, errors.Join(err, c.Close())
}

// send publishes messages and waits until all are stored. The client's own retries
// are off, since they would change the order.
func (t *target) send(ctx context.Context, msgs []*natsgo.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, broker.Patience)
	defer cancel()
	acks, once := make([]jetstream.PubAckFuture, 0, len(msgs)), []jetstream.PublishOpt{jetstream.WithRetryAttempts(0)}
	for _, msg := range msgs {
		if msg == nil {
			continue
		} else if err := ctx.Err(); err != nil {
			return err
		}
		ack, err := t.js.PublishMsgAsync(msg, once...)
		if err != nil {
			return err
		}
		acks = append(acks, ack)
	}
	select {
	case <-t.js.PublishAsyncComplete():
	case <-ctx.Done():
		return fmt.Errorf("it has not acknowledged its messages: %w", ctx.Err())
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
