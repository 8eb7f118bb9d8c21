package stream_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/stream"
)

// A rig runs a job with sources of its own and a clock that is moved by hand. Unlike
// streamtest it does not wait for quiet, and it can kill a job in mid-stride.
type rig struct {
	process.Attempt
	*process.Running
	t       *testing.T
	program *runtime.Program
	cancel  context.CancelFunc
	last    atomic.Pointer[checkpoint.Manifest]
	slept   atomic.Int64

	mu  sync.Mutex
	log bytes.Buffer
}

func startRig(t *testing.T, parallelism int, build func(*stream.Job)) *rig {
	t.Helper()
	b, r, dir := plan.New("test", false), &rig{t: t}, t.TempDir()
	build((*stream.Job)(b))
	var err error
	if r.program, err = b.Finish(); err != nil {
		t.Fatal(err)
	}
	r.Attempt = process.Attempt{
		Run: "first", Storage: filepath.Join(dir, "first"), Scratch: dir, Memory: 4 << 20, Interval: time.Hour,
		Log: slog.New(slog.NewTextHandler(r, nil)),
		Now: func() time.Time {
			return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(r.slept.Load()))
		},
		Commit: func(_ context.Context, m *checkpoint.Manifest) error { r.last.Store(m); return nil },
	}
	r.start(parallelism)
	t.Cleanup(r.kill)
	return r
}

func (r *rig) start(parallelism int) {
	r.Number, r.Slots = r.Number+1, make([]int, parallelism)
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	r.Running = process.Start(ctx, r.program, r.Attempt)
}

// kill ends the attempt, and leaves the next to start at its newest checkpoint.
func (r *rig) kill() {
	r.cancel()
	_ = r.Wait() // It was cancelled, or a request has reported its failure.
	if m := r.last.Load(); m != nil {
		r.From, r.Kept = &checkpoint.Origin{Location: r.Storage, Ref: m.Ref}, []checkpoint.Ref{m.Ref}
	}
}

func (r *rig) sleep(d time.Duration) { r.slept.Add(int64(d)) }

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged(phrase string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.log.String(), phrase)
}

func (r *rig) checkpoint() *checkpoint.Manifest {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	epoch, err := r.Lead().Checkpoint(ctx)
	if err != nil {
		r.t.Fatal(err)
	}
	return epoch.Manifest
}

// await takes checkpoints until something is so.
func (r *rig) await(what string, so func() bool) {
	r.t.Helper()
	eventually(r.t, what, func() bool { r.checkpoint(); return so() })
}

func eventually(t *testing.T, what string, so func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !so(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

// awaitRead waits until some records are read, and all that came of them is delivered.
func (r *rig) awaitRead(n int64) report.Totals {
	r.t.Helper()
	r.await(fmt.Sprint(n, " records are read"), func() bool {
		m := r.last.Load()
		return report.Sum(m.Totals.Read) == n && len(m.Parcels) == 0
	})
	return r.last.Load().Totals
}

// awaitRows waits for output, and checks that there is no other and no dead letter.
func (r *rig) awaitRows(out *bucket[string], want string) {
	r.t.Helper()
	r.await("the output is "+want, func() bool { return len(out.all()) >= len(strings.Fields(want)) && len(r.last.Load().Parcels) == 0 })
	wantSorted(r.t, out.all(), want)
	wantInOrder(r.t, r.last.Load().Totals.Causes, "")
}

// A topic is an endless source of partitions, which gives one record in a read.
type topic struct {
	mu         sync.Mutex
	partitions [][]mark
	held       bool
	// reads counts the reads that gave a record.
	reads atomic.Int64
}

func newTopic(partitions ...string) *topic {
	p := &topic{partitions: make([][]mark, len(partitions))}
	for i, text := range partitions {
		p.add(i, text)
	}
	return p
}

func (p *topic) add(partition int, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.partitions[partition] = append(p.partitions[partition], marks(text)...)
}

// hold makes reads give nothing, not even word that they have caught up.
func (p *topic) hold(held bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = held
}

func (*topic) Bounded() bool { return false }

func (p *topic) Splits(context.Context) (splits []stream.Split, _ error) {
	for i := range p.partitions {
		splits = append(splits, stream.Split{ID: fmt.Sprint("p", i), Start: "0"})
	}
	return splits, nil
}

func (p *topic) Open(_ context.Context, split, pos string) (stream.Reader[mark], error) {
	r := &partitionReader{topic: p}
	_, err := fmt.Sscanf(split+" "+pos, "p%d %d", &r.partition, &r.next)
	return r, err
}

type partitionReader struct {
	*topic
	partition, next int
}

func (r *partitionReader) Read(_ context.Context, b *stream.Batch[mark]) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if all := r.partitions[r.partition]; !r.held && r.next == len(all) {
		b.CaughtUp()
	} else if !r.held {
		b.Add(all[r.next], int64(r.next))
		r.next++
		r.reads.Add(1)
	}
	return strconv.Itoa(r.next), nil
}

func (*partitionReader) Close() error { return nil }

var promptly = stream.EventTime(mark.time).MaxDelay(0)

func readMarks(job *stream.Job, in stream.Source[mark], t stream.Time[mark]) stream.Stream[mark] {
	return stream.Read(job, "in", in, t)
}

// countTopic starts a count for each key in windows of ten seconds.
func countTopic(t *testing.T, parallelism int, in *topic, timing stream.Time[mark]) (r *rig, out *bucket[string]) {
	t.Helper()
	r = startRig(t, parallelism, func(job *stream.Job) {
		out = intoBucket(countIn(stream.KeyBy(readMarks(job, in, timing), mark.key), tenSeconds), "out")
	})
	return r, out
}
