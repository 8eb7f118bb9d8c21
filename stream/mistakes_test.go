package stream_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
)

// A draft is a sound job, to which a test adds one mistake.
type draft struct {
	*stream.Job
	in    stream.Stream[int]
	keyed stream.Keyed[int, int]
}

func itself(n int) int          { return n }
func atSecond(n int) time.Time  { return time.Unix(int64(n), 0).UTC() }
func plus(a, b int) int         { return a + b }
func nowhere() stream.Sink[int] { return sinkTo[int](stream.SinkConfig{}) }

func sinkTo[T any](cfg stream.SinkConfig) stream.Sink[T] {
	return stream.SinkFunc(cfg, func(context.Context, *stream.Parcel[T]) error { return nil })
}

func integers(n int64) generate.Records[int] {
	return generate.Source(n, func(i int64, v *int) { *v = int(i) })
}

func idle[S, T any](*S, *stream.Context[int, int], T) error { return nil }
func relay(o *stream.Out[int], n int) error                 { o.Emit(n); return nil }
func echo(_ context.Context, n int) (int, error)            { return n, nil }
func keepLast(s *int, n int) error                          { *s = n; return nil }

// The helpers of a draft only read, so that a mistake is found at its own line.
func (d draft) read(src stream.Source[int], t ...stream.Time[int]) stream.Keyed[int, int] {
	return stream.KeyBy(stream.Read(d.Job, "other", src, t...), itself)
}

func (d draft) side() stream.Side[int] { return stream.Broadcast(d.in, "side", keepLast) }

func (d draft) results(w stream.Windows) stream.Stream[stream.Result[int, int64]] {
	return stream.Aggregate(d.keyed, "results", w, stream.Count[int]())
}

func newDraft(job *stream.Job) draft {
	in := stream.Read(job, "in", integers(1), stream.EventTime(atSecond))
	stream.Write(in, "out", nowhere())
	return draft{job, in, stream.KeyBy(in, itself)}
}

// refused checks that a job is refused with a phrase, at the line of some function.
func refused[F any](t *testing.T, build func(*stream.Job), culprit F, phrase string) {
	t.Helper()
	blames(t, fmt.Sprint(stream.Run(t.Context(), "job", stream.Config{Storage: t.TempDir()}, build)), culprit, phrase)
}

// blames checks that one of some problems has a phrase, and the line of some function.
func blames[F any](t *testing.T, problems string, culprit F, phrase string) {
	t.Helper()
	pc := reflect.ValueOf(culprit).Pointer()
	_, line := runtime.FuncForPC(pc).FileLine(pc)
	for problem := range strings.Lines(problems) {
		if strings.HasPrefix(problem, fmt.Sprintf("mistakes_test.go:%d: ", line)) && strings.Contains(problem, phrase) {
			return
		}
	}
	t.Errorf("want %q at line %d; got %s", phrase, line, problems)
}

func refusedAll(t *testing.T, mistakes []mistake) {
	t.Helper()
	for _, m := range mistakes {
		refused(t, func(job *stream.Job) { m.add(newDraft(job)) }, m.add, m.fix)
	}
}

// A mistake is written on one line.
type mistake struct {
	fix string
	add func(draft)
}

type hiddenField struct{ Shown, hidden int }

var (
	byMinute = stream.Tumbling(time.Minute)
	tally    = stream.Count[int]()
	bySecond = stream.EventTime(atSecond)
)

func TestMistakesInSourcesSinksAndNames(t *testing.T) {
	refusedAll(t, []mistake{
		{"is empty: give it one", func(d draft) { stream.Write(d.in, " ", nowhere()) }},
		{"at most 128 bytes of printable text", func(d draft) { stream.Write(d.in, "a\nb", nowhere()) }},
		{"so give each its own", func(d draft) { stream.Write(d.in, "in", nowhere()) }},
		{"the engine's: choose another", func(d draft) { stream.Write(d.in, "dead letters", nowhere()) }},
		{"name is empty: give it one", func(d draft) { d.Counter("") }},
		{"give a share from 0 to 1", func(d draft) { d.TolerateDeadLetters(5) }},
		{"its source is nil: give it one", func(d draft) { stream.Read[int](d.Job, "x", nil) }},
		{"give a rate above zero", func(d draft) { stream.Read(d.Job, "x", stream.Throttle(integers(1), -1)) }},
		{"give a rate above zero", func(d draft) { stream.Read(d.Job, "x", stream.Throttle(stream.Throttle(integers(1), -1), 0)) }},
		{"split", func(d draft) { stream.Read(d.Job, "x", stream.Throttle(stream.Throttle(integers(1).In(0), 5), 9)) }},
		{"split", func(d draft) { stream.Read(d.Job, "x", integers(1).In(0)) }},
		{"2 Times: give it one", func(d draft) { stream.Read(d.Job, "x", integers(1), bySecond, bySecond) }},
		{"make it with EventTime", func(d draft) { stream.Read(d.Job, "x", integers(1), stream.EventTime[int](nil)) }},
		{"must not be negative", func(d draft) { stream.Read(d.Job, "x", integers(1), bySecond.MaxDelay(-1)) }},
		{"add MaxDelay", func(d draft) { stream.Read(d.Job, "x", integers(1), bySecond.IdleAfter(1)) }},
		{"or use EventTime", func(d draft) { stream.Read(d.Job, "x", integers(1), stream.IngestionTime[int]().MaxDelay(1)) }},
		{"its sink is nil: give it one", func(d draft) { stream.Write(d.in, "x", nil) }},
		{"its function is nil: give it one", func(d draft) { stream.Write(d.in, "x", stream.SinkFunc[int](stream.SinkConfig{}, nil)) }},
		{"use zero for the default", func(d draft) { stream.Write(d.in, "x", sinkTo[int](stream.SinkConfig{SealBytes: -1})) }},
		{"Write it, or remove the step", func(d draft) { stream.Map(d.in, itself) }},
	})
}

func TestMistakesInSteps(t *testing.T) {
	const give = "is nil: give it one"
	hide := func(n int) hiddenField { return hiddenField{n, n} }
	var elsewhere draft
	if err := stream.Run(t.Context(), "", stream.Config{}, func(job *stream.Job) { elsewhere = newDraft(job) }); err == nil {
		t.Fatal("a job with no name ran")
	}
	refusedAll(t, []mistake{
		{give, func(d draft) { stream.Map[int, int](d.in, nil) }},
		{give, func(d draft) { stream.Filter(d.in, nil) }},
		{give, func(d draft) { stream.FilterMap[int, int](d.in, nil) }},
		{give, func(d draft) { stream.FlatMap[int, int](d.in, nil) }},
		{give, func(d draft) { stream.Route[int](d.in, nil) }},
		{give, func(d draft) { stream.KeyBy[int](d.in, nil) }},
		{give, func(d draft) { stream.Async[int, int](d.in, "x", stream.AsyncConfig{}, nil) }},
		{give, func(d draft) { stream.Broadcast[int](d.in, "x", nil) }},
		{give, func(d draft) { stream.Process[int, int, int, int](d.keyed, "x", nil, nil) }},
		{give, func(d draft) { stream.Process2(d.keyed, d.keyed, "x", idle[int, int], nil, nil) }},
		{give, func(d draft) { stream.Join[int, int, int, int](d.keyed, d.keyed, "x", byMinute, nil) }},
		{"name some, or use Rest", func(d draft) { stream.Route(d.in, itself).To() }},
		{"must be above zero", func(d draft) { stream.Chunk(d.in, "x", 0, time.Second) }},
		{"use zero for the default", func(d draft) { stream.Async(d.in, "x", stream.AsyncConfig{InFlight: -1}, echo) }},
		{"use zero for the default", func(d draft) { stream.Async(d.in, "x", stream.AsyncConfig{PerSecond: math.NaN()}, echo) }},
		{"part of another job", func(d draft) { stream.Union(d.in, elsewhere.in) }},
		{"put Using right before a FlatMap", func(d draft) { stream.Map(d.in.Using(d.side()), itself) }},
		{"put Using right before a FlatMap", func(d draft) { stream.Aggregate(d.keyed.Using(d.side()), "x", byMinute, tally) }},
		{"make one with Broadcast", func(d draft) { stream.FlatMap(d.in.Using(stream.Side[int]{}), relay) }},
		{"make one with Broadcast", func(d draft) { stream.FlatMap(d.in.Using(nil), relay) }},
		{"name a window, a join or an InOrder step", func(d draft) { d.keyed.Late("typo") }},
		{"hidden", func(d draft) { stream.Process(d.keyed, "x", idle[hiddenField, int], nil) }},
		{"hidden", func(d draft) { stream.Map(d.in, hide).Rebalance() }},
		{"hidden", func(d draft) { stream.Write(stream.Map(d.in, hide), "x", sinkTo[hiddenField](stream.SinkConfig{})) }},
		{"its state cannot be saved", func(d draft) { stream.Process(d.keyed, "x", idle[struct{ F func() }, int], nil) }},
		{"its key cannot be used", func(d draft) { stream.Aggregate(stream.KeyBy(d.in, atSecond), "x", byMinute, tally) }},
	})
}

func TestMistakesInWindowsAndJoins(t *testing.T) {
	endless, day := integers(generate.Forever), stream.Tumbling(24*time.Hour)
	count := stream.Count[stream.Result[int, int64]]()
	refusedAll(t, []mistake{
		{"use Tumbling, Sliding", func(d draft) { stream.Aggregate(d.keyed, "x", stream.Windows{}, tally) }},
		{"sizes must be above zero", func(d draft) { stream.Aggregate(d.keyed, "x", stream.Tumbling(0), tally) }},
		{"sizes must be above zero", func(d draft) { stream.Aggregate(d.keyed, "x", stream.Counted(3, 0), tally) }},
		{"30 years: use Global", func(d draft) { stream.Aggregate(d.keyed, "x", stream.Sessions(math.MaxInt64), tally) }},
		{"make the slide longer", func(d draft) { stream.Aggregate(d.keyed, "x", stream.Sliding(time.Hour, 1), tally) }},
		{"name one with time.LoadLocation", func(d draft) { stream.Aggregate(d.keyed, "x", day.In(time.Local), tally) }},
		{"name one with time.LoadLocation", func(d draft) { stream.Aggregate(d.keyed, "x", day.In(nil), tally) }},
		{"use multiples of 24h", func(d draft) { stream.Aggregate(d.keyed, "x", byMinute.In(time.UTC), tally) }},
		{"leave ProcessingTime out", func(d draft) { stream.Aggregate(d.keyed, "x", stream.Global().ProcessingTime(), tally) }},
		{"pass EventTime or IngestionTime", func(d draft) { stream.Aggregate(d.read(endless), "x", byMinute, tally) }},
		{"cannot be put InOrder", func(d draft) { stream.Process(d.read(endless).InOrder(), "x", idle[int, int], nil) }},
		{"EventTime(…).MaxDelay", func(d draft) { stream.Aggregate(d.read(endless, bySecond), "x", byMinute, tally) }},
		{"EventTime(…).MaxDelay", func(d draft) { stream.Process(d.read(endless, bySecond), "x", idle[int, int], idle) }},
		{"or use ProcessingTime", func(d draft) { stream.Aggregate(stream.All(d.results(stream.Global())), "x", byMinute, count) }},
		{"not Updates", func(d draft) { stream.Aggregate(stream.All(stream.Updates(d.results(day), 0)), "x", day, count) }},
		{"windows other than Counted", func(d draft) { stream.Updates(d.results(stream.Counted(2, 2)), 0) }},
		{"use Between, or windows", func(d draft) { stream.Join(d.keyed, d.keyed, "x", nil, plus) }},
		{"use Between or windows in time", func(d draft) { stream.Join(d.keyed, d.keyed, "x", stream.Counted(2, 2), plus) }},
		{"give the lower end first", func(d draft) { stream.Join(d.keyed, d.keyed, "x", stream.Between(2, 1), plus) }},
		{"or join over Global()", func(d draft) { stream.Join(d.keyed, d.read(endless), "x", stream.Between(0, 1), plus) }},
	})
}

func TestMistakesInAggregators(t *testing.T) {
	type sum = stream.Aggregator[int, int]
	set, total := func(r *int, n int) { *r = n }, stream.Sum(itself)
	first := func(a stream.Aggregator[int, []int]) sum {
		return stream.Combine(stream.Into("n", a, func(r *int, all []int) { *r = all[0] }))
	}
	for fix, agg := range map[string]sum{
		"use Count, Sum, Fold":           {},
		"it is the zero Aggregator":      sum{}.Where(func(int) bool { return true }),
		`field "n": it is the zero`:      stream.Combine(stream.Into("n", sum{}, set)),
		"Sum is nil: give it one":        stream.Sum[int, int](nil),
		"Min is nil: give it one":        stream.Min[int, int](nil),
		"Max is nil: give it one":        stream.Max[int, int](nil),
		"MaxBy is nil: give it one":      stream.MaxBy[int](nil),
		"AllMaxBy is nil: give it one":   first(stream.AllMaxBy[int](nil)),
		"Top is nil: give it one":        first(stream.Top[int](1, nil)),
		"Mean is nil: give it one":       stream.Combine(stream.Into("n", stream.Mean[int, int](nil), func(*int, float64) {})),
		"Distinct is nil: give it one":   stream.Combine(stream.Into("n", stream.Distinct[int, int](nil), func(*int, int64) {})),
		"Where is nil: give it one":      total.Where(nil),
		"Into is nil: give it one":       stream.Combine(stream.Into[int, int, int]("n", total, nil)),
		"needs all three":                stream.Fold[int, int, int](set, nil, nil),
		"give it at least 1":             first(stream.Top(0, cmp.Compare[int])),
		"give it some, made with Into":   stream.Combine[int, int](),
		"give each a name of its own":    stream.Combine(stream.Into("n", total, set), stream.Into("n", total, set)),
		`named "": give each a name of `: stream.Combine(stream.Field[int, int]{}),
	} {
		refusedAll(t, []mistake{
			{fix, func(d draft) { stream.Aggregate(d.keyed, "x", byMinute, agg) }},
			{fix, func(d draft) { stream.Aggregate(d.keyed, "x", stream.Sessions(1), agg) }},
			{fix, func(d draft) { stream.Aggregate(d.keyed, "x", stream.Counted(1, 1), agg) }},
		})
	}
}

func TestAStepWithNoStreamPanicsAtItsLine(t *testing.T) {
	var zero stream.Stream[int]
	for _, m := range []mistake{
		{"Union has no streams", func(draft) { stream.Union[int]() }},
		{"the zero Stream", func(draft) { stream.Map(zero, itself) }},
		{"the zero Stream", func(d draft) { stream.Union(d.in, zero) }},
		{"the zero Stream", func(d draft) { stream.Join(d.keyed, stream.KeyBy(zero, itself), "x", byMinute, plus) }},
	} {
		func() {
			defer func() { blames(t, fmt.Sprint(recover()), m.add, m.fix) }()
			t.Error(runDirectly(t, 1, func(job *stream.Job) { m.add(newDraft(job)) }))
		}()
	}
}

func TestAJobNeedsASourceAndASink(t *testing.T) {
	unwritten := func(job *stream.Job) { stream.Read(job, "in", integers(1)) }
	refused(t, unwritten, unwritten, "end it with stream.Write")
	err := stream.Run(t.Context(), "job", stream.Config{}, func(*stream.Job) {})
	wantError(t, err, "mistakes_test.go:", "begin it with stream.Read")
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	err := stream.Run(t.Context(), "job", stream.Config{}, func(job *stream.Job) {
		d := newDraft(job)
		stream.Write(stream.Filter(d.in, nil), "in", nil)
	})
	wantError(t, err, "functions is nil", "is taken by the source at mistakes_test.go:", "sink is nil")
}
