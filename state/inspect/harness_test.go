package inspect_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/state/inspect"
	"github.com/tideway/tideway/stream"
)

type event struct {
	Key string
	At  int64 // seconds
	N   int64
}

func (e event) at() time.Time { return time.Unix(e.At, 0) }
func (e event) key() string   { return e.Key }
func (e event) n() int64      { return e.N }

// events is a source that gives its records and then stays open.
type events []event

func (events) Bounded() bool { return false }

func (events) Splits(context.Context) ([]stream.Split, error) {
	return []stream.Split{{ID: "only", Start: "0"}}, nil
}

func (e events) Open(_ context.Context, _, pos string) (stream.Reader[event], error) {
	next, err := strconv.Atoi(pos)
	return &cursor{e, next}, err
}

type cursor struct {
	events
	next int
}

func (c *cursor) Read(ctx context.Context, b *stream.Batch[event]) (string, error) {
	if c.next == len(c.events) {
		<-ctx.Done()
		return "", ctx.Err()
	}
	for ; b.Room() > 0 && c.next < len(c.events); c.next++ {
		b.Add(c.events[c.next], int64(c.next))
	}
	return strconv.Itoa(c.next), nil
}

func (*cursor) Close() error { return nil }

func discard[T any](in stream.Stream[T], name string) {
	stream.Write(in, name, stream.SinkFunc(stream.SinkConfig{}, func(context.Context, *stream.Parcel[T]) error { return nil }))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A run is a direct run that is suspended whenever it has read all that it was given.
type run struct {
	*testing.T
	cfg   stream.Config
	delay time.Duration
	build func(stream.Stream[event])
}

func newRun(t *testing.T, parallelism int, delay time.Duration, build func(stream.Stream[event])) *run {
	t.Parallel()
	return &run{t, stream.Config{Parallelism: parallelism, Storage: t.TempDir(), CheckpointInterval: 10 * time.Millisecond}, delay, build}
}

func (r *run) feed(all events) {
	r.Helper()
	ctx, suspend := context.WithCancel(r.Context())
	defer suspend()
	r.cfg.Watch = func(stream.Status) {
		if origin, _ := r.newest(ctx); origin.Ref.Epoch > 0 {
			if m, _, err := origin.Load(ctx); err == nil && report.Sum(m.Totals.Read) == int64(len(all)) {
				suspend()
			}
		}
	}
	err := stream.Run(ctx, "job", r.cfg, func(job *stream.Job) {
		r.build(stream.Read(job, "in", all, stream.EventTime(event.at).MaxDelay(r.delay)))
	})
	if !errors.Is(err, stream.ErrSuspended) {
		r.Fatal(err)
	}
}

func (r *run) newest(ctx context.Context) (checkpoint.Origin, error) {
	origin, _, err := process.StoredRun(ctx, r.cfg.Storage)
	return origin, err
}

func (r *run) read(f func(*inspect.Snapshot) error) {
	r.Helper()
	must(r.T, inspect.Read(r.Context(), r.newest, f))
}

// short makes the JSON of an entry easy to write in a test.
var short = strings.NewReplacer(`1970-01-01T00:`, "", `Z"`, "", `"`, "")

func (r *run) text(e inspect.Entry) string {
	text, err := json.Marshal(e)
	must(r.T, err)
	return short.Replace(string(text))
}

// has expects a step's entries, in any order, and its counts.
func (r *run) has(step string, keys, records int64, want ...string) {
	r.Helper()
	var got []string
	r.read(func(s *inspect.Snapshot) error {
		steps, err := s.Steps(r.Context())
		must(r.T, err)
		if sum := steps[slices.IndexFunc(steps, func(s inspect.Step) bool { return s.Name == step })]; sum.Keys != keys || sum.Records != records {
			r.Errorf("%s: got %+v, want %d keys and %d records", step, sum, keys, records)
		}
		return s.Each(r.Context(), step, func(e inspect.Entry) error { got = append(got, r.text(e)); return nil })
	})
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.Errorf("%s has\n%.2000s\nwant\n%.2000s", step, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
