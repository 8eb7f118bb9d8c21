// Trials is a job with many graphs, for bench/figures to time: workloads of shapes
// that the race lacks, and probes of latency.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/stream"
)

type trial struct {
	job           *stream.Job
	events, keys  int64
	rate          float64
	window        time.Duration
	input, output string
}

// tally ends a trial by writing how many records reached its end.
func tally[T any](t trial, s stream.Stream[T]) {
	count := stream.Aggregate(stream.All(s), "tally", stream.Global(), stream.Count[T]())
	write(t, stream.Map(count, func(r stream.Result[struct{}, int64]) string { return fmt.Sprint(r.Value, " rows") }))
}

func write(t trial, lines stream.Stream[string]) {
	stream.Write(lines, "output", file.Sink(t.output, format.Text()))
}

func main() {
	var t trial
	all := maps.Clone(workloads)
	maps.Copy(all, probes)
	name := flag.String("trial", "", fmt.Sprint("one of ", slices.Sorted(maps.Keys(all))))
	flag.Int64Var(&t.events, "events", 1_000_000, "size of the input")
	flag.Int64Var(&t.keys, "keys", 100_000, "number of keys")
	flag.Float64Var(&t.rate, "rate", 100_000, "`events` a second, for a probe")
	flag.DurationVar(&t.window, "window", 10*time.Second, "size of windows and gap of sessions, at 100,000 events a second")
	flag.StringVar(&t.input, "input", "", "`folder` that a trial of writing has filled")
	flag.StringVar(&t.output, "output", "", "`folder` for the result")
	stream.Main("trials", func(job *stream.Job) {
		if t.job = job; all[*name] == nil {
			flag.Usage()
			os.Exit(2)
		}
		all[*name](t)
	})
}
