// Package operators_test measures each operator in a whole job: generated records
// in, a count out. An operation is a record, so "source" is the cost to subtract.
package operators_test

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
)

type event struct{ Key, Value, Millis int64 }

// A load has so many keys. Each gets 16 records in a window, whatever their number,
// and there are 1,000 records to a second.
type load struct {
	job           *stream.Job
	keys, records int64
}

func (l load) window() time.Duration { return time.Duration(16*l.keys) * time.Millisecond }

func (l load) read(name string, records int64) stream.Stream[event] {
	source := generate.Source(records, func(i int64, e *event) {
		*e = event{Key: int64(uint64(i)*0x9E3779B97F4A7C15>>33) % l.keys, Value: i * 7919 % 1000, Millis: i}
	})
	return stream.Read(l.job, name, source.In(2), stream.EventTime(func(e event) time.Time { return time.UnixMilli(e.Millis) }).MaxDelay(0))
}

func (l load) events() stream.Stream[event]      { return l.read("events", l.records) }
func (l load) keyed() stream.Keyed[int64, event] { return stream.KeyBy(l.events(), key) }

func (l load) halves() (a, b stream.Keyed[int64, event]) {
	return stream.KeyBy(l.read("a", l.records/2), key), stream.KeyBy(l.read("b", l.records/2), key)
}

func key(e event) int64   { return e.Key }
func value(e event) int64 { return e.Value }
func byValue(a, b event) int {
	return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Millis, b.Millis))
}

func discard[T any](s stream.Stream[T]) {
	stream.Write(stream.Filter(s, func(T) bool { return false }), "nowhere", sink[T]())
}

func sink[T any]() stream.Sink[T] {
	return stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[T]) error {
		return p.Each(func(int, T) error { return nil })
	})
}

func tumbling[R any](agg stream.Aggregator[event, R]) func(load) {
	return func(l load) { discard(stream.Aggregate(l.keyed(), "step", stream.Tumbling(l.window()), agg)) }
}

func counting(windows func(load) stream.Windows) func(load) {
	return func(l load) { discard(stream.Aggregate(l.keyed(), "step", windows(l), stream.Count[event]())) }
}

func joining(match func(load) stream.Match) func(load) {
	return func(l load) {
		a, b := l.halves()
		discard(stream.LeftJoin(a, b, "step", match(l), func(a, b event, _ bool) int64 { return a.Value + b.Value }))
	}
}

type (
	total   struct{ Sum int64 }
	summary struct{ Count, Sum int64 }
	scope   = stream.Context[int64, int64]
)

func (t *total) add(c *scope, e event) error { t.Sum += e.Value; c.Emit(t.Sum); return nil }

func (t *total) alarm(c *scope, _ stream.Timer) error { c.Emit(t.Sum); return nil }

// An operator's job allocates for no record, but where own says what the API makes.
var operators = []struct {
	name  string
	build func(load)
	own   string
}{
	{name: "source", build: func(l load) { discard(l.events()) }},
	{name: "sink", build: func(l load) { stream.Write(l.events(), "sink", sink[event]()) }},
	{name: "map", build: func(l load) { discard(stream.Map(l.events(), value)) }},
	{name: "filter", build: func(l load) { discard(stream.Filter(l.events(), func(e event) bool { return e.Value < 900 })) }},
	{name: "filter-map", build: func(l load) {
		discard(stream.FilterMap(l.events(), func(e event) (int64, bool) { return e.Key, e.Value < 900 }))
	}},
	{name: "flat-map", build: func(l load) {
		discard(stream.FlatMap(l.events(), func(o *stream.Out[int64], e event) error { o.Emit(e.Key); o.Emit(e.Value); return nil }))
	}},
	{name: "route", build: func(l load) { discard(stream.Route(l.events(), func(e event) int64 { return e.Key % 4 }).To(0, 1)) }},
	{name: "union", build: func(l load) { discard(stream.Union(l.read("a", l.records/2), l.read("b", l.records/2))) }},
	{name: "rebalance", build: func(l load) { discard(l.events().Rebalance()) }},
	{name: "chunk", build: func(l load) { discard(stream.Chunk(l.events(), "step", 500, time.Second)) }},
	{name: "broadcast", build: func(l load) {
		side := stream.Broadcast(l.read("rules", 100), "side", func(t *total, e event) error { t.Sum += e.Value; return nil })
		discard(stream.FlatMap(l.events().Using(side), func(o *stream.Out[int64], e event) error { o.Emit(side.Get(o).Sum + e.Value); return nil }))
	}},
	{name: "async", build: func(l load) {
		discard(stream.Async(l.events(), "step", stream.AsyncConfig{}, func(_ context.Context, e event) (int64, error) { return e.Value, nil }))
	}},

	{name: "tumbling", build: counting(func(l load) stream.Windows { return stream.Tumbling(l.window()) })},
	{name: "sliding-4", build: counting(func(l load) stream.Windows { return stream.Sliding(4*l.window(), l.window()) })},
	{name: "sliding-40", build: counting(func(l load) stream.Windows { return stream.Sliding(40*l.window(), l.window()) })},
	{name: "sessions", build: counting(func(l load) stream.Windows { return stream.Sessions(l.window() / 8) })},
	{name: "counted", build: counting(func(load) stream.Windows { return stream.Counted(8, 8) })},
	{name: "global", build: counting(func(load) stream.Windows { return stream.Global() })},
	{name: "processing-time", build: counting(func(load) stream.Windows { return stream.Tumbling(time.Second).ProcessingTime() })},
	{name: "updates", build: func(l load) {
		discard(stream.Updates(stream.Aggregate(l.keyed(), "step", stream.Global(), stream.Count[event]()), 100*time.Millisecond))
	}},

	{name: "sum", build: tumbling(stream.Sum(value))},
	{name: "float-sum", build: tumbling(stream.Sum(func(e event) float64 { return float64(e.Value) / 100 }))},
	{name: "mean", build: tumbling(stream.Mean(value))},
	{name: "max", build: tumbling(stream.Max(value))},
	{name: "distinct", build: tumbling(stream.Distinct(value))},
	{name: "max-by", build: tumbling(stream.MaxBy(byValue))},
	{name: "collect", own: "each result's slice", build: tumbling(stream.Collect[event]())},
	{name: "top", own: "each key's slice", build: tumbling(stream.Top(3, byValue))},
	{name: "combine", build: tumbling(stream.Combine(
		stream.Into("count", stream.Count[event]().Where(func(e event) bool { return e.Value < 900 }), func(s *summary, n int64) { s.Count = n }),
		stream.Into("sum", stream.Sum(value), func(s *summary, n int64) { s.Sum = n })))},

	{name: "window-join", build: joining(func(l load) stream.Match { return stream.Tumbling(l.window() / 16) })},
	{name: "interval-join", build: joining(func(l load) stream.Match { return stream.Between(-l.window()/16, l.window()/16) })},
	{name: "process", build: func(l load) { discard(stream.Process(l.keyed(), "step", (*total).add, nil)) }},
	{name: "process2", build: func(l load) {
		a, b := l.halves()
		discard(stream.Process2(a, b, "step", (*total).add, (*total).add, nil))
	}},
	{name: "in-order", build: func(l load) { discard(stream.Process(l.keyed().InOrder(), "step", (*total).add, nil)) }},
	{name: "timer-per-record", build: func(l load) {
		discard(stream.Process(l.keyed().InOrder(), "step", func(t *total, c *scope, e event) error {
			c.SetTimer(stream.Timer{At: c.Time().Add(l.window() / 4)})
			return t.add(c, e)
		}, (*total).alarm))
	}},
	{name: "expiry", build: func(l load) {
		discard(stream.Process(l.keyed(), "step", func(t *total, c *scope, e event) error { c.ExpireAfter(l.window()); return t.add(c, e) }, nil))
	}},
	{name: "list", build: func(l load) {
		discard(stream.Process(l.keyed(), "step", func(s *struct{ Values stream.List[int64] }, _ *scope, e event) error {
			s.Values.Append(e.Value)
			return nil
		}, nil))
	}},
	{name: "dict", build: func(l load) {
		discard(stream.Process(l.keyed(), "step", func(s *struct{ Seen stream.Dict[int64, int64] }, _ *scope, e event) error {
			s.Seen.Set(e.Value%50, e.Millis)
			return nil
		}, nil))
	}},
}

// run returns how many allocations a job made.
func run(tb testing.TB, build func(load), keys, records int64) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := stream.Run(tb.Context(), "bench", stream.Config{Parallelism: 2, Storage: tb.TempDir()}, func(job *stream.Job) {
		build(load{job, keys, records})
	}); err != nil {
		tb.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}

func BenchmarkOperators(b *testing.B) {
	for _, op := range operators {
		for _, keys := range []int64{1_000, 10_000} {
			b.Run(fmt.Sprintf("%s/keys=%d", op.name, keys), func(b *testing.B) {
				b.ReportMetric(float64(run(b, op.build, keys, int64(b.N)))/float64(b.N), "allocs/record")
			})
		}
	}
}

func TestNoOperatorAllocatesPerRecord(t *testing.T) {
	const keys, most = 500, 0.1
	records := int64(1_000_000)
	for i, op := range operators {
		if op.own != "" || testing.Short() && i%12 != 0 {
			continue
		}
		if each := float64(run(t, op.build, keys, records)) / float64(records); each > most {
			t.Errorf("%s makes %.2f allocations for each record", op.name, each)
		}
	}
}
