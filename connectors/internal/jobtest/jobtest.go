// Package jobtest runs jobs in the background of a connector's tests.
package jobtest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
)

// A Record is what the tests send.
type Record struct {
	N    int    `json:"n"`
	Text string `json:"text,omitempty"`
}

// Records is a source of the records numbered below count, in one split.
func Records(count int, text string) stream.Source[Record] {
	return generate.Source(int64(count), func(i int64, r *Record) { *r = Record{int(i), text} }).In(1)
}

// Numbers returns the numbers from one up to another.
func Numbers(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// A List gathers values from any goroutine.
type List[T any] struct {
	mu     sync.Mutex
	values []T
}

// Add appends values.
func (l *List[T]) Add(values ...T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, values...)
}

// All returns a copy of the values.
func (l *List[T]) All() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.values)
}

// Collect is a sink that lists its records' numbers.
func Collect(into *List[int]) stream.Sink[Record] {
	return stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[Record]) error {
		return p.Each(func(_ int, r Record) error { into.Add(r.N); return nil })
	})
}

// Eventually waits for a condition. Its patience is there to end a hang.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// A Run is a job in the background, which ends with its test.
type Run struct {
	t      testing.TB
	cancel context.CancelFunc
	done   chan struct{}
	err    error

	mu     sync.Mutex
	status stream.Status
}

// Start runs a job, or resumes the one in the storage folder.
func Start(t testing.TB, storage string, build func(*stream.Job)) *Run {
	ctx, cancel := context.WithCancel(context.Background())
	r := &Run{t: t, cancel: cancel, done: make(chan struct{})}
	cfg := stream.Config{Storage: storage, Parallelism: 2, CheckpointInterval: 20 * time.Millisecond, Log: slog.New(slog.DiscardHandler)}
	if _, benchmark := t.(*testing.B); benchmark {
		cfg.Parallelism, cfg.CheckpointInterval = 1, 0
	}
	cfg.Watch = func(s stream.Status) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.status = s
	}
	go func() {
		defer close(r.done)
		r.err = stream.Run(ctx, "test", cfg, build)
	}()
	t.Cleanup(func() { cancel(); <-r.done })
	return r
}

// Status returns the latest look at the job.
func (r *Run) Status() stream.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// Err waits for the job to end, and returns its error.
func (r *Run) Err() error {
	<-r.done
	return r.err
}

// Wait waits for the job to finish or be suspended.
func (r *Run) Wait() stream.Status {
	r.t.Helper()
	if err := r.Err(); err != nil && !errors.Is(err, stream.ErrSuspended) {
		r.t.Fatal(err)
	}
	return r.Status()
}

// Suspend does what Ctrl-C does.
func (r *Run) Suspend() stream.Status {
	r.t.Helper()
	r.cancel()
	return r.Wait()
}
