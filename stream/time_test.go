package stream_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/internal/why"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

func atParallelisms(t *testing.T, test func(t *testing.T, parallelism int)) {
	for _, parallelism := range []int{1, 3, 5} {
		t.Run(fmt.Sprint("parallelism ", parallelism), func(t *testing.T) {
			t.Parallel()
			test(t, parallelism)
		})
	}
}

func TestIdleAfterLetsTimePassQuietPartitions(t *testing.T) {
	atParallelisms(t, func(t *testing.T, parallelism int) {
		r, out := countTopic(t, parallelism, newTopic("", "a@1 a@12", ""), promptly.IdleAfter(time.Second))
		r.awaitRead(2)
		wantInOrder(t, out.all(), "")
		r.await("a window closes", func() bool { r.sleep(100 * time.Millisecond); return len(out.all()) > 0 })
		wantInOrder(t, out.all()[:1], "a[0,10)=1")
		// With all of them idle, time runs on with the clock.
		r.await("the next closes", func() bool { r.sleep(time.Second); return len(out.all()) > 1 })
		r.awaitRows(out, "a[0,10)=1 a[10,20)=1")
	})
}

func TestQuietPartitionsHoldTimeBackAndAreNamed(t *testing.T) {
	atParallelisms(t, func(t *testing.T, parallelism int) {
		r, out := countTopic(t, parallelism, newTopic("", "a@1 a@12", ""), promptly)
		r.awaitRead(2)
		r.await("the log and why name both", func() bool {
			r.sleep(time.Minute)
			status := r.Lead().Status()
			said := strings.Join(why.Explain(time.Now(), &wire.Status{Job: &wire.Job{State: wire.Job_RUNNING}}, wire.Details{Graph: r.program.Graph, Report: &status}), " ")
			return r.logged("split=p0") && r.logged("split=p2") && strings.Contains(said, `"p0"`) && strings.Contains(said, `"p2"`)
		})
		if wantInOrder(t, out.all(), ""); !r.logged("holds event time back; IdleAfter") || r.logged("split=p1") {
			t.Error("the log does not give the fix, or blames the partition that has records")
		}
	})
}

func TestASplitThatIsAheadMakesNoOtherLate(t *testing.T) {
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		in, records := newTopic("", ""), []string{"a@1 a@100", "a@2"}
		r, out := countTopic(t, 1, in, promptly)
		read := 0
		for _, partition := range order {
			in.add(partition, records[partition])
			read += len(marks(records[partition]))
			r.awaitRead(int64(read))
		}
		in.add(1, "a@10")
		r.awaitRows(out, "a[0,10)=2")
	}
}

func TestASplitBehindASlowStepIsNeverIdle(t *testing.T) {
	in, blocked, resume := newTopic("a@1", "b@0"), make(chan struct{}), make(chan struct{})
	var out *bucket[string]
	r := startRig(t, 1, func(job *stream.Job) {
		slow := stream.Filter(readMarks(job, in, promptly.IdleAfter(time.Second)), func(m mark) bool {
			if m.Second == 12 {
				close(blocked)
				<-resume
			}
			return m.Key == "a"
		})
		out = intoBucket(countIn(stream.KeyBy(slow, mark.key), tenSeconds), "out")
	})
	r.awaitRead(2)
	in.add(0, "a@12")
	<-blocked
	in.add(1, "a@2")
	eventually(t, "a@2 is waiting", func() bool { return in.reads.Load() == 4 })
	r.sleep(5 * time.Second)
	close(resume)
	r.awaitRead(4)
	in.add(1, "b@10")
	r.awaitRows(out, "a[0,10)=2")
}

func TestATimeFarInTheFutureMovesNoWatermark(t *testing.T) {
	future := time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	r, out := countTopic(t, 2, newTopic(fmt.Sprintf("a@1 a@%d a@2 a@12", future)), promptly)
	r.awaitRows(out, "a[0,10)=2")
}

func TestARecordIsAsLateAfterACrashAsWithoutOne(t *testing.T) {
	in := newTopic("a@1 a@12")
	r, out := countTopic(t, 2, in, promptly)
	r.awaitRows(out, "a[0,10)=1")
	r.kill()
	in.add(0, "a@3")
	r.start(3)
	causes := r.awaitRead(3).Causes
	wantInOrder(t, causes, "count: p0 at 2: late: its time is 1970-01-01T00:00:03Z, and the watermark was at 1970-01-01T00:00:12Z")
	wantInOrder(t, out.all(), "a[0,10)=1")
}

func TestAWindowsResultsAreNeverLateInTheNext(t *testing.T) {
	type row = stream.Result[string, int64]
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := marksInto(h)
		counts := stream.KeyBy(stream.Aggregate(in.byKey, "count", tenSeconds, stream.Count[mark]()), func(r row) string { return r.Key })
		out := streamtest.Output(h, asRows(stream.Aggregate(counts, "sum", byMinute, stream.Sum(func(r row) int64 { return r.Value }))))
		sendPromptly(h, in, "a@1 a@55 a@61")
		wantInOrder(t, out.Take(), "a[0,60)=2")
	})
}

// sendPromptly moves the watermark after each record, as MaxDelay(0) does.
func sendPromptly(h *streamtest.Harness, in markInput, text string) {
	for _, m := range marks(text) {
		in.Send(m)
		h.Watermark(m.time())
	}
}

func TestStoppingAtASavepointClosesNoWindow(t *testing.T) {
	in, savepoint := newTopic("a@1"), filepath.Join(t.TempDir(), "savepoint")
	r, out := countTopic(t, 2, in, promptly)
	r.awaitRead(1)
	if err := errors.Join(r.Lead().Stop(t.Context(), lead.Stop{}), r.Wait()); err != nil {
		t.Fatal(err)
	}
	wantInOrder(t, out.all(), "")
	r.kill()
	if err := r.From.Export(t.Context(), savepoint, true); err != nil {
		t.Fatal(err)
	}
	r.Run, r.Storage, r.From, r.Kept = "second", t.TempDir(), &checkpoint.Origin{Location: savepoint}, nil
	in.add(0, "a@2 a@12")
	r.start(3)
	r.awaitRows(out, "a[0,10)=2")
}

// counts checks the rows that records in time order give by the end of input.
func counts(t *testing.T, w stream.Windows, records, want string) {
	t.Helper()
	streamtest.Check(t, func(h *streamtest.Harness) {
		in, out := counting(h, w)
		sendPromptly(h, in, records)
		h.Finish()
		wantInOrder(t, out.Take(), want)
	})
}

func TestWindowsBefore1970RoundDown(t *testing.T) {
	counts(t, tenSeconds, "a@-11 a@-10 a@-1", "a[-20,-10)=1 a[-10,0)=2")
}

func TestASlideNeedNotDivideTheSize(t *testing.T) {
	counts(t, stream.Sliding(7*time.Second, 5*time.Second), "a@3 a@6", "a[0,7)=2 a[5,12)=1")
}

func TestARecordBetweenJumpingWindowsIsInNoneAndNotLate(t *testing.T) {
	jumping := stream.Sliding(2*time.Second, 5*time.Second)
	counts(t, jumping, "a@1 a@3", "a[0,2)=1")
	counts(t, jumping, "a@1 a@9 a@3", "a[0,2)=1")
}

func TestCalendarDaysHave23Or25HoursWhereClocksChange(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Copenhagen")
	if err != nil {
		t.Fatal(err)
	}
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := streamtest.Input(h, func(at time.Time) time.Time { return at })
		days := stream.Aggregate(stream.All(in.Stream), "days", stream.Tumbling(24*time.Hour).In(zone), stream.Count[time.Time]())
		out := streamtest.Output(h, stream.Map(days, func(r stream.Result[struct{}, int64]) string {
			return fmt.Sprint(r.Window.Start.Format(time.RFC3339), "=", r.Value)
		}))
		var hours []time.Time
		for _, day := range []time.Time{time.Date(2024, 3, 31, 0, 0, 0, 0, zone), time.Date(2024, 10, 27, 0, 0, 0, 0, zone)} {
			for at := day; at.Day() == day.Day(); at = at.Add(time.Hour) {
				hours = append(hours, at.UTC())
			}
		}
		in.Send(hours...)
		h.Finish()
		wantInOrder(t, out.Take(), "2024-03-31T00:00:00+01:00=23 2024-10-27T00:00:00+02:00=25")
	})
}

func TestRecordsExactlyAGapApartAreInTwoSessions(t *testing.T) {
	w := stream.Sessions(10 * time.Second)
	counts(t, w, "a@0 a@10", "a[0,10)=1 a[10,20)=1")
	streamtest.Check(t, func(h *streamtest.Harness) {
		in, out := counting(h, w)
		in.send("a@0 a@10")
		h.Finish()
		wantInOrder(t, out.Take(), "a[0,10)=1 a[10,20)=1")
	})
}

func TestALateRecordNeverReopensASession(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in, out := counting(h, stream.Sessions(5*time.Second))
		late := streamtest.Output(h, in.byKey.Late("count"))
		sendPromptly(h, in, "a@0 b@6 a@3")
		h.Finish()
		wantInOrder(t, out.Take(), "a[0,5)=1 b[6,11)=1")
		wantInOrder(t, late.Take(), "a@3")
	})
}

func TestALeftJoinNeverGivesAPairAndAnUnmatchedRowToo(t *testing.T) {
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		streamtest.Check(t, func(h *streamtest.Harness) {
			sides, records := [2]markInput{marksInto(h), marksInto(h)}, marks("a@0 a@2")
			out := streamtest.Output(h, stream.LeftJoin(sides[0].byKey, sides[1].byKey, "join", stream.Between(-3*time.Second, 3*time.Second), paired))
			for _, i := range order {
				sides[i].Send(records[i])
				sides[i].Watermark(atSecond(100))
				h.Restart()
			}
			h.Finish()
			wantInOrder(t, out.Take(), "a@0+a@2")
		})
	}
}

func TestFloatSumsAreExactInAnyOrder(t *testing.T) {
	for _, values := range [][]float64{{1e16, 1, -1e16}, {1, 1e16, -1e16}, {1e16, -1e16, 1}} {
		streamtest.Check(t, func(h *streamtest.Harness) {
			in := streamtest.Input[float64](h, nil)
			one := stream.KeyBy(in.Stream, func(float64) string { return "a" })
			out := streamtest.Output(h, asRows(stream.Aggregate(one, "sum", stream.Global(), stream.Sum(func(v float64) float64 { return v }))))
			in.Send(values...)
			h.Finish()
			wantInOrder(t, out.Take(), "a=1")
		})
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestCancellingStopsAHugeWindowPartWayInBoundedMemory(t *testing.T) {
	keys := int64(1_000_000)
	if testing.Short() {
		keys /= 5
	}
	var emitted atomic.Int64
	before := liveHeap()
	closing, cancelled := make(chan struct{}), make(chan struct{})
	r := startRig(t, 1, func(job *stream.Job) {
		in := stream.Read(job, "in", integers(keys), stream.EventTime(func(int) time.Time { return atSecond(1) }))
		rows := stream.Map(stream.Aggregate(stream.KeyBy(in, itself), "count", tenSeconds, tally), func(r stream.Result[int, int64]) int {
			if emitted.Add(1) == 1 {
				close(closing)
				<-cancelled
			}
			return r.Key
		})
		stream.Write(rows, "out", stream.SinkFunc(stream.SinkConfig{}, func(ctx context.Context, _ *stream.Parcel[int]) error { return passes(ctx, nil) }))
	})
	<-closing
	memory := liveHeap() - before
	r.cancel()
	close(cancelled)
	wantError(t, r.Wait(), "canceled")
	// Held whole, a million keys take about 60 MB.
	if memory > 32<<20 || emitted.Load() > 10_000 {
		t.Errorf("the heap grew by %d bytes on a budget of %d, and %d results left after the job was cancelled", memory, r.Memory, emitted.Load())
	}
}

func TestABoundedSourceWithoutMaxDelayMayBeInAnyOrder(t *testing.T) {
	h := streamtest.New(t)
	backwards := generate.Source(30, func(i int64, m *mark) { *m = mark{"a", 29 - int(i)} }).In(1)
	out := streamtest.Output(h, countIn(stream.KeyBy(readMarks(h.Job, backwards, stream.EventTime(mark.time)), mark.key), tenSeconds))
	wantInOrder(t, out.Take(), "a[0,10)=10 a[10,20)=10 a[20,30)=10")
}

func TestMaxDelayIsHowFarARecordMayTrail(t *testing.T) {
	r, out := countTopic(t, 1, newTopic("a@14 a@9 a@15 a@8"), promptly.MaxDelay(5*time.Second))
	wantInOrder(t, r.awaitRead(4).Causes, "count: p0 at 3: late: its time is 1970-01-01T00:00:08Z, and the watermark was at 1970-01-01T00:00:10Z")
	wantInOrder(t, out.all(), "a[0,10)=1")
}

// Unless the sparse source pauses, its open windows grow without bound.
func TestASourceThatRunsFarAheadPausesForItsPeer(t *testing.T) {
	var sparse, dense atomic.Int64
	startRig(t, 1, func(job *stream.Job) {
		read := func(name string, step time.Duration, read *atomic.Int64) stream.Stream[int] {
			at := func(n int) time.Time { read.Add(1); return atSecond(0).Add(time.Duration(n) * step) }
			return stream.Read(job, name, integers(generate.Forever).In(1), stream.EventTime(at).MaxDelay(0))
		}
		both := stream.Union(read("sparse", time.Second, &sparse), read("dense", time.Nanosecond, &dense))
		intoBucket(stream.Aggregate(stream.All(both), "count", stream.Tumbling(24*time.Hour), tally), "out")
	})
	var stood, since int64
	eventually(t, "it stands still while its peer reads three million records", func() bool {
		if now := sparse.Load(); now != stood || now == 0 {
			stood, since = now, dense.Load()
		}
		return dense.Load()-since > 3_000_000
	})
}
