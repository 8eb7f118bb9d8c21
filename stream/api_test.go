package stream_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

// A mark is a test's record: "a@5" is key a at 5 s of event time.
type mark struct {
	Key    string
	Second int
}

func (m mark) String() string  { return fmt.Sprint(m.Key, "@", m.Second) }
func (m mark) key() string     { return m.Key }
func (m mark) second() int     { return m.Second }
func (m mark) time() time.Time { return atSecond(m.Second) }

func marks(text string) (all []mark) {
	for field := range strings.FieldsSeq(text) {
		key, second, _ := strings.Cut(field, "@")
		n, err := strconv.Atoi(second)
		if err != nil {
			panic(err)
		}
		all = append(all, mark{key, n})
	}
	return all
}

type markInput struct {
	*streamtest.In[mark]
	byKey stream.Keyed[string, mark]
}

func marksInto(h *streamtest.Harness) markInput {
	in := streamtest.Input(h, mark.time)
	return markInput{in, stream.KeyBy(in.Stream, mark.key)}
}

func (in markInput) send(text string) { in.Send(marks(text)...) }

// asRows shows results as "a[0,10)=2", with a ? after an early one.
func asRows[R any](results stream.Stream[stream.Result[string, R]]) stream.Stream[string] {
	return stream.Map(results, func(r stream.Result[string, R]) string {
		row := fmt.Sprintf("%s[%d,%d)=%v", r.Key, r.Window.Start.Unix(), r.Window.End.Unix(), r.Value)
		if r.Window == (stream.Window{}) {
			row = fmt.Sprint(r.Key, "=", r.Value)
		}
		if !r.Final {
			row += "?"
		}
		return row
	})
}

// withTimes shows records as "record/second".
func withTimes[T any](in stream.Stream[T]) stream.Stream[string] {
	return stream.FlatMap(in, func(o *stream.Out[string], v T) error {
		o.Emit(fmt.Sprint(v, "/", o.Time().Unix()))
		return nil
	})
}

func printed[T any](records []T) (texts []string) {
	for _, v := range records {
		texts = append(texts, fmt.Sprint(v))
	}
	return texts
}

// wantInOrder compares records, as printed, with a list that has spaces between them.
func wantInOrder[T any](t *testing.T, got []T, want string) {
	t.Helper()
	if got := strings.Join(printed(got), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// wantSorted is wantInOrder after sorting the texts.
func wantSorted[T any](t *testing.T, got []T, want string) {
	t.Helper()
	wantInOrder(t, slices.Sorted(slices.Values(printed(got))), want)
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if slices.ContainsFunc(phrases, func(p string) bool { return err == nil || !strings.Contains(err.Error(), p) }) {
		t.Errorf("the error is %v; want one with %q", err, phrases)
	}
}

// wantDead takes the dead letters, which must be one with all of some phrases.
func wantDead(t *testing.T, h *streamtest.Harness, phrases ...string) {
	t.Helper()
	if dead := h.DeadLetters(); len(dead) != 1 {
		t.Errorf("the dead letters are %v; want one", dead)
	} else {
		wantError(t, fmt.Errorf("%v", dead[0]), phrases...)
	}
}

// runDirectly runs a job to its end in a folder of its own.
func runDirectly(t *testing.T, parallelism int, build func(*stream.Job)) error {
	return stream.Run(t.Context(), "test", stream.Config{Storage: t.TempDir(), Parallelism: parallelism, Log: slog.New(slog.DiscardHandler)}, build)
}

// A bucket is a sink that other goroutines may look into.
type bucket[T any] struct {
	mu      sync.Mutex
	parcels map[string]bool
	records []T
}

func intoBucket[T any](in stream.Stream[T], name string) *bucket[T] {
	b := &bucket[T]{parcels: map[string]bool{}}
	stream.Write(in, name, stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[T]) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.parcels[p.ID] {
			return nil
		}
		records := b.records
		err := p.Each(func(_ int, v T) error { records = append(records, v); return nil })
		if err == nil {
			b.parcels[p.ID], b.records = true, records
		}
		return err
	}))
	return b
}

func (b *bucket[T]) all() []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.records)
}

func TestStatelessStepsKeepEachRecordsTime(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := streamtest.Input(h, atSecond)
		odd := stream.Filter(in.Stream, func(n int) bool { return n%2 == 1 })
		small := stream.FilterMap(odd, func(n int) (int, bool) { return 10 * n, n < 5 })
		twice := stream.FlatMap(stream.Map(small, strconv.Itoa), func(o *stream.Out[string], s string) error {
			o.Emit(s)
			o.Emit("-" + s)
			return nil
		})
		out := streamtest.Output(h, withTimes(twice))
		in.Send(1, 2, 3, 4, 5)
		wantInOrder(t, out.Take(), "10/1 -10/1 30/3 -30/3")
	})
}

func TestAUnionGoesByItsLeastWatermark(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		a, b := marksInto(h), marksInto(h)
		out := streamtest.Output(h, countIn(stream.KeyBy(stream.Union(a.Stream, b.Stream), mark.key), tenSeconds))
		a.send("a@1")
		a.Watermark(atSecond(50))
		wantInOrder(t, out.Take(), "")
		b.send("a@2")
		b.Watermark(atSecond(10))
		wantInOrder(t, out.Take(), "a[0,10)=2")
	})
}

func TestRouteGivesEachSubscriberItsKeys(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := marksInto(h)
		routes := stream.Route(in.Stream, mark.key)
		ab, b := streamtest.Output(h, routes.To("a", "b", "a")), streamtest.Output(h, routes.To("b"))
		rest := streamtest.Output(h, routes.Rest())
		in.send("a@1 b@2 c@3 a@4")
		wantInOrder(t, ab.Take(), "a@1 b@2 a@4")
		wantInOrder(t, b.Take(), "b@2")
		wantInOrder(t, rest.Take(), "c@3")
	})
}

func TestEachReaderOfAStreamGetsItsOwnCopy(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := streamtest.Input[[]int](h, nil)
		routes := stream.Route(in.Stream, func([]int) bool { return true })
		var outs []*streamtest.Out[[]int]
		for _, s := range []stream.Stream[[]int]{in.Stream, routes.To(true), routes.To(true), in.Stream.Rebalance(), in.Stream} {
			outs = append(outs, streamtest.Output(h, stream.Map(s, func(v []int) []int { v[0]++; return v })))
		}
		in.Send([]int{1})
		for _, out := range outs {
			wantInOrder(t, out.Take(), "[2]")
		}
	})
}

func TestRebalanceSpreadsOneSplitOverAllTasks(t *testing.T) {
	var mu sync.Mutex
	lanes := map[string]int{}
	err := runDirectly(t, 4, func(job *stream.Job) {
		stream.Write(stream.Read(job, "in", integers(4000).In(1)).Rebalance(), "out",
			stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[int]) error {
				mu.Lock()
				defer mu.Unlock()
				lanes[p.Lane] += p.Len
				return nil
			}))
	})
	total := 0
	for _, n := range lanes {
		if total += n; n < 900 {
			t.Errorf("the tasks' shares are %v", lanes)
		}
	}
	if err != nil || total != 4000 || len(lanes) != 4 {
		t.Errorf("%v: the tasks' shares are %v", err, lanes)
	}
}

func TestChunksLeaveWhenFullOldOrLast(t *testing.T) {
	h := streamtest.New(t)
	in := streamtest.Input(h, atSecond)
	out := streamtest.Output(h, withTimes(stream.Chunk(in.Stream, "chunks", 3, time.Minute)))
	in.Send(2, 3, 1, 4)
	wantInOrder(t, out.Take(), "[2 3 1]/3")
	h.Restart()
	in.Send(5)
	h.Sleep(time.Minute - 1)
	wantInOrder(t, out.Take(), "")
	h.Sleep(1)
	wantInOrder(t, out.Take(), "[4 5]/5")
	in.Send(6)
	h.Finish()
	wantInOrder(t, out.Take(), "[6]/6")
}

func TestAHeldChunkIsNotMadeLate(t *testing.T) {
	h := streamtest.New(t)
	in := marksInto(h)
	chunks := stream.KeyBy(stream.Chunk(in.Stream, "chunks", 3, time.Minute), func([]mark) string { return "a" })
	out := streamtest.Output(h, countIn(chunks, tenSeconds))
	in.send("a@1")
	h.Watermark(atSecond(30))
	h.Rescale(3)
	h.Sleep(time.Minute)
	wantInOrder(t, out.Take(), "a[0,10)=1")
}

func TestCountersAreExactThroughRestores(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in, total := streamtest.Input[int](h, nil), h.Job.Counter("total")
		streamtest.Output(h, stream.FlatMap(in.Stream, func(o *stream.Out[int], n int) error { total.Add(o, int64(n)); return nil }))
		in.Send(1, 2, 3)
		h.Restart()
		in.Send(4)
		wantInOrder(t, []int64{h.Counter("total")}, "10")
	})
}

var errOdd = errors.New("it is odd")

func refuseOdd(o *stream.Out[int], n int) error {
	if o.Emit(n); n%2 == 1 {
		return errOdd
	}
	return nil
}

func TestAnErrorDropsThatCallsOutputAndMakesADeadLetter(t *testing.T) {
	h := streamtest.New(t)
	in := streamtest.Input[int](h, nil)
	out := streamtest.Output(h, stream.FlatMap(in.Stream, refuseOdd))
	in.Send(2, 7, 4)
	wantInOrder(t, out.Take(), "2 4")
	wantDead(t, h, "flat map at api_test.go:", "0 at 1 it is odd 7")
}

func TestAPanicInAStatelessFunctionMakesADeadLetter(t *testing.T) {
	type ints = stream.Stream[int]
	invert := func(n int) int { return 6 / n }
	for _, step := range []func(ints) ints{
		func(in ints) ints { return stream.Map(in, func(n int) int { return 6 / invert(n) }) },
		func(in ints) ints { return stream.Filter(in, func(n int) bool { return invert(n) > 0 }) },
		func(in ints) ints { return stream.FilterMap(in, func(n int) (int, bool) { return n, invert(n) > 0 }) },
		func(in ints) ints { return stream.Route(in, invert).Rest() },
		func(in ints) ints {
			return stream.FlatMap(in, func(o *stream.Out[int], n int) error { o.Emit(6 / invert(n)); return nil })
		},
		func(in ints) ints {
			return stream.Process(stream.KeyBy(in, invert), "p", func(_ *int, c *stream.Context[int, int], n int) error { c.Emit(n); return nil }, nil)
		},
	} {
		h := streamtest.New(t)
		in := streamtest.Input[int](h, nil)
		out := streamtest.Output(h, step(in.Stream))
		in.Send(2, 0, 3)
		wantInOrder(t, out.Take(), "2 3")
		wantDead(t, h, "panic", "divide by zero")
	}
}

func TestAFailureInCodeWithStateEndsTheJobAndSaysWhere(t *testing.T) {
	divide := func(s *int, n int) { *s += 1 / (n - 7) }
	for want, add := range map[string]func(draft){
		"p: key 7: panic": func(d draft) {
			stream.Process(d.keyed, "p", func(s *int, _ *stream.Context[int, int], n int) error { divide(s, n); return nil }, nil)
		},
		"fold: key 7: panic": func(d draft) {
			stream.Aggregate(d.keyed, "fold", byMinute, stream.Fold(divide, func(_, _ *int) {}, func(*int) int { return 0 }))
		},
		"side: panic": func(d draft) { stream.Broadcast(d.in, "side", func(s *int, n int) error { divide(s, n); return nil }) },
		"fatal: it is odd": func(d draft) {
			stream.Process(d.keyed, "fatal", func(*int, *stream.Context[int, int], int) error { return stream.Fatal(errOdd) }, nil)
		},
		"add Using to its input": func(d draft) {
			side := d.side()
			stream.Process(d.keyed, "p", func(s *int, c *stream.Context[int, int], _ int) error { *s = *side.Get(c); return nil }, nil)
		},
		"or set Timer.Clock": func(d draft) {
			stream.Process(d.read(integers(1)), "p", func(_ *int, c *stream.Context[int, int], _ int) error { c.SetTimer(stream.Timer{}); return nil }, idle)
		},
	} {
		wantError(t, runDirectly(t, 2, func(job *stream.Job) {
			in := stream.Read(job, "in", integers(10), bySecond)
			stream.Write(in, "out", nowhere())
			add(draft{job, in, stream.KeyBy(in, itself)})
		}), want)
	}
}

func TestAJobMayReadItsDeadLetters(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := streamtest.Input[int](h, nil)
		streamtest.Output(h, stream.FlatMap(in.Stream.Rebalance(), refuseOdd))
		out := streamtest.Output(h, stream.FlatMap(h.Job.DeadLetters(), func(o *stream.Out[string], d stream.DeadLetter) error {
			if o.Emit(d.Record + ": " + d.Reason); d.Record == "3" {
				return errors.New("twice unlucky")
			}
			return nil
		}))
		in.Send(1, 2)
		wantInOrder(t, out.Take(), "1: it is odd")
		in.Send(3)
		wantDead(t, h, "twice unlucky")
	})
}

func TestTheStreamOfDeadLettersEndsWithTheInput(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := streamtest.Input[int](h, nil)
		streamtest.Output(h, stream.FlatMap(in.Stream, refuseOdd))
		byReason := stream.KeyBy(h.Job.DeadLetters(), func(d stream.DeadLetter) string { return d.Reason })
		out := streamtest.Output(h, countIn(byReason, stream.Global()))
		in.Send(1, 2, 3)
		h.Finish()
		wantInOrder(t, out.Take(), "it is odd=2")
	})
}

func TestARecordThatASinkRejectsBecomesADeadLetter(t *testing.T) {
	h := streamtest.New(t)
	in := streamtest.Input[int](h, nil)
	stream.Write(in.Stream, "picky", stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[int]) error {
		return p.Each(func(i, n int) error {
			if n%2 == 1 {
				p.Reject(i, errOdd)
			}
			return nil
		})
	}))
	in.Send(2, 7, 4)
	wantDead(t, h, "picky", "it is odd 7")
}

func TestTheGuardStopsAJobThatRefusesMostOfItsInput(t *testing.T) {
	for _, c := range []struct {
		records         int64
		tolerated       float64
		shuffled, fails bool
	}{
		{records: 8, fails: true},
		{records: 8, shuffled: true, fails: true},
		{records: 8000, fails: true},
		{records: 8000, shuffled: true, fails: true},
		{records: 8000, tolerated: 0.9},
	} {
		var out *bucket[int]
		err := runDirectly(t, 2, func(job *stream.Job) {
			job.TolerateDeadLetters(cmp.Or(c.tolerated, 0.5))
			in := stream.Map(stream.Read(job, "in", integers(c.records).In(1)), func(n int) int { return min(n%4, 1) })
			if c.shuffled {
				in = in.Rebalance()
			}
			out = intoBucket(stream.FlatMap(in, refuseOdd), "out")
		})
		if c.fails {
			wantError(t, err, "too many", "it is odd", "TolerateDeadLetters")
		} else if err != nil || len(out.all()) != 2000 {
			t.Errorf("%+v: %d records came, and %v", c, len(out.all()), err)
		}
	}
}
