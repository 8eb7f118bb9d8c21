package nats

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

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
