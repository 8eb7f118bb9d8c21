//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/stream"
)

// The job has two chains, with a shuffle by key between them.
const (
	sourceChain, countChain        = 0, 1
	sourceStep, countStep, outStep = "clock", "count", "out"
	// tick is how often a busy task passes its watermark on, at most.
	tick = 10 * time.Millisecond

	weightFile = "weight"
)

func job() {
	splits := flag.Int("splits", 1, "how many splits the source has")
	go weighOnRequest()
	stream.Main("scale", func(job *stream.Job) {
		in := stream.Read[int64](job, sourceStep, clock(*splits), stream.EventTime(time.UnixMilli).FromReader())
		counts := stream.Aggregate(stream.KeyBy(in, func(n int64) int64 { return n }), countStep, stream.Tumbling(time.Minute), stream.Count[int64]())
		values := stream.Map(counts, func(r stream.Result[int64, int64]) int64 { return r.Value })
		stream.Write(values, outStep, stream.SinkFunc(stream.SinkConfig{}, func(context.Context, *stream.Parcel[int64]) error { return nil }))
	})
}

// weighOnRequest answers SIGUSR1 with the bytes that the process holds, in a file. Its
// resident size would mostly show how much garbage it is allowed.
func weighOnRequest() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	for range asked {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // The second empties the pools.
		runtime.ReadMemStats(&m)
		if err := os.WriteFile(weightFile, fmt.Append(nil, m.HeapAlloc+m.StackInuse), 0o600); err != nil {
			log.Fatal(err)
		}
	}
}

// A clock is a source of so many splits, which give only watermarks.
type clock int

func (clock) Bounded() bool { return false }

func (c clock) Splits(context.Context) ([]stream.Split, error) {
	splits := make([]stream.Split, c)
	for i := range splits {
		splits[i] = stream.Split{ID: fmt.Sprint("events/", i), Start: "0"}
	}
	return splits, nil
}

func (c clock) Open(context.Context, string, string) (stream.Reader[int64], error) { return c, nil }

func (clock) Read(ctx context.Context, b *stream.Batch[int64]) (string, error) {
	pause.For(ctx, tick)
	b.Watermark(time.Now())
	return "0", ctx.Err()
}

func (clock) Close() error { return nil }
