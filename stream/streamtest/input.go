package streamtest

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/stream"
)

// An In is a source that the test feeds.
type In[T any] struct {
	// Stream is its records.
	Stream stream.Stream[T]

	h     *Harness
	name  string
	timed bool
	feed  *feed[T]
}

// input is an In of any type.
type input interface {
	mark(time.Time)
	// taken reports whether all that it was given is in an epoch.
	taken(*checkpoint.Manifest) bool
}

// Input adds a source whose records have the event time that at gives them, or no
// time if at is nil. Only the test moves its watermark.
func Input[T any](h *Harness, at func(T) time.Time) *In[T] {
	h.t.Helper()
	if at == nil {
		return newInput[T](h)
	}
	in := newInput(h, stream.EventTime(at).FromReader())
	in.timed = true
	return in
}

// IngestionInput adds a source whose records have the time of the harness's clock.
func IngestionInput[T any](h *Harness) *In[T] {
	h.t.Helper()
	return newInput(h, stream.IngestionTime[T]())
}

func newInput[T any](h *Harness, t ...stream.Time[T]) *In[T] {
	h.t.Helper()
	in := &In[T]{h: h, name: h.name("input", len(h.inputs))}
	in.feed = &feed[T]{splits: make([][]entry[T], h.splits), grown: make(chan struct{})}
	in.Stream, h.inputs = stream.Read(h.Job, in.name, in.feed, t...), append(h.inputs, in)
	return in
}

// Send gives the job copies of some records. Under [Check], those of one call may
// come in any order, as if from several partitions; calls keep their order.
func (in *In[T]) Send(records ...T) {
	in.h.t.Helper()
	in.h.open("Send")
	if records = slices.Clone(records); in.h.reversed {
		slices.Reverse(records)
	}
	size := max(1, len(records))
	if in.h.restarts {
		size = 1 + (len(records)-1)/mostRestarts
	}
	for some := range slices.Chunk(records, size) {
		in.feed.deal(some)
		in.h.step()
	}
}

// mostRestarts bounds the time that one Send takes.
const mostRestarts = 16

// Watermark moves this input's watermark alone.
func (in *In[T]) Watermark(t time.Time) {
	in.h.t.Helper()
	if in.h.open("Watermark"); !in.timed {
		in.h.t.Fatalf("streamtest: %s has no event time, and so no watermark: give Input a function", in.name)
	}
	in.mark(t)
	in.h.step()
}

func (in *In[T]) mark(t time.Time) {
	if in.timed {
		in.feed.mark(t)
	}
}

func (in *In[T]) taken(m *checkpoint.Manifest) bool {
	source, least := m.Sources[in.name], int64(watermark.End)
	for i, split := range source.Splits {
		if rest, _ := in.feed.from(i, 0); split.Position != strconv.Itoa(len(rest)) {
			return false
		}
		least = min(least, split.Watermark)
	}
	// A task with no split learns the watermark from the lead, a little later.
	return len(source.Splits) == in.h.splits && source.Watermark >= least
}

// A feed is the source behind an In. A position is a number of entries.
type feed[T any] struct {
	mu     sync.Mutex
	splits [][]entry[T]
	sent   int
	// grown is closed, and replaced, when entries are added.
	grown chan struct{}
}

// An entry is a record or a watermark.
type entry[T any] struct {
	record    T
	offset    int
	watermark *time.Time
}

func (f *feed[T]) grow(add func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	add()
	close(f.grown)
	f.grown = make(chan struct{})
}

func (f *feed[T]) deal(records []T) {
	shape := codec.ShapeOf[T]()
	f.grow(func() {
		for i := range records {
			split := &f.splits[f.sent%len(f.splits)]
			*split = append(*split, entry[T]{record: shape.Clone(&records[i]), offset: f.sent})
			f.sent++
		}
	})
}

func (f *feed[T]) mark(t time.Time) {
	f.grow(func() {
		for i := range f.splits {
			f.splits[i] = append(f.splits[i], entry[T]{watermark: &t})
		}
	})
}

func (f *feed[T]) from(split, pos int) ([]entry[T], <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.splits[split][pos:], f.grown
}

func (*feed[T]) Bounded() bool { return false }

func (f *feed[T]) Splits(context.Context) ([]stream.Split, error) {
	splits := make([]stream.Split, len(f.splits))
	for i := range splits {
		splits[i] = stream.Split{ID: strconv.Itoa(i), Start: "0"}
	}
	return splits, nil
}

func (f *feed[T]) Open(_ context.Context, split, pos string) (_ stream.Reader[T], err error) {
	r := &reader[T]{feed: f}
	if r.split, err = strconv.Atoi(split); err == nil {
		r.pos, err = strconv.Atoi(pos)
	}
	return r, err
}

type reader[T any] struct {
	feed       *feed[T]
	split, pos int
	caughtUp   bool
}

func (r *reader[T]) Read(ctx context.Context, b *stream.Batch[T]) (string, error) {
	rest, grown := r.feed.from(r.split, r.pos)
	if len(rest) == 0 && r.caughtUp {
		select {
		case <-grown:
			return r.Read(ctx, b)
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	for marked := false; len(rest) > 0 && b.Room() > 0 && !marked; rest, r.pos = rest[1:], r.pos+1 {
		if marked = rest[0].watermark != nil; marked {
			b.Watermark(*rest[0].watermark)
		} else {
			b.Add(rest[0].record, int64(rest[0].offset))
		}
	}
	if r.caughtUp = len(rest) == 0; r.caughtUp {
		b.CaughtUp()
	}
	return strconv.Itoa(r.pos), nil
}

func (*reader[T]) Close() error { return nil }
