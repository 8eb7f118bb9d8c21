package nats

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

// Source reads a Stream as one split, exactly once. With no Stream it subscribes to
// a subject of core NATS, which is at most once: what is published while the job is
// down is gone. What does arrive waits in a journal in the job's storage.
func Source[T any](cfg Config, f format.Format[T]) driver.Source[Message[T]] {
	if cfg.Stream == "" {
		return subscribe(cfg, f)
	}
	return input[T]{&server{cfg: cfg}, f}
}

type input[T any] struct {
	*server
	format format.Format[T]
}

func (in input[T]) Validate() error {
	return errors.Join(in.cfg.validate(), framing.ValidateFor("a message", in.format))
}

func (in input[T]) Bounded() bool { return in.cfg.EndLatest }

// A place is a reader's position: after one sequence, and up to another.
type place struct{ after, end uint64 }

const placeForm = "%d to %d"

func (p place) String() string { return fmt.Sprintf(placeForm, p.after, p.end) }

func (in input[T]) Splits(ctx context.Context) ([]driver.Split, error) {
	_, stream, err := in.stream(ctx)
	if err != nil {
		return nil, in.cfg.explain(err)
	}
	info := stream.CachedInfo()
	if info.Config.Retention != jetstream.LimitsPolicy {
		return nil, in.cfg.explain(driver.Fatal(errors.New("it drops messages once they are read, so they cannot be replayed; give it the retention policy limits")))
	}
	split, start := driver.Split{ID: in.cfg.Stream}, place{max(info.State.FirstSeq, 1) - 1, math.MaxUint64}
	if in.cfg.StartLatest {
		start.after = info.State.LastSeq
	}
	if in.Bounded() {
		start.end, split.Size, split.Version = info.State.LastSeq, int64(info.State.LastSeq), fmt.Sprint(info.State.LastSeq)
	}
	split.Start = start.String()
	return []driver.Split{split}, nil
}

func (in input[T]) Open(ctx context.Context, split, pos string) (driver.Reader[Message[T]], error) {
	var at place
	if _, err := fmt.Sscanf(pos, placeForm, &at.after, &at.end); err != nil || split != in.cfg.Stream {
		return nil, driver.Fatal(fmt.Errorf("the job has been reading %s, not %s; to read another stream, give the source another name", split, in.cfg.Stream))
	}
	_, stream, err := in.stream(ctx)
	if err != nil {
		return nil, in.cfg.explain(err)
	}
	return &reader[T]{cursor{stream: stream, filter: in.cfg.filter(), place: at, skipExpired: in.cfg.SkipExpired}, in}, nil
}

// A cursor follows the messages of a stream that match a filter.
type cursor struct {
	stream jetstream.Stream
	filter string
	place
	skipExpired, headersOnly bool
	// messages is nil until the first wait.
	messages jetstream.MessagesContext
	// stalls counts the waits in a row that brought nothing, although there was more.
	stalls int
}

// each calls f with the next messages, at most n, and reports whether there are no more.
func (c *cursor) each(ctx context.Context, n int, f func(jetstream.Msg, *jetstream.MsgMetadata)) (caughtUp bool, err error) {
	if c.messages == nil {
		if caughtUp, err = c.probe(ctx); err == nil && c.after < c.end {
			err = c.consume(ctx)
		}
		if err != nil || caughtUp {
			return caughtUp, err
		}
	}
	waiting, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	within := []jetstream.NextOpt{jetstream.NextContext(waiting)}
	var gap uint64 // the first sequence that was passed over
	for got := 0; got < n && !caughtUp && c.after < c.end; got++ {
		msg, err := c.messages.Next(within...)
		if errors.Is(err, context.DeadlineExceeded) && got > 0 {
			break
		} else if errors.Is(err, context.DeadlineExceeded) {
			return c.quiet(ctx)
		} else if err != nil {
			return false, err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return false, err
		}
		seq := meta.Sequence.Stream
		if c.stalls = 0; seq <= c.after {
			continue
		} else if seq > c.after+1 && gap == 0 {
			gap = c.after + 1
		}
		if c.after, caughtUp = seq, meta.NumPending == 0; seq <= c.end {
			f(msg, meta)
		}
	}
	if gap > 0 {
		_, err = c.holds(ctx, gap)
	}
	return caughtUp, err
}

// quiet follows a wait that brought nothing. The client hides a lost consumer, so
// one that stays behind is given up.
func (c *cursor) quiet(ctx context.Context) (caughtUp bool, err error) {
	const mostStalls = 10
	if caughtUp, err = c.probe(ctx); caughtUp || err != nil {
		return caughtUp, err
	} else if c.stalls++; c.stalls == mostStalls {
		return false, errors.New("it has messages, but its consumer has stopped giving them")
	}
	return false, nil
}

func (c *cursor) consume(ctx context.Context) error {
	consumer, err := c.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{c.filter}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: c.after + 1,
		HeadersOnly: c.headersOnly, InactiveThreshold: time.Minute, MaxResetAttempts: 1,
	})
	if err == nil {
		c.messages, err = consumer.Messages(jetstream.PullMaxMessages(2000))
	}
	return err
}

// holds checks that the stream has dropped nothing from a sequence on, which the
// server would pass over in silence. It returns the stream's last sequence.
func (c *cursor) holds(ctx context.Context, seq uint64) (last uint64, err error) {
	info, err := c.stream.Info(ctx)
	switch {
	case err != nil:
		return 0, err
	case info.State.FirstSeq > seq && seq <= c.end && !c.skipExpired:
		return 0, driver.Fatal(fmt.Errorf("it is to be read from sequence %d, but has dropped all before %d; "+
			"to go on without those messages, set SkipExpired (skip_expired=true)", seq, info.State.FirstSeq))
	case info.State.LastSeq < c.after:
		return 0, driver.Fatal(fmt.Errorf("it was read up to sequence %d, but ends at %d: it was made anew, or has lost messages; "+
			"to read it afresh, give the source another name", c.after, info.State.LastSeq))
	}
	return info.State.LastSeq, nil
}

// probe asks the server whether any message is waiting. If none is, the cursor moves
// past those of other subjects, so that it does not mind when they expire.
func (c *cursor) probe(ctx context.Context) (caughtUp bool, err error) {
	last, err := c.holds(ctx, c.after+1)
	if err != nil || last == c.after {
		return true, err
	}
	if _, err = c.stream.GetMsg(ctx, c.after+1, jetstream.WithGetMsgSubject(c.filter)); !errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, err
	}
	if _, err = c.holds(ctx, c.after+1); err == nil {
		c.after = last
	}
	return true, err
}

func (c *cursor) Close() error {
	if c.messages != nil {
		c.messages.Stop()
	}
	return nil
}

type reader[T any] struct {
	cursor
	in input[T]
}

func (r *reader[T]) Read(ctx context.Context, b *driver.Batch[Message[T]]) (string, error) {
	caughtUp, err := r.each(ctx, b.Room(), func(msg jetstream.Msg, meta *jetstream.MsgMetadata) {
		b.Decode(msg.Data(), int64(meta.Sequence.Stream), func(data []byte, m *Message[T]) error {
			m.Subject, m.Headers, m.Time, m.Sequence = msg.Subject(), msg.Headers(), meta.Timestamp.UTC(), meta.Sequence.Stream
			return r.in.format.Decode(data, &m.Value)
		})
	})
	if err != nil {
		return "", r.in.cfg.explain(err)
	} else if r.after >= r.end {
		return r.String(), io.EOF
	} else if caughtUp {
		b.CaughtUp()
	}
	return r.String(), nil
}
