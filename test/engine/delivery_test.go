package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/stream"
)

var errDown = errors.New("the destination is down")

// outage returns a table that fails while a switch is on, as it is at first.
func outage[T any]() (*table[T], *atomic.Bool) {
	down := new(atomic.Bool)
	down.Store(true)
	return &table[T]{before: func(context.Context) error {
		if down.Load() {
			return errDown
		}
		return nil
	}}, down
}

func copying[T any](in stream.Source[T], out stream.Sink[T]) func(*stream.Job) {
	return func(job *stream.Job) { stream.Write(stream.Read(job, "in", in), "out", out) }
}

func TestUndeliveredParcelsSurviveRescalingInOrder(t *testing.T) {
	t.Parallel()
	const keys, round = 16, 160
	for _, parallelisms := range [][]int{{4, 1}, {4, 5}, {4, 2, 5}} {
		r, in, all := newRig(t), live([]int{}), upTo(3*round*len(parallelisms))
		out, down := outage[int]()
		build := func(job *stream.Job) {
			byKey := stream.KeyBy(stream.Read(job, "in", in), func(v int) int { return v % keys })
			stream.Write(stream.Process(byKey, "pass", func(_ *struct{}, c *stream.Context[int, int], v int) error {
				c.Emit(v)
				return nil
			}, nil), "out", out.sink(exactlyOnce))
		}
		read := 0
		for _, parallelism := range parallelisms {
			a := r.start(settings{parallelism: parallelism, processes: 2}, build)
			for range 3 {
				in.add(0, all[read:read+round]...)
				read += round
				a.checkpointAfter(read)
			}
			if read < len(all) {
				a.kill()
			} else {
				down.Store(false)
				a.drain(read)
			}
		}
		got := out.rows()
		same(t, got, all)
		for key := range keys {
			if own := slices.DeleteFunc(slices.Clone(got), func(v int) bool { return v%keys != key }); !slices.IsSorted(own) {
				t.Errorf("at %v, key %d came as %v", parallelisms, key, own)
			}
		}
	}
}

func TestAnOlderSavepointRepeatsOutputOnlyIfAcceptedAndSkipsNone(t *testing.T) {
	t.Parallel()
	in, out, savepoint := live([]int{1}), new(table[int]), t.TempDir()
	a := newRig(t).start(settings{}, copying(in, out.sink(exactlyOnce)))
	a.checkpointAfter(1)
	must(t, a.Savepoint(a.ctx, savepoint))
	for v := 2; v <= 4; v++ {
		in.add(0, v)
		a.checkpointAfter(v)
	}
	a.drain(4)
	again := copying(finite([]int{1, 2, 3, 4, 5}), out.sink(exactlyOnce))
	refused(t, direct(t, stream.Config{From: savepoint}, again), "--accept-repeats")
	same(t, out.rows(), []int{1, 2, 3, 4})
	must(t, direct(t, stream.Config{From: savepoint, AcceptRepeats: true}, again))
	same(t, out.rows(), []int{1, 2, 3, 4, 2, 3, 4, 5})
}

func TestAStopSavepointIsUsedOnceAndDeliversWhatItOwes(t *testing.T) {
	t.Parallel()
	out, down := outage[int]()
	cfg := stream.Config{From: stopAfter(t, 2, copying(live([]int{1, 2}), out.sink(exactlyOnce)))}
	down.Store(false)
	rest := copying(finite([]int{1, 2, 3}), out.sink(exactlyOnce))
	must(t, direct(t, cfg, rest))
	refused(t, direct(t, cfg, rest), "already gone on", "--accept-repeats")
	same(t, out.rows(), []int{1, 2, 3})
}

func TestGarbageIsOneDeadLetterThroughAKill(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "in.jsonl")
	must(t, os.WriteFile(path, []byte("1\n{garbage\n2\n"), 0o600))
	for _, committed := range []bool{false, true} {
		r, out := newRig(t), new(table[int])
		build := copying(file.Source(path, format.JSON[int]()), out.sink(exactlyOnce))
		err := r.start(settings{commit: func(m *checkpoint.Manifest, commit func()) error {
			if len(m.Totals.Dead) == 0 || committed {
				commit()
			}
			if len(m.Totals.Dead) > 0 {
				return errKilled
			}
			return nil
		}}, build).wait()
		refused(t, err, errKilled.Error())
		must(t, r.start(settings{parallelism: 2}, build).wait())
		same(t, out.rows(), []int{1, 2})
		dead := letters(t, r.storage())
		if len(dead) != 1 || dead[0].Record != "{garbage" || !strings.Contains(dead[0].Origin, "in.jsonl") || !strings.HasSuffix(dead[0].Origin, " at 2") {
			t.Errorf("the dead letters are %+v", dead)
		}
	}
}

func TestAWindowOfTwentyMegabytesPasses(t *testing.T) {
	t.Parallel()
	const lines, length = 200, 100 << 10
	var text []string
	for i := range lines {
		text = append(text, strings.Repeat(string(rune('a'+i%26)), length))
	}
	r, in, out := newRig(t), live(text), new(table[[]string])
	build := func(job *stream.Job) {
		whole := stream.Aggregate(stream.All(stream.Read(job, "in", in)), "collect", stream.Global(), stream.Collect[string]())
		stream.Write(stream.Map(whole.Rebalance(), func(r stream.Result[struct{}, []string]) []string { return r.Value }), "out", out.sink(exactlyOnce))
	}
	a := r.start(settings{parallelism: 2, processes: 2, memory: 8 << 20}, build)
	a.checkpointAfter(lines)
	a.kill()
	r.start(settings{parallelism: 3, processes: 3, memory: 8 << 20}, build).drain(lines)
	if got := out.rows(); len(got) != 1 || !slices.Equal(got[0], slices.Sorted(slices.Values(text))) {
		t.Errorf("got %d results, or one that is not the input", len(got))
	}
}

func TestGuaranteesThroughACrashBeforeTheCommit(t *testing.T) {
	t.Parallel()
	for guarantee, want := range map[stream.Guarantee][]int{stream.ExactlyOnce: {1}, stream.AtLeastOnce: {1, 1}, stream.AtMostOnce: {1}} {
		t.Run(guarantee.String(), func(t *testing.T) {
			r, in, out, early := newRig(t), live([]int{1}), new(table[int]), new(table[int])
			build := func(job *stream.Job) {
				numbers := stream.Read(job, "in", in)
				stream.Write(numbers, "out", out.sink(stream.SinkConfig{Guarantee: guarantee}))
				stream.Write(numbers, "early", early.sink(stream.SinkConfig{Guarantee: stream.AtLeastOnce}))
			}
			a := r.start(settings{}, build)
			await(t, "sinks that wait for no commit have the record", func() bool {
				return len(early.rows()) == 1 && len(out.rows()) >= len(want)-1
			})
			a.kill()
			r.start(settings{}, build).drain(1)
			same(t, out.rows(), want)
		})
	}
}

func TestAtMostOnceCountsWhatItDrops(t *testing.T) {
	t.Parallel()
	r, in, out := newRig(t), live([]int{1}), new(table[int])
	var tries atomic.Int64
	out.before = func(ctx context.Context) error {
		switch tries.Add(1) {
		case 1:
			return errDown
		case 2:
			<-ctx.Done()
		}
		return ctx.Err()
	}
	build := copying(in, out.sink(stream.SinkConfig{Guarantee: stream.AtMostOnce}))
	a := r.start(settings{}, build)
	a.checkpointAfter(1)
	in.add(0, 2)
	await(t, "the second parcel is on its way", func() bool { a.checkpointAfter(2); return tries.Load() == 2 })
	a.checkpointAfter(2)
	a.kill()
	in.add(0, 3)
	r.start(settings{}, build).drain(3)
	same(t, out.rows(), []int{3})
	if totals := r.manifest().Totals; totals.Dropped["out"] != 2 || totals.Written["out"] != 1 {
		t.Errorf("the totals are %+v", totals)
	}
}

func outbox(job report.Job, step string) report.Outbox {
	for _, task := range job.Tasks {
		for _, box := range task.Outboxes {
			if box.Step == step {
				return box
			}
		}
	}
	return report.Outbox{}
}

func TestASinkThatIsDownOpensItsBreakerAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	in, other := live(upTo(100)), new(table[int])
	out, down := outage[int]()
	a := newRig(t).start(settings{interval: 20 * time.Millisecond}, func(job *stream.Job) {
		numbers := stream.Read(job, "in", in)
		stream.Write(numbers, "out", out.sink(exactlyOnce))
		stream.Write(numbers, "other", other.sink(exactlyOnce))
	})
	await(t, "the status shows the outage, and the other sink has all", func() bool {
		box := outbox(a.Status(), "out")
		return box.Breaker == "open" && box.Error == errDown.Error() && box.Records == 100 && len(other.rows()) == 100
	})
	down.Store(false)
	await(t, "the breaker closes", func() bool { box := outbox(a.Status(), "out"); return box.Breaker == "closed" && box.Records == 0 })
	if got := out.rows(); !slices.Equal(got, upTo(100)) {
		t.Errorf("got %v", got)
	}
}

func TestAFullOutboxPausesItsSourceWhileCheckpointsGoOn(t *testing.T) {
	t.Parallel()
	in := live(upTo(1000))
	out, down := outage[int]()
	a := newRig(t).start(settings{parallelism: 2}, copying(in, out.sink(stream.SinkConfig{MaxBacklog: 1000})))
	a.checkpointAfter(1000)
	a.checkpointAfter(1000)
	in.add(0, upTo(2000)[1000:]...)
	for range 20 {
		if read := a.checkpointAfter(0).Totals.Read["in"]; read != 1000 {
			t.Fatalf("the source has read %d records with its outbox full", read)
		}
	}
	down.Store(false)
	a.drain(2000)
	same(t, out.rows(), upTo(2000))
}

// No load on the machine can make deliveries come sooner, so this bound is safe.
func TestARateLimitHoldsOverAllProcesses(t *testing.T) {
	t.Parallel()
	const records, perSecond = 400, 1000
	out, began := new(table[int]), time.Now()
	in := generate.Source(records, func(i int64, v *int) { *v = int(i) })
	must(t, newRig(t).start(settings{parallelism: 4, processes: 2}, copying(in, out.sink(stream.SinkConfig{PerSecond: perSecond}))).wait())
	if same(t, out.rows(), upTo(records)); time.Since(began) < records*time.Second/perSecond*9/10 {
		t.Errorf("%d records were delivered in %v", records, time.Since(began))
	}
}

func TestARecordThatTheSinkRefusesIsOneDeadLetter(t *testing.T) {
	t.Parallel()
	r, failed := newRig(t), new(atomic.Bool)
	must(t, r.start(settings{}, copying(finite(upTo(5)), stream.SinkFunc(exactlyOnce, func(_ context.Context, p *stream.Parcel[int]) error {
		err := p.Each(func(i, v int) error {
			if v == 3 {
				p.Reject(i, errors.New("not three"))
			}
			return nil
		})
		if !failed.Swap(true) {
			return errDown
		}
		return err
	}))).wait())
	if dead := letters(t, r.storage()); len(dead) != 1 || dead[0].Record != "3" || r.manifest().Totals.Written["out"] != 4 {
		t.Errorf("the dead letters are %+v, and the totals %+v", dead, r.manifest().Totals)
	}
}
