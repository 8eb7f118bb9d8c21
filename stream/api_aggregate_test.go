package stream_test

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

var tenSeconds = stream.Tumbling(10 * time.Second)

func countIn[T any](in stream.Keyed[string, T], w stream.Windows) stream.Stream[string] {
	return asRows(stream.Aggregate(in, "count", w, stream.Count[T]()))
}

func counting(h *streamtest.Harness, w stream.Windows) (markInput, *streamtest.Out[string]) {
	in := marksInto(h)
	return in, streamtest.Output(h, countIn(in.byKey, w))
}

// aggregates checks an aggregator in two windows that share a pane.
func aggregates[R any](t *testing.T, name string, agg stream.Aggregator[mark, R], want string) {
	t.Run(name, func(t *testing.T) {
		streamtest.Check(t, func(h *streamtest.Harness) {
			in := marksInto(h)
			all := stream.KeyBy(in.Stream, func(mark) string { return "" })
			out := streamtest.Output(h, asRows(stream.Aggregate(all, name, stream.Sliding(20*time.Second, 10*time.Second), agg)))
			in.send("b@14 c@3 a@14 c@1")
			h.Finish()
			wantInOrder(t, out.Take(), want)
		})
	})
}

func TestAggregators(t *testing.T) {
	later := func(a, b mark) int { return cmp.Compare(a.Second, b.Second) }
	rows := func(early, both, late string) string {
		return fmt.Sprintf("[-10,10)=%s [0,20)=%s [10,30)=%s", early, both, late)
	}
	aggregates(t, "Count", stream.Count[mark](), rows("2", "4", "2"))
	aggregates(t, "Sum", stream.Sum(mark.second), rows("4", "32", "28"))
	aggregates(t, "Mean", stream.Mean(func(m mark) float64 { return float64(m.Second) / 4 }), rows("0.5", "2", "3.5"))
	aggregates(t, "Min", stream.Min(mark.key), rows("c", "a", "a"))
	aggregates(t, "Max", stream.Max(func(m mark) int { return -m.Second }), rows("-1", "-1", "-14"))
	aggregates(t, "Distinct", stream.Distinct(mark.key), rows("1", "3", "2"))
	aggregates(t, "Collect", stream.Collect[mark](), rows("[c@1 c@3]", "[c@1 c@3 a@14 b@14]", "[a@14 b@14]"))
	aggregates(t, "MaxBy", stream.MaxBy(later), rows("c@3", "b@14", "b@14"))
	aggregates(t, "AllMaxBy", stream.AllMaxBy(later), rows("[c@3]", "[a@14 b@14]", "[a@14 b@14]"))
	aggregates(t, "Top", stream.Top(3, later), rows("[c@3 c@1]", "[b@14 a@14 c@3]", "[b@14 a@14]"))
	aggregates(t, "Where", stream.Sum(mark.second).Where(func(m mark) bool { return m.Key == "a" }), rows("0", "14", "14"))
	aggregates(t, "Fold", stream.Fold(
		func(bits *uint32, m mark) { *bits |= 1 << m.Second },
		func(into, from *uint32) { *into |= *from },
		func(bits *uint32) string { return fmt.Sprintf("%x", *bits) },
	), rows("a", "400a", "4000"))
	aggregates(t, "Combine", stream.Combine(
		stream.Into("key", stream.Max(mark.key), func(m *mark, key string) { m.Key = key }),
		stream.Into("keys", stream.Distinct(mark.key), func(m *mark, n int64) { m.Second = int(n) }),
	), rows("c@1", "c@3", "b@2"))
}

func TestASumThatOverflowsIsADeadLetterUnlessItComesBack(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := streamtest.Input[mark](h, nil)
		sum := stream.Sum(func(m mark) int64 { return int64(m.Second) * math.MaxInt64 })
		out := streamtest.Output(h, asRows(stream.Aggregate(stream.KeyBy(in.Stream, mark.key), "sum", stream.Global(), sum)))
		in.Send(marks("a@1 a@1 b@1 b@1 b@-1")...)
		h.Finish()
		wantInOrder(t, out.Take(), "b=9223372036854775807")
		wantDead(t, h, `key "a"`, "18446744073709551614 overflows int64")
	})
}

func TestEachKindOfWindowInEventTime(t *testing.T) {
	for _, c := range []struct {
		stream.Windows
		closed, rest string
	}{
		{tenSeconds, "a[0,10)=3 b[0,10)=1", "a[10,20)=1"},
		{stream.Sliding(10*time.Second, 5*time.Second), "a[-5,5)=2 a[0,10)=3 b[-5,5)=1 b[0,10)=1", "a[10,20)=1 a[5,15)=2"},
		{stream.Sliding(3*time.Second, 10*time.Second), "a[0,3)=1 b[0,3)=1", "a[10,13)=1"},
		{stream.Sessions(4 * time.Second), "a[1,8)=2 b[2,6)=1", "a[9,16)=2"},
		{stream.Global(), "", "a=4 b=1"},
		{stream.Counted(3, 3), "a[1,9)=3", "a[12,12)=1 b[2,2)=1"},
		{stream.Counted(2, 1), "a[1,4)=2 a[4,9)=2", "a[12,12)=1 a[9,12)=2 b[2,2)=1"},
		{stream.Counted(1, 2), "a[1,1)=1 a[9,9)=1 b[2,2)=1", ""},
	} {
		t.Run(c.String(), func(t *testing.T) {
			streamtest.Check(t, func(h *streamtest.Harness) {
				in, out := counting(h, c.Windows)
				in.send("a@9 a@1 b@2 a@12 a@4")
				wantSorted(t, out.Take(), "")
				h.Watermark(atSecond(10))
				wantSorted(t, out.Take(), c.closed)
				h.Finish()
				wantSorted(t, out.Take(), c.rest)
			})
		})
	}
}

func TestWindowsByTheClock(t *testing.T) {
	for w, want := range map[stream.Windows][2]string{
		tenSeconds: {"0+10s=2", "10+10s=1"},
		stream.Sliding(10*time.Second, 5*time.Second): {"-5+10s=2 0+10s=2", "10+10s=1 5+10s=1"},
		stream.Sessions(4 * time.Second):              {"0+7s=2", "10+4s=1"},
	} {
		for _, ingestion := range []bool{true, false} {
			streamtest.Check(t, func(h *streamtest.Harness) {
				in, w, start := streamtest.IngestionInput[int](h), w, h.Now()
				if !ingestion {
					streamtest.Output(h, in.Stream)
					in, w = streamtest.Input[int](h, nil), w.ProcessingTime()
				}
				out := streamtest.Output(h, stream.Map(stream.Aggregate(stream.All(in.Stream), "count", w, tally), func(r stream.Result[struct{}, int64]) string {
					return fmt.Sprint(r.Window.Start.Sub(start).Seconds(), "+", r.Window.End.Sub(r.Window.Start), "=", r.Value)
				}))
				in.Send(1)
				h.Sleep(3 * time.Second)
				in.Send(2)
				h.Sleep(7 * time.Second)
				in.Send(3)
				wantSorted(t, out.Take(), want[0])
				h.Sleep(time.Minute)
				wantSorted(t, out.Take(), want[1])
			})
		}
	}
}

func TestCountWindowsWithoutTimeGoByArrival(t *testing.T) {
	h := streamtest.New(t)
	in := streamtest.Input[mark](h, nil)
	out := streamtest.Output(h, asRows(stream.Aggregate(stream.KeyBy(in.Stream, mark.key), "sum", stream.Counted(2, 2), stream.Sum(mark.second))))
	in.Send(marks("a@4 a@1 a@2")...)
	wantInOrder(t, out.Take(), "a=5")
	h.Rescale(2)
	in.Send(marks("a@8")...)
	wantInOrder(t, out.Take(), "a=10")
}

func TestUpdatesGiveChangedWindowsAndThenTheFinal(t *testing.T) {
	for w, want := range map[stream.Windows][3]string{
		tenSeconds:                       {"a[0,10)=1? b[0,10)=1?", "a[0,10)=2?", "a[0,10)=2 b[0,10)=1"},
		stream.Sessions(5 * time.Second): {"a[1,6)=1? b[2,7)=1?", "a[1,8)=2?", "a[1,8)=2 b[2,7)=1"},
		stream.Global():                  {"a=1? b=1?", "a=2?", "a=2 b=1"},
	} {
		h := streamtest.New(t)
		in := marksInto(h)
		counts := stream.Aggregate(in.byKey, "count", w, stream.Count[mark]())
		final, prompt := streamtest.Output(h, asRows(counts)), streamtest.Output(h, asRows(stream.Updates(counts, 0)))
		paced := streamtest.Output(h, asRows(stream.Updates(counts, time.Minute)))
		in.send("a@1 b@2")
		wantSorted(t, prompt.Take(), want[0])
		wantSorted(t, paced.Take(), "")
		h.Sleep(time.Minute)
		wantSorted(t, paced.Take(), want[0])
		in.send("a@3")
		wantSorted(t, prompt.Take(), want[1])
		h.Finish()
		for _, out := range []*streamtest.Out[string]{final, prompt, paced} {
			wantSorted(t, out.Take(), want[2])
		}
	}
}

func TestAnUpdateThatWasWaitingSurvivesARestart(t *testing.T) {
	h := streamtest.New(t)
	in := marksInto(h)
	out := streamtest.Output(h, asRows(stream.Updates(stream.Aggregate(in.byKey, "count", stream.Global(), stream.Count[mark]()), time.Minute)))
	in.send("a@1")
	h.Restart()
	h.Sleep(time.Minute)
	wantInOrder(t, out.Take(), "a=1?")
}

func TestARecordIsLateOnlyOnceItsFirstWindowHasClosed(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in, out := counting(h, stream.Sliding(10*time.Second, 5*time.Second))
		late := streamtest.Output(h, withTimes(in.byKey.Late("count")))
		h.Watermark(atSecond(12))
		in.send("a@9 a@10")
		h.Finish()
		wantInOrder(t, late.Take(), "a@9/9")
		wantSorted(t, out.Take(), "a[10,20)=1 a[5,15)=1")
	})
}

func TestALateRecordThatNobodyReadsIsADeadLetter(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in, out := counting(h, tenSeconds)
		h.Watermark(atSecond(10))
		in.send("a@9")
		h.Finish()
		wantInOrder(t, out.Take(), "")
		wantDead(t, h, "count", "late: its time is 1970-01-01T00:00:09Z", "watermark was at 1970-01-01T00:00:10Z")
	})
}

func TestARecordWithoutAUsableTimeIsADeadLetter(t *testing.T) {
	h := streamtest.New(t)
	in := streamtest.Input(h, func(at time.Time) time.Time { return at })
	streamtest.Output(h, in.Stream)
	in.Send(time.Time{})
	wantDead(t, h, "the zero time")
	in.Send(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
	wantDead(t, h, "not between 1738 and 2201")
}

func paired(a, b mark, ok bool) string {
	if !ok {
		return fmt.Sprint(a, "+none")
	}
	return fmt.Sprint(a, "+", b)
}

func TestJoins(t *testing.T) {
	for _, c := range []struct {
		stream.Match
		pairs, unmatched string
	}{
		{tenSeconds, "a@1+a@3/3 a@1+a@9/9", "a@12+none/12 b@2+none/2"},
		{stream.Sliding(10*time.Second, 5*time.Second), "a@1+a@3/3 a@1+a@3/3 a@1+a@9/9 a@12+a@9/12", "a@12+none/12 b@2+none/2 b@2+none/2"},
		{stream.Sessions(3 * time.Second), "a@1+a@3/5", "a@12+none/14 b@2+none/4"},
		{stream.Between(-3*time.Second, 2*time.Second), "a@1+a@3/3 a@12+a@9/12", "b@2+none/2"},
		{stream.Between(3*time.Second, 8*time.Second), "a@1+a@9/9", "a@12+none/12 b@2+none/2"},
		{stream.Global(), "a@1+a@3/3 a@1+a@9/9 a@12+a@3/12 a@12+a@9/12", "b@2+none/2"},
	} {
		t.Run(c.String(), func(t *testing.T) {
			streamtest.Check(t, func(h *streamtest.Harness) {
				a, b := marksInto(h), marksInto(h)
				inner := streamtest.Output(h, withTimes(stream.Join(a.byKey, b.byKey, "inner", c.Match, func(a, b mark) string { return paired(a, b, true) })))
				left := stream.Route(withTimes(stream.LeftJoin(a.byKey, b.byKey, "left", c.Match, paired)), func(s string) bool { return strings.Contains(s, "none") })
				pairs, unmatched := streamtest.Output(h, left.Rest()), streamtest.Output(h, left.To(true))
				a.send("a@1 b@2 a@12")
				b.send("a@3 a@9 c@4")
				h.Finish()
				wantSorted(t, inner.Take(), c.pairs)
				wantSorted(t, pairs.Take(), c.pairs)
				wantSorted(t, unmatched.Take(), c.unmatched)
			})
		})
	}
}

func TestAJoinsOutputIsNeverLate(t *testing.T) {
	for _, m := range []stream.Match{stream.Tumbling(time.Minute), stream.Between(0, time.Minute), stream.Global()} {
		streamtest.Check(t, func(h *streamtest.Harness) {
			a, b := marksInto(h), marksInto(h)
			joined := stream.LeftJoin(a.byKey, b.byKey, "join", m, paired)
			out := streamtest.Output(h, countIn(stream.KeyBy(joined, func(s string) string { return s }), tenSeconds))
			a.send("a@1 b@2")
			h.Watermark(atSecond(30))
			b.send("a@35")
			h.Watermark(atSecond(200))
			h.Finish()
			wantSorted(t, out.Take(), "a@1+a@35[30,40)=1 b@2+none[0,10)=1")
		})
	}
}

func TestEachSideOfAJoinHasItsOwnLateRecords(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		a, b := marksInto(h), marksInto(h)
		out := streamtest.Output(h, stream.LeftJoin(a.byKey, b.byKey, "join", stream.Between(0, time.Minute), paired))
		late := streamtest.Output(h, b.byKey.Late("join"))
		b.Watermark(atSecond(5))
		a.send("a@1")
		b.send("a@4 a@5")
		h.Watermark(atSecond(6))
		wantInOrder(t, out.Take(), "a@1+a@5")
		wantInOrder(t, late.Take(), "a@4")
	})
}
