package streamtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tideway/tideway/stream"
)

// A SinkTrial tells [CheckSink] how to work a sink whose destination begins empty.
type SinkTrial[T any] struct {
	// Sink returns a new value, as each process would make.
	Sink func() stream.Sink[T]
	// Record makes the record of some number. Those of one key must keep their order.
	Record func(number int, key string) T
	// Read returns the numbers of all the records at the destination, with any
	// repeats, in the order in which it took them.
	Read func(ctx context.Context) ([]int, error)
	// Unordered is for a destination that keeps no order.
	Unordered bool
}

// CheckSink writes to a sink with the real engine. It crashes the job before and
// after commits, and in the middle of and after deliveries, and restores it at
// other parallelisms. It delivers parcels twice, from two processes at once, and
// from one that froze and woke. It fails the test unless the records arrive as the
// sink's Config promises. Parcels are sealed at every checkpoint, whatever that says.
func CheckSink[T any](t testing.TB, trial SinkTrial[T]) {
	t.Helper()
	if err := checkSink(t, trial); err != nil {
		t.Fatalf("the sink does not conform: %v", err)
	}
}

func checkSink[T any](t testing.TB, trial SinkTrial[T]) error {
	if trial.Sink == nil || trial.Record == nil || trial.Read == nil {
		return errors.New("a SinkTrial needs Sink, Record and Read")
	}
	sample := trial.Sink()
	cfg := sample.Config()
	if err := closeConnector(sample); err != nil {
		return err
	}
	records := &pacedRecords[T]{record: trial.Record}
	o := &sinkOrdeal[T]{ordeal: newOrdeal(t, records.commit), newSink: trial.Sink, records: records, once: cfg.Guarantee == stream.AtMostOnce}
	if err := o.write(); err != nil {
		return err
	}
	numbers, err := trial.Read(t.Context())
	if err != nil {
		return fmt.Errorf("read the destination: %w", err)
	}
	got := make([]arrival, len(numbers))
	for i, n := range numbers {
		got[i] = arrival{n, pacedKey(n)}
	}
	if cfg.Repeats {
		cfg.Guarantee = max(cfg.Guarantee, stream.AtLeastOnce)
	}
	return o.judgeArrivals(cfg.Guarantee, records.end*pacedSplits, got, !trial.Unordered)
}

// pacedRecords is a source that gives a few records an epoch, for a few epochs after
// each delivery, until it is told to finish. Each key is a split.
type pacedRecords[T any] struct {
	record func(int, string) T

	commits, deliveries atomic.Int64

	mu sync.Mutex
	// furthest and end are positions. An end of zero is none yet.
	furthest, end int
}

const pacedSplits = 4

func pacedKey(number int) string { return "key" + strconv.Itoa(number%pacedSplits) }

func (p *pacedRecords[T]) commit() { p.commits.Add(1) }

func (p *pacedRecords[T]) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end = p.furthest + 1
}

func (*pacedRecords[T]) Bounded() bool { return true }

func (*pacedRecords[T]) Splits(context.Context) (splits []stream.Split, _ error) {
	for i := range pacedSplits {
		splits = append(splits, stream.Split{ID: strconv.Itoa(i), Start: "0"})
	}
	return splits, nil
}

func (p *pacedRecords[T]) Open(_ context.Context, split, pos string) (stream.Reader[T], error) {
	r := &pacedReader[T]{source: p, commits: -1}
	_, err := fmt.Sscan(split+" "+pos, &r.split, &r.pos)
	return r, err
}

type pacedReader[T any] struct {
	source              *pacedRecords[T]
	split, pos, reads   int
	commits, deliveries int64
}

func (r *pacedReader[T]) Read(_ context.Context, b *stream.Batch[T]) (_ string, err error) {
	const portion, mostReads = 4, 6
	p, to := r.source, r.pos
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := p.deliveries.Load(); n != r.deliveries {
		r.deliveries, r.reads = n, 0
	}
	if p.end > 0 {
		to, err = p.end, io.EOF
	} else if n := p.commits.Load(); n != r.commits && r.reads < mostReads {
		to, r.commits, r.reads = to+portion, n, r.reads+1
	}
	for ; r.pos < to; r.pos++ {
		n := r.pos*pacedSplits + r.split
		b.Add(p.record(n, pacedKey(n)), int64(r.pos))
	}
	p.furthest = max(p.furthest, r.pos)
	return strconv.Itoa(r.pos), err
}

func (*pacedReader[T]) Close() error { return nil }
