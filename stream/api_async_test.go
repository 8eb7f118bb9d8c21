package stream_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

func calling(t *testing.T, cfg stream.AsyncConfig, f func(context.Context, int) (int, error)) (*streamtest.Harness, *streamtest.In[int], *streamtest.Out[int]) {
	h := streamtest.New(t)
	in := streamtest.Input(h, atSecond)
	return h, in, streamtest.Output(h, stream.Async(in.Stream, "call", cfg, f))
}

// passes waits for a gate to open.
func passes(ctx context.Context, gate <-chan struct{}) error {
	select {
	case <-gate:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestAsyncKeepsOrderThoughCallsEndInReverse(t *testing.T) {
	turns := []chan struct{}{make(chan struct{}), make(chan struct{}), make(chan struct{}), make(chan struct{})}
	close(turns[3])
	_, in, out := calling(t, stream.AsyncConfig{}, func(ctx context.Context, n int) (int, error) {
		defer close(turns[n-1])
		return 10 * n, passes(ctx, turns[n])
	})
	in.Send(1, 2, 3)
	wantInOrder(t, out.Take(), "10 20 30")
}

func TestUnorderedResultsPassASlowCallButTheWatermarkDoesNot(t *testing.T) {
	h, passed := streamtest.New(t), make(chan struct{})
	in := stream.Read(h.Job, "in", integers(30).In(1), bySecond.MaxDelay(0))
	results := stream.Async(in, "call", stream.AsyncConfig{Unordered: true}, func(ctx context.Context, n int) (int, error) {
		if n == 0 {
			return n, passes(ctx, passed)
		}
		return n, nil
	})
	out := streamtest.Output(h, countIn(stream.KeyBy(stream.Map(results, func(n int) int {
		if n == 29 {
			close(passed)
		}
		return n
	}), func(int) string { return "a" }), tenSeconds))
	wantInOrder(t, out.Take(), "a[0,10)=10 a[10,20)=10 a[20,30)=10")
}

func TestAsyncReachesItsBoundOverTheWholeJobAndNeverPassesIt(t *testing.T) {
	const bound = 5
	var now, over, calls atomic.Int64
	full := make(chan struct{})
	h := streamtest.New(t)
	in := streamtest.Input[int](h, nil)
	out := streamtest.Output(h, stream.Async(in.Stream.Rebalance(), "call", stream.AsyncConfig{InFlight: bound}, func(ctx context.Context, n int) (int, error) {
		defer now.Add(-1)
		if now.Add(1) > bound {
			over.Add(1)
		}
		if calls.Add(1) == bound {
			close(full)
		}
		return n, passes(ctx, full)
	}))
	h.Rescale(3)
	in.Send(make([]int, 500)...)
	if n := len(out.Take()); n != 500 || over.Load() > 0 {
		t.Errorf("%d results came, and %d calls were over the bound", n, over.Load())
	}
}

func TestAsyncKeepsToItsRateWhileBarriersPass(t *testing.T) {
	var calls atomic.Int64
	var out *bucket[int]
	r := startRig(t, 2, func(job *stream.Job) {
		daily := stream.AsyncConfig{PerSecond: 1.0 / (24 * 60 * 60)}
		out = intoBucket(stream.Async(stream.Read(job, "in", integers(20).In(2)), "call", daily, func(_ context.Context, n int) (int, error) {
			calls.Add(1)
			return n, nil
		}), "out")
	})
	r.await("all are read and one is called", func() bool { return r.checkpoint().Totals.Read["in"] == 20 && calls.Load() > 0 })
	if r.checkpoint(); calls.Load() != 1 || len(out.all()) > 1 {
		t.Errorf("%d calls were made in one day", calls.Load())
	}
}

func TestAsyncRetriesUntilItSucceedsOrMustGiveUp(t *testing.T) {
	var tries [6]atomic.Int64
	h, in, out := calling(t, stream.AsyncConfig{Attempts: 3}, func(_ context.Context, n int) (int, error) {
		switch try := tries[n].Add(1); {
		case n == 1 && try < 3, n == 2:
			return 0, errors.New("busy")
		case n == 3:
			return 0, stream.Reject(errOdd)
		case n == 4:
			panic("four")
		case n == 5 && try == 1:
			return 0, stream.RetryAfter(errOdd, time.Millisecond)
		}
		return n, nil
	})
	in.Send(1, 2, 5)
	wantDead(t, h, "after 3 tries: busy 2")
	in.Send(3)
	wantDead(t, h, "it is odd 3")
	in.Send(4)
	wantDead(t, h, "panic: four")
	wantInOrder(t, out.Take(), "1 5")
	wantInOrder(t, []int64{tries[1].Load(), tries[2].Load(), tries[3].Load(), tries[4].Load(), tries[5].Load()}, "3 3 1 1 2")
}

func TestMarkingNoErrorIsNoError(t *testing.T) {
	marked := []error{stream.Reject(nil), stream.Fatal(nil), stream.RetryAfter(nil, time.Hour)}
	if errors.Join(marked...) != nil {
		t.Fatalf("got %#v", marked)
	}
}

func TestAsyncEndsEachTryAtItsTimeout(t *testing.T) {
	h, in, _ := calling(t, stream.AsyncConfig{Attempts: 2, Timeout: time.Millisecond}, func(ctx context.Context, n int) (int, error) {
		return n, passes(ctx, nil)
	})
	in.Send(1)
	wantDead(t, h, "after 2 tries", "deadline exceeded")
}

func TestAFatalErrorOfACallEndsTheJob(t *testing.T) {
	wantError(t, runDirectly(t, 1, func(job *stream.Job) {
		stream.Write(stream.Async(stream.Read(job, "in", integers(1)), "call", stream.AsyncConfig{}, func(context.Context, int) (int, error) {
			return 0, stream.Fatal(errOdd)
		}), "out", nowhere())
	}), "call: it is odd")
}

func TestABarrierNeverWaitsForACallAndItsRecordIsRestored(t *testing.T) {
	up, in := make(chan struct{}), newTopic("a@1 a@2 a@3 a@4 a@5 a@6 a@7 a@8")
	var out *bucket[string]
	r := startRig(t, 1, func(job *stream.Job) {
		results := stream.Async(readMarks(job, in, promptly), "call", stream.AsyncConfig{InFlight: 1}, func(ctx context.Context, m mark) (mark, error) {
			return m, passes(ctx, up)
		})
		out = intoBucket(countIn(stream.KeyBy(results, mark.key), tenSeconds), "out")
	})
	in.add(0, "a@12")
	r.awaitRead(9)
	r.kill()
	close(up)
	r.start(3)
	r.awaitRows(out, "a[0,10)=8")
}
