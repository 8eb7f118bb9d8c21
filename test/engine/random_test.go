package engine

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/stream"
)

var (
	firstSeed = flag.Int("seed", 1, "the first seed of the random jobs")
	seeds     = flag.Int("seeds", 0, "how many random jobs to run (default: a quick few)")
)

// scale returns a size for a test, or a smaller one under -short.
func scale(short, full int) int {
	if testing.Short() {
		return short
	}
	return full
}

// A seed fixes the job, its input, and each attempt's settings and crash point, but
// not the order in which goroutines run. To run thousands, or one again and again:
//
//	go test ./test/engine -run RandomJobs -seeds 5000 -timeout 0
//	go test ./test/engine -run RandomJobs -seed 1234 -seeds 1 -count 20
func TestRandomJobsMatchTheOracle(t *testing.T) {
	t.Parallel()
	n := *seeds
	if n == 0 {
		n = scale(12, 100)
	}
	for seed := *firstSeed; seed < *firstSeed+n; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			runRandom(t, rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

func runRandom(t *testing.T, random *rand.Rand) {
	d, r, out := draw(random), newRig(t), new(table[row])
	var want, dead []row
	for _, n := range d.nodes {
		t.Logf("%s: %d records", n.name, len(n.events))
		want = append(want, rowsOf(n.name, n.events)...)
	}
	cfg := oneOf(random, stream.SinkConfig{}, stream.SinkConfig{SealAfter: time.Hour}, stream.SinkConfig{SealBytes: 64 << 10})
	for crashes := random.IntN(5); !r.manifest().Finished; crashes-- {
		if err := newTrial(d, out, crashes > 0).run(t, r, cfg); err != nil && !errors.Is(err, errKilled) {
			t.Fatal(err)
		}
	}
	same(t, out.rows(), want)
	for _, letter := range letters(t, r.storage()) {
		var late rec
		must(t, json.Unmarshal([]byte(letter.Record), &late))
		dead = append(dead, row{letter.Step, late.weight(), late.At})
	}
	same(t, dead, d.dead)
	totals := r.manifest().Totals
	got := [...]int64{report.Sum(totals.Read), report.Sum(totals.Written), report.Sum(totals.Dead)}
	if want := [...]int64{int64(d.records), int64(len(want)), int64(len(dead))}; got != want {
		t.Errorf("the totals read, written and dead are %v, want %v", got, want)
	}
}

// A trial is one attempt at a design. It lets only so many records in for each
// epoch, so that checkpoints fall all through the input, and may end at a crash point.
type trial struct {
	*design
	out *table[row]
	settings
	batch, perEpoch int
	// It ends at the steps'th point of some kind, from an epoch on.
	kind         string
	epoch, steps atomic.Int64

	started chan struct{}
	attempt *attempt
	asking  sync.WaitGroup

	mu       sync.Mutex
	allowed  int
	refilled chan struct{}
}

func newTrial(d *design, out *table[row], crash bool) *trial {
	r, epochs := d.Rand, 1+d.IntN(8)
	x := &trial{
		design: d, out: out, batch: oneOf(r, 1, 7, 100, 5000), perEpoch: d.records/epochs + 1, started: make(chan struct{}), refilled: make(chan struct{}),
	}
	x.settings = settings{
		parallelism: oneOf(r, 1, 2, 3, 5), processes: oneOf(r, 1, 1, 2, 3), memory: oneOf[int64](r, 2<<10, 40<<10, 300<<10, 1<<30),
		interval: 3 * time.Millisecond, encoded: d.chance(3), commit: x.commit,
		wrap: func(s blob.Store) blob.Store { return watchedStore{s, x} },
	}
	if crash {
		x.kind = oneOf(r, "read", "put", "before commit", "after commit", "before delivery", "after delivery", "stop")
		x.epoch.Store(d.Int64N(int64(epochs) + 3))
		x.steps.Store(1 + d.Int64N(3))
	}
	for _, source := range d.topics {
		source.room = x.room
	}
	out.before = func(context.Context) error { return x.pass("before delivery") }
	out.after = func(context.Context) error { return x.pass("after delivery") }
	return x
}

func (x *trial) run(t *testing.T, r *rig, cfg stream.SinkConfig) error {
	t.Logf("attempt: parallelism %d, processes %d, memory %d, batch %d, ending at %q", x.parallelism, x.processes, x.memory, x.batch, x.kind)
	x.attempt = r.start(x.settings, func(job *stream.Job) { x.build(job, func() stream.Sink[row] { return x.out.sink(cfg) }) })
	close(x.started)
	defer x.asking.Wait()
	return x.attempt.wait()
}

func (x *trial) reached(kind string) bool {
	<-x.started
	return kind == x.kind && x.epoch.Load() <= 0 && x.steps.Add(-1) == 0
}

func (x *trial) pass(kind string) error {
	if !x.reached(kind) {
		return nil
	}
	x.attempt.fail(errKilled)
	return errKilled
}

func (x *trial) room(ctx context.Context, most int) int {
	for x.pass("read") == nil {
		x.mu.Lock()
		n, refilled := min(most, x.batch, x.allowed), x.refilled
		x.allowed -= n
		x.mu.Unlock()
		if n > 0 {
			return n
		}
		select {
		case <-refilled:
		case <-ctx.Done():
			return 0
		}
	}
	return 0
}

func (x *trial) commit(m *checkpoint.Manifest, commit func()) error {
	if err := x.pass("before commit"); err != nil {
		return err
	}
	commit()
	x.epoch.Add(-1)
	x.mu.Lock()
	close(x.refilled)
	x.allowed, x.refilled = x.perEpoch, make(chan struct{})
	x.mu.Unlock()
	if drain := x.live && report.Sum(m.Totals.Read) == int64(x.records); drain || x.reached("stop") {
		// The attempt's own error says whether it stopped.
		x.asking.Go(func() { _ = x.attempt.Stop(x.attempt.ctx, lead.Stop{Drain: drain}) })
	}
	return x.pass("after commit")
}

type watchedStore struct {
	blob.Store
	trial *trial
}

func (s watchedStore) Put(ctx context.Context, name string, data []byte) error {
	if err := s.trial.pass("put"); err != nil {
		return err
	}
	return s.Store.Put(ctx, name, data)
}
