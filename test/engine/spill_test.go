package engine

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
)

func numbers(count int64) stream.Source[int64] {
	return generate.Source(count, func(i int64, v *int64) { *v = i }).In(1)
}

func TestStateManyTimesSixteenMebibytesIsInBadgerAndExact(t *testing.T) {
	t.Parallel()
	keys := int64(scale(600_000, 1_500_000))
	var wrong, held atomic.Int64
	cfg := stream.Config{Storage: t.TempDir(), Memory: 16 << 20, Parallelism: 2, Log: quiet, Watch: func(s stream.Status) {
		held.Store(max(held.Load(), spilled(s.Job)))
	}}
	must(t, direct(t, cfg, func(job *stream.Job) {
		// Each key comes twice, and must remember the first time.
		twice := stream.KeyBy(stream.Read(job, "in", numbers(2*keys)), func(i int64) int64 { return i % keys })
		stream.Write(stream.Process(twice, "firsts", func(first *int64, _ *stream.Context[int64, int], i int64) error {
			if i >= keys && *first != i-keys+1 {
				wrong.Add(1)
			}
			*first = i + 1
			return nil
		}, nil), "out", new(table[int]).sink(exactlyOnce))
	}))
	if wrong.Load() > 0 || held.Load() == 0 {
		t.Errorf("%d keys lost their state, and Badger held %d bytes", wrong.Load(), held.Load())
	}
}

func TestAThousandTimersInEachOfTenThousandWindowsTakeLevelRoom(t *testing.T) {
	t.Parallel()
	const timers, open, perTimer = 1000, 20, 100
	windows := int64(scale(200, 10_000))
	var fired, most int64
	cfg := stream.Config{Storage: t.TempDir(), Memory: 4 << 20, Parallelism: 1, Log: quiet, Watch: func(s stream.Status) {
		if fired = s.Totals.Counters["fired"]; s.Checkpoint != nil {
			most = max(most, spilled(s.Job), s.Checkpoint.Stored)
		}
	}}
	must(t, direct(t, cfg, func(job *stream.Job) {
		count := job.Counter("fired")
		in := stream.Read(job, "in", numbers(windows*timers), stream.EventTime(func(i int64) time.Time { return seconds(int(i / timers)) }).MaxDelay(0))
		stream.Write(stream.Process(stream.KeyBy(in, itself[int64]), "timers",
			func(_ *struct{}, c *stream.Context[int64, int], _ int64) error {
				c.SetTimer(stream.Timer{At: c.Time().Add(open * time.Second)})
				return nil
			},
			func(_ *struct{}, c *stream.Context[int64, int], _ stream.Timer) error { count.Add(c, 1); return nil },
		), "out", new(table[int]).sink(exactlyOnce))
	}))
	// Had fired timers stayed, they would take hundreds of megabytes.
	if fired != windows*timers || most > 20*open*timers*perTimer {
		t.Errorf("%d timers fired, and took up to %d bytes", fired, most)
	}
}
