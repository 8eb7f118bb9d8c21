package nats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideway/tideway/stream/driver"
)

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
