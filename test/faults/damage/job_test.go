package damage

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/journal"
	"github.com/tideway/tideway/stream"
)

// The job receives the numbers below total, a few to a segment of its journal. The
// run that is damaged has read those below half, and delivered nothing.
const (
	total, half = 100, 60
	perSegment  = 10
	keys        = 7
	window      = 25
	// last comes after the damage, and closes every window.
	last = 1000
	// patience ends a hang.
	patience = time.Minute
)

// want lists the rows of the job: each key's running sums, and each window's sum.
func want() (rows []int64) {
	var byKey [keys]int64
	var byWindow [total / window]int64
	for n := range int64(total) {
		byKey[n%keys] += n
		byWindow[n/window] += n
		rows = append(rows, n*1e6+byKey[n%keys])
	}
	for _, sum := range byWindow {
		rows = append(rows, -sum)
	}
	slices.Sort(rows)
	return rows
}

type history struct{ Seen stream.List[int64] }

// An outside is what an attempt of the job reads from and writes to.
type outside struct {
	journal.Input[int64]
	// reading is told of each number as it is decoded.
	reading func(int64)
	deliver func(context.Context, *stream.Parcel[int64]) error
	// ended is called once last has been handled.
	ended func()
}

func (o outside) Decode(message []byte, n *int64) error {
	err := o.Input.Decode(message, n)
	o.reading(*n)
	return err
}

func (o outside) build(job *stream.Job) {
	in := stream.Read[int64](job, "numbers", o, stream.EventTime(time.UnixMilli).MaxDelay(0))
	sums := stream.Process(stream.KeyBy(in, func(n int64) int64 { return n % keys }), "sums", o.add, nil)
	windows := stream.Aggregate(stream.All(in), "windows", stream.Tumbling(window*time.Millisecond), stream.Sum(func(n int64) int64 { return n }))
	sink := stream.SinkFunc(stream.SinkConfig{}, o.deliver)
	stream.Write(sums, "by key", sink)
	stream.Write(stream.Map(windows, func(r stream.Result[struct{}, int64]) int64 { return -r.Value }), "by window", sink)
}

func (o outside) add(h *history, c *stream.Context[int64, int64], n int64) error {
	if n == last {
		o.ended()
		return nil
	}
	h.Seen.Append(n)
	row := n * 1e6
	for seen := range h.Seen.All() {
		row += seen
	}
	c.Emit(row)
	return nil
}

// receiving returns a source that appends some segments, and then says so.
func receiving(segments [][][]byte, appended func()) journal.Input[int64] {
	return journal.Source(journal.Config{}, format.JSON[int64](), func(ctx context.Context, in journal.Intake) error {
		for _, records := range segments {
			if err := in.AppendOnce(ctx, string(records[0]), records...); err != nil {
				return err
			}
		}
		appended()
		<-ctx.Done()
		return nil
	})
}

func numbers(from, to int) [][][]byte {
	var records [][]byte
	for n := from; n < to; n++ {
		records = append(records, strconv.AppendInt(nil, int64(n), 10))
	}
	return slices.Collect(slices.Chunk(records, perSegment))
}

func config(storage string, parallelism int) stream.Config {
	return stream.Config{Storage: storage, Parallelism: parallelism, Memory: 64 << 20, Log: slog.New(slog.DiscardHandler)}
}

var errCrash = errors.New("the test ends the attempt here")

// crash runs an attempt that receives some segments and reads up to half. It fails
// once a checkpoint that began after all that has committed.
func crash(t *testing.T, storage string, segments [][][]byte) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	appended, over, settled := make(chan time.Time, 1), make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(over) })
	context.AfterFunc(ctx, release)
	o := outside{
		Input: receiving(segments, func() { appended <- time.Now() }),
		reading: func(n int64) {
			if n >= half {
				<-over
			}
		},
		deliver: func(ctx context.Context, _ *stream.Parcel[int64]) error {
			context.AfterFunc(ctx, release)
			select {
			case <-settled:
			case <-ctx.Done():
			}
			return stream.Fatal(errCrash)
		},
	}
	since, settle := sync.OnceValue(func() time.Time { return <-appended }), sync.OnceFunc(func() { close(settled) })
	cfg := config(storage, 2)
	cfg.CheckpointInterval, cfg.Watch = 20*time.Millisecond, func(s stream.Status) {
		if s.Checkpoint != nil && s.Totals.Read["numbers"] > half && s.Checkpoint.Started.After(since()) {
			settle()
		}
	}
	if err := stream.Run(ctx, "damage", cfg, o.build); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
}

// A table takes each parcel once.
type table struct {
	mu      sync.Mutex
	parcels map[string][]int64
}

func (d *table) deliver(_ context.Context, p *stream.Parcel[int64]) error {
	var rows []int64
	if err := p.Each(func(_ int, row int64) error { rows = append(rows, row); return nil }); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.parcels[p.ID] = rows
	return nil
}

func (d *table) rows() (all []int64) {
	for _, rows := range d.parcels {
		all = append(all, rows...)
	}
	slices.Sort(all)
	return all
}

// finish runs the job until it has delivered the results of all its input.
func finish(t *testing.T, cfg stream.Config, to *table) error {
	t.Helper()
	ctx, cancel := context.WithTimeoutCause(t.Context(), patience, errors.New("the job hangs"))
	defer cancel()
	o := outside{receiving(numbers(last, last+1), func() {}), func(int64) {}, to.deliver, cancel}
	if err := stream.Run(ctx, "damage", cfg, o.build); !errors.Is(err, stream.ErrSuspended) || !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
