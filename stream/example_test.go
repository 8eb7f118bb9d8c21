package stream_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
)

type Sale struct {
	Shop   string
	Cents  int
	Minute int
}

// sales is the examples' input.
func sales(job *stream.Job) stream.Stream[Sale] {
	all := []Sale{{"north", 300, 5}, {"south", 150, 20}, {"north", 500, 10}, {"north", 200, 70}}
	source := generate.Source(int64(len(all)), func(i int64, s *Sale) { *s = all[i] }).In(1)
	return stream.Read(job, "sales", source, stream.EventTime(func(s Sale) time.Time { return time.Unix(int64(s.Minute)*60, 0) }))
}

func shop(s Sale) string { return s.Shop }
func cents(s Sale) int   { return s.Cents }

// show prints a stream.
func show[T any](in stream.Stream[T]) {
	stream.Write(in, "show", stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[T]) error {
		return p.Each(func(_ int, v T) error { _, err := fmt.Println(v); return err })
	}))
}

// runExample runs a job to its end. A job's binary calls stream.Main instead.
func runExample(build func(*stream.Job)) {
	dir, err := os.MkdirTemp("", "example")
	if err == nil {
		err = errors.Join(stream.Run(context.Background(), "example", stream.Config{Storage: dir, Parallelism: 1}, build), os.RemoveAll(dir))
	}
	if err != nil {
		fmt.Println(err)
	}
}

func ExampleMap() {
	runExample(func(job *stream.Job) {
		large := stream.Filter(sales(job), func(s Sale) bool { return s.Cents >= 300 })
		show(stream.Map(large, cents))
	})
	// Output:
	// 300
	// 500
}

func ExampleRoute() {
	runExample(func(job *stream.Job) {
		routes := stream.Route(sales(job), shop)
		show(routes.To("south", "west"))
	})
	// Output: {south 150 20}
}

func ExampleChunk() {
	runExample(func(job *stream.Job) {
		show(stream.Chunk(stream.Map(sales(job), cents), "chunks", 3, time.Hour))
	})
	// Output:
	// [300 150 500]
	// [200]
}

func ExampleAggregate() {
	runExample(func(job *stream.Job) {
		totals := stream.Aggregate(stream.KeyBy(sales(job), shop), "totals", stream.Tumbling(time.Hour), stream.Sum(cents))
		show(stream.Map(totals, func(r stream.Result[string, int]) string {
			return fmt.Sprint(r.Window.Start.Format("15:04 "), r.Key, " ", r.Value)
		}))
	})
	// Output:
	// 00:00 north 800
	// 00:00 south 150
	// 01:00 north 200
}

func ExampleCombine() {
	type Summary struct {
		Shops int64
		Mean  float64
	}
	summary := stream.Combine(
		stream.Into("shops", stream.Distinct(shop), func(s *Summary, n int64) { s.Shops = n }),
		stream.Into("mean", stream.Mean(cents), func(s *Summary, mean float64) { s.Mean = mean }))
	runExample(func(job *stream.Job) {
		results := stream.Aggregate(stream.All(sales(job)), "summary", stream.Global(), summary)
		show(stream.Map(results, func(r stream.Result[struct{}, Summary]) Summary { return r.Value }))
	})
	// Output: {2 287.5}
}

func ExampleKeyed_Late() {
	runExample(func(job *stream.Job) {
		minutes := generate.Source(3, func(i int64, m *int) { *m = []int{5, 70, 10}[i] }).In(1)
		at := stream.EventTime(func(m int) time.Time { return time.Unix(int64(m)*60, 0) }).MaxDelay(5 * time.Minute)
		all := stream.All(stream.Read(job, "minutes", minutes, at))
		stream.Aggregate(all, "count", stream.Tumbling(time.Hour), stream.Count[int]())
		show(all.Late("count"))
	})
	// Output: 10
}

func ExampleLeftJoin() {
	runExample(func(job *stream.Job) {
		byShop := stream.KeyBy(sales(job), shop)
		soon := stream.Between(time.Minute, 15*time.Minute)
		show(stream.LeftJoin(byShop, byShop, "next", soon, func(first, next Sale, ok bool) string {
			if !ok {
				return fmt.Sprint(first.Cents, " then nothing")
			}
			return fmt.Sprint(first.Cents, " then ", next.Cents)
		}))
	})
	// Unordered output:
	// 300 then 500
	// 500 then nothing
	// 150 then nothing
	// 200 then nothing
}

func ExampleProcess() {
	type till struct{ Cents int }
	add := func(t *till, c *stream.Context[string, string], s Sale) error {
		if t.Cents == 0 {
			c.SetTimer(stream.Timer{At: c.Time().Add(30 * time.Minute)})
		}
		t.Cents += s.Cents
		return nil
	}
	empty := func(t *till, c *stream.Context[string, string], _ stream.Timer) error {
		c.Emit(fmt.Sprint(c.Time().Format("15:04 "), c.Key(), " ", t.Cents))
		c.Clear()
		return nil
	}
	runExample(func(job *stream.Job) {
		show(stream.Process(stream.KeyBy(sales(job), shop).InOrder(), "tills", add, empty))
	})
	// Unordered output:
	// 00:35 north 800
	// 00:50 south 150
	// 01:40 north 200
}

func ExampleBroadcast() {
	runExample(func(job *stream.Job) {
		names := stream.Read(job, "names", generate.Source(1, func(_ int64, name *string) { *name = "south" }))
		watched := stream.Broadcast(names, "watched", func(name *string, next string) error { *name = next; return nil })
		show(stream.FlatMap(sales(job).Using(watched), func(out *stream.Out[Sale], s Sale) error {
			if s.Shop == *watched.Get(out) {
				out.Emit(s)
			}
			return nil
		}))
	})
	// Output: {south 150 20}
}

func ExampleAsync() {
	lookUp := func(_ context.Context, s Sale) (string, error) { return strings.ToUpper(s.Shop), nil }
	runExample(func(job *stream.Job) {
		show(stream.Async(sales(job), "look up", stream.AsyncConfig{InFlight: 8, Attempts: 5, Timeout: time.Second}, lookUp))
	})
	// Output:
	// NORTH
	// SOUTH
	// NORTH
	// NORTH
}

func ExampleJob_DeadLetters() {
	runExample(func(job *stream.Job) {
		total := job.Counter("cents")
		checked := stream.FlatMap(sales(job), func(out *stream.Out[Sale], s Sale) error {
			if s.Cents%100 != 0 {
				return errors.New(strconv.Itoa(s.Cents) + " is not whole")
			}
			total.Add(out, int64(s.Cents))
			out.Emit(s)
			return nil
		})
		stream.Aggregate(stream.All(checked), "count", stream.Global(), stream.Count[Sale]())
		show(stream.Map(job.DeadLetters(), func(d stream.DeadLetter) string { return d.Reason + ": " + d.Record }))
	})
	// Output: 150 is not whole: {"Shop":"south","Cents":150,"Minute":20}
}
