package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/stream"
)

var exactlyOnce stream.SinkConfig

func seconds(n int) time.Time { return time.Unix(int64(n), 0) }

// A tally is a key and a number.
type tally[K any] struct {
	Key K
	N   int64
}

// tallies counts each key's records, and gives the counts at the end of input.
func tallies[K comparable](in stream.Stream[K], name string, calls ...*atomic.Int64) stream.Stream[tally[K]] {
	return stream.Process(stream.KeyBy(in, itself[K]), name,
		func(n *int64, c *stream.Context[K, tally[K]], _ K) error {
			*n++
			for _, counter := range calls {
				counter.Add(1)
			}
			c.SetTimer(stream.Timer{At: seconds(4e9), Clock: true})
			return nil
		},
		func(n *int64, c *stream.Context[K, tally[K]], _ stream.Timer) error {
			c.Emit(tally[K]{c.Key(), *n})
			return nil
		})
}

func spilled(job report.Job) (bytes int64) {
	for _, task := range job.Tasks {
		bytes += task.Spilled
	}
	return bytes
}

// output returns the lines of the files that a file sink has published.
func output(t *testing.T, folder string) (lines []string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(folder, "part-*"))
	must(t, err)
	for _, name := range files {
		data, err := os.ReadFile(name)
		must(t, err)
		lines = append(lines, strings.Fields(string(data))...)
	}
	return lines
}

func TestCheckpointsCompleteBehindASlowStep(t *testing.T) {
	t.Parallel()
	var out table[int64]
	a := newRig(t).start(settings{parallelism: 2}, func(job *stream.Job) {
		endless := stream.Read(job, "endless", generate.Source(generate.Forever, func(i int64, v *int64) { *v = i }))
		slow := stream.Map(endless.Rebalance(), func(v int64) int64 { time.Sleep(10 * time.Millisecond); return v })
		stream.Write(slow, "out", out.sink(exactlyOnce))
	})
	// A barrier waits for all that is queued before it, so that is what an epoch reads.
	var read int64
	for range 4 {
		before := read
		if read = a.checkpointAfter(int(read) + 1).Totals.Read["endless"]; read-before > 5000 {
			t.Fatalf("%d records were queued before one barrier", read-before)
		}
	}
}

func TestAnEndedFileIsNotReadAgainBesideALiveTopic(t *testing.T) {
	t.Parallel()
	r, rows, events, out := newRig(t), finite([]int{1, 2, 3}), live([]int{4}), new(table[int])
	build := func(job *stream.Job) {
		stream.Write(stream.Union(stream.Read(job, "file", rows), stream.Read(job, "topic", events)), "out", out.sink(exactlyOnce))
	}
	a := r.start(settings{parallelism: 2}, build)
	a.checkpointAfter(4)
	events.add(0, 5)
	a.checkpointAfter(5)
	a.kill()
	events.add(0, 6)
	r.start(settings{parallelism: 3}, build).drain(6)
	if same(t, out.rows(), []int{1, 2, 3, 4, 5, 6}); rows.opened != 1 {
		t.Errorf("the file was opened %d times", rows.opened)
	}
}

func TestWhatReachedBadgerAfterTheCheckpointIsNotCountedTwice(t *testing.T) {
	t.Parallel()
	const keys = 1500
	r, in, out := newRig(t), live(slices.Repeat(upTo(keys), 5)), new(table[tally[int]])
	var seen atomic.Int64
	build := func(job *stream.Job) {
		stream.Write(tallies(stream.Read(job, "in", in), "count", &seen), "out", out.sink(exactlyOnce))
	}
	a := r.start(settings{memory: 32 << 10}, build)
	await(t, "Badger holds state", func() bool { a.checkpointAfter(5 * keys); return spilled(a.Status()) > 0 })
	in.add(0, slices.Repeat(upTo(keys), 3)...)
	await(t, "the rest is counted", func() bool { return seen.Load() == 8*keys })
	// A process that is killed leaves its files where they are.
	badger, left := filepath.Join(r.dir, "0", "badger"), filepath.Join(r.dir, "left")
	must(t, os.Rename(badger, left))
	must(t, os.Symlink(left, badger))
	a.kill()
	must(t, os.Rename(left, badger))
	r.start(settings{memory: 32 << 10}, build).drain(8 * keys)
	var want []tally[int]
	for key := range keys {
		want = append(want, tally[int]{key, 8})
	}
	same(t, out.rows(), want)
}

func TestAFileThatRollsLessOftenThanCheckpointsAreKeptRestores(t *testing.T) {
	t.Parallel()
	r, in, folder := newRig(t), live([]int{}, []int{}), t.TempDir()
	build := func(job *stream.Job) {
		stream.Write(stream.Read(job, "in", in), "out", file.Sink(folder, format.JSON[int]()).RollAfter(time.Hour))
	}
	a := r.start(settings{parallelism: 2, interval: 5 * time.Millisecond}, build)
	var want []string
	var first checkpoint.Ref
	for minute := range 40 {
		in.add(minute%2, minute)
		want = append(want, strconv.Itoa(minute))
		if await(t, "the row is committed", func() bool { return r.manifest().Totals.Read["in"] > int64(minute) }); minute == 0 {
			first = r.manifest().Ref
		}
	}
	await(t, "the first row's checkpoint is deleted", func() bool {
		_, _, err := checkpoint.Origin{Location: r.storage(), Ref: first}.Load(a.ctx)
		return errors.Is(err, fs.ErrNotExist)
	})
	a.kill()
	same(t, output(t, folder), nil)
	r.start(settings{parallelism: 3}, build).drain(40)
	same(t, output(t, folder), want)
}

// stopAfter runs a job until it has read some records, and returns its savepoint.
func stopAfter(t *testing.T, records int, build func(*stream.Job)) string {
	t.Helper()
	a, savepoint := newRig(t).start(settings{parallelism: 2}, build), t.TempDir()
	a.checkpointAfter(records)
	must(t, a.Stop(a.ctx, lead.Stop{}))
	must(t, a.wait())
	must(t, checkpoint.Origin{Location: a.storage(), Ref: a.manifest().Ref}.Export(a.ctx, savepoint, true))
	must(t, os.RemoveAll(a.storage()))
	return savepoint
}

// direct runs a job as its binary would, in a storage of its own unless cfg names one.
func direct(t *testing.T, cfg stream.Config, build func(*stream.Job)) error {
	t.Helper()
	if cfg.Log = quiet; cfg.Storage == "" {
		cfg.Storage = t.TempDir()
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return stream.Run(ctx, "test", cfg, build)
}

func TestStateFollowsNamesThroughAChangedGraph(t *testing.T) {
	t.Parallel()
	out := new(table[tally[string]])
	savepoint := stopAfter(t, 3, func(job *stream.Job) {
		words := stream.Read(job, "words", live([]string{"a", "b", "a"}))
		stream.Write(tallies(words, "count"), "out", out.sink(exactlyOnce))
		stream.Write(tallies(words, "old"), "old out", out.sink(exactlyOnce))
	})
	changed := func(job *stream.Job) {
		more := stream.Read(job, "more", finite([]string{"b", "c"}))
		words := stream.Read(job, "words", finite([]string{"a", "b", "a", "x", "a"}))
		kept := stream.Filter(words, func(w string) bool { return w != "x" })
		stream.Write(tallies(stream.Union(more, kept), "count"), "out", out.sink(exactlyOnce))
	}
	refused(t, direct(t, stream.Config{From: savepoint}, changed), `"old" has stored state`, "--drop old")
	must(t, direct(t, stream.Config{From: savepoint, Drop: []string{"old"}, Parallelism: 5}, changed))
	same(t, out.rows(), []tally[string]{{"a", 3}, {"b", 2}, {"c", 1}})
}

func TestTheSameCommandDropsStateOnlyOnce(t *testing.T) {
	t.Parallel()
	out := new(table[tally[string]])
	counting := func(in *topic[string]) func(*stream.Job) {
		return func(job *stream.Job) {
			stream.Write(tallies(stream.Read(job, "words", in), "count"), "out", out.sink(exactlyOnce))
		}
	}
	cfg := stream.Config{From: stopAfter(t, 1, counting(live([]string{"a"}))), Drop: []string{"count"}, Storage: t.TempDir(), Log: quiet}
	ctx, suspend := context.WithCancel(t.Context())
	defer suspend()
	watched := cfg
	watched.CheckpointInterval, watched.Watch = 10*time.Millisecond, func(s stream.Status) {
		if s.Totals.Read["words"] == 3 {
			suspend()
		}
	}
	if err := stream.Run(ctx, "test", watched, counting(live([]string{"a", "a", "a"}))); !errors.Is(err, stream.ErrSuspended) {
		t.Fatal(err)
	}
	must(t, direct(t, cfg, counting(finite([]string{"a", "a", "a", "a"}))))
	same(t, out.rows(), []tally[string]{{"a", 3}})
}

func summing[N stream.Number](in *topic[int], size time.Duration, out *table[N]) func(*stream.Job) {
	return func(job *stream.Job) {
		all := stream.All(stream.Read(job, "in", in, stream.EventTime(seconds).MaxDelay(0)))
		sums := stream.Aggregate(all, "sum", stream.Tumbling(size), stream.Sum(func(v int) N { return N(v) }))
		stream.Write(stream.Map(sums, func(r stream.Result[struct{}, N]) N { return r.Value }), "out", out.sink(exactlyOnce))
	}
}

func TestStateOfAnotherShapeIsRefusedBeforeAnyOutput(t *testing.T) {
	t.Parallel()
	ints, floats, whole := new(table[int64]), new(table[float64]), finite([]int{1, 2, 3})
	cfg := stream.Config{From: stopAfter(t, 2, summing(live([]int{1, 2}), 10*time.Second, ints))}
	refused(t, direct(t, cfg, summing(whole, 10*time.Second, floats)), `"sum"`, "integer sum", "float sum")
	refused(t, direct(t, cfg, summing(whole, 20*time.Second, ints)), `"sum"`, "10s", "20s")
	same(t, floats.rows(), nil)
	same(t, ints.rows(), nil)
	must(t, direct(t, cfg, summing(whole, 10*time.Second, ints)))
	same(t, ints.rows(), []int64{6})
}

func TestKeysThatLookAlikeStayDistinct(t *testing.T) {
	t.Parallel()
	type key struct {
		A, B string
		N    int64
	}
	keys := []key{{"ab", "c", 0}, {"a", "bc", 0}, {N: 9007199254740992}, {N: 9007199254740993}}
	r, in, folder := newRig(t), live(slices.Clone(keys)), t.TempDir()
	build := func(job *stream.Job) {
		stream.Write(tallies(stream.Read(job, "in", in), "count"), "out", file.Sink(folder, format.JSON[tally[key]]()))
	}
	a := r.start(settings{parallelism: 3, processes: 3}, build)
	a.checkpointAfter(4)
	a.kill()
	in.add(0, keys[1], keys[3])
	r.start(settings{parallelism: 2, processes: 2}, build).drain(6)
	var want []string
	for i, k := range keys {
		want = append(want, fmt.Sprintf(`{"Key":{"A":%q,"B":%q,"N":%d},"N":%d}`, k.A, k.B, k.N, 1+i%2))
	}
	same(t, output(t, folder), want)
}

// Work is measured in bytes, not in time: what each epoch writes, what its manifest
// reaches, and what Badger and memory hold.
func TestTimersThatComeAndGoLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	const timers, perEpoch = 1000, 10
	epochs := scale(4, 10)
	in, out := live([]int{}), new(table[int])
	a := newRig(t).start(settings{memory: 256 << 10}, func(job *stream.Job) {
		window, fired := func(i int) time.Time { return seconds(i / timers) }, job.Counter("fired")
		byNumber := stream.KeyBy(stream.Read(job, "in", in, stream.EventTime(window).MaxDelay(0)), itself[int])
		stream.Write(stream.Process(byNumber, "timers",
			func(_ *struct{}, c *stream.Context[int, int], _ int) error {
				c.SetTimer(stream.Timer{At: c.Time().Add(5 * time.Second)})
				return nil
			},
			func(_ *struct{}, c *stream.Context[int, int], _ stream.Timer) error { fired.Add(c, 1); return nil },
		), "out", out.sink(exactlyOnce))
	})
	var early, most int64
	for epoch, numbers := range slices.Collect(slices.Chunk(upTo(epochs*perEpoch*timers), perEpoch*timers)) {
		in.add(0, numbers...)
		read := (epoch + 1) * len(numbers)
		if fired := a.checkpointAfter(read).Totals.Counters["fired"]; fired != int64(read-5*timers) {
			t.Fatalf("%d timers have fired after %d records", fired, read)
		}
		status := a.Status()
		if most = max(most, status.Checkpoint.Stored); epoch < 2 {
			early = most
		}
	}
	await(t, "Badger holds timers", func() bool { a.checkpointAfter(0); return spilled(a.Status()) > 0 })
	const perTimer = 100
	if held := spilled(a.Status()); most > 4*early || held > 3*perEpoch*timers*perTimer/2 {
		t.Errorf("checkpoints grew from %d to %d bytes, and Badger holds %d", early, most, held)
	}
}

// One key in windows that each hold one record makes the combiner step aside, and a
// batch that lies in one window must step aside with it.
func TestOneKeyInManySmallWindows(t *testing.T) {
	t.Parallel()
	times, out := upTo(scale(30_000, 60_000)), new(table[int64])
	in, reads := finite(times), 0
	in.room = func(_ context.Context, most int) int {
		if reads++; reads%2 == 0 {
			return 1
		}
		return most
	}
	must(t, newRig(t).start(settings{memory: 16 << 20}, func(job *stream.Job) {
		all := stream.All(stream.Read(job, "in", in, stream.EventTime(seconds)))
		sums := stream.Aggregate(all, "sum", stream.Tumbling(time.Second), stream.Collect[int]())
		stream.Write(stream.Map(sums, func(r stream.Result[struct{}, []int]) int64 { return int64(r.Value[0] * len(r.Value)) }), "out", out.sink(exactlyOnce))
	}).wait())
	var want []int64
	for _, at := range times {
		want = append(want, int64(at))
	}
	same(t, out.rows(), want)
}

func TestNothingJoinsALeftJoinThatHasBeenDrained(t *testing.T) {
	t.Parallel()
	r, out := newRig(t), new(table[int])
	join := func(rights ...int) func(*stream.Job) {
		return func(job *stream.Job) {
			left, right := stream.Read(job, "left", finite([]int{1, 2})), stream.Read(job, "right", finite([]int{2}))
			if len(rights) > 0 {
				right = stream.Union(right, stream.Read(job, "added", finite(rights)))
			}
			job.TolerateDeadLetters(1)
			stream.Write(stream.LeftJoin(stream.KeyBy(left, itself[int]), stream.KeyBy(right, itself[int]), "join", stream.Global(),
				func(a, b int, _ bool) int { return 10*a + b }), "out", out.sink(exactlyOnce))
		}
	}
	must(t, r.start(settings{}, join()).wait())
	must(t, r.start(settings{}, join(1)).wait())
	same(t, out.rows(), []int{10, 22})
	if dead := letters(t, r.storage()); len(dead) != 1 || dead[0].Record != "1" {
		t.Errorf("the dead letters are %+v", dead)
	}
}

func TestASelfJoinReportsALateRecordOnceForEachSide(t *testing.T) {
	t.Parallel()
	pairs, late := new(table[int]), new(table[int])
	must(t, newRig(t).start(settings{parallelism: 2}, func(job *stream.Job) {
		all := stream.All(stream.Read(job, "in", finite([]int{1, 12, 3}), stream.EventTime(seconds).MaxDelay(0)))
		stream.Write(stream.Join(all, all, "join", stream.Tumbling(10*time.Second), func(a, b int) int { return a + b }), "pairs", pairs.sink(exactlyOnce))
		stream.Write(all.Late("join"), "late", late.sink(exactlyOnce))
	}).wait())
	same(t, pairs.rows(), []int{2, 24})
	same(t, late.rows(), []int{3, 3})
}
