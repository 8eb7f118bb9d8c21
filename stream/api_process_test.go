package stream_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

type texting = stream.Context[string, string]

// A seen is state that counts a key's records.
type seen struct{ N int }

func (s *seen) count(c *texting, m mark) error {
	s.N++
	c.Emit(fmt.Sprint(m, "#", s.N))
	return nil
}

func (s *seen) ring(c *texting, t stream.Timer) error {
	c.Emit(fmt.Sprint(c.Key(), "!", t.At.Unix()))
	return nil
}

func TestAPlainProcessSeesEveryRecordAsItComes(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := marksInto(h)
		out := streamtest.Output(h, stream.Process(in.byKey, "count", (*seen).count, nil))
		in.send("a@9 b@5")
		h.Watermark(atSecond(100))
		in.send("a@1")
		wantInOrder(t, out.Take(), "a@9#1 b@5#1 a@1#2")
	})
}

func TestInOrderHandsOverRecordsAndTimersByTime(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := marksInto(h)
		out := streamtest.Output(h, stream.Process(in.byKey.InOrder(), "count", func(s *seen, c *texting, m mark) error {
			c.SetTimer(stream.Timer{At: c.Time().Add(2 * time.Second)})
			return s.count(c, m)
		}, (*seen).ring))
		late := streamtest.Output(h, in.byKey.Late("count"))
		in.send("a@7 a@3 a@1 a@2")
		wantInOrder(t, out.Take(), "")
		h.Watermark(atSecond(7))
		wantInOrder(t, out.Take(), "a@1#1 a@2#2 a!3 a@3#3 a!4 a!5")
		in.send("a@6 a@7")
		h.Finish()
		wantInOrder(t, out.Take(), "a@7#4 a@7#5 a!9")
		wantInOrder(t, late.Take(), "a@6")
	})
}

func TestInOrderKeepsArrivalOrderAmongEqualTimes(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := marksInto(h)
		one := stream.KeyBy(in.Stream, func(mark) string { return "" })
		out := streamtest.Output(h, stream.Process(one.InOrder(), "count", (*seen).count, nil))
		for _, m := range marks("c@1 a@1 d@1 b@1") {
			in.Send(m)
		}
		h.Finish()
		wantInOrder(t, out.Take(), "c@1#1 a@1#2 d@1#3 b@1#4")
	})
}

func TestProcess2SharesStateBetweenItsInputs(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in, resets := marksInto(h), streamtest.Input(h, atSecond)
		reset := func(_ *seen, c *texting, _ int) error { c.Clear(); return nil }
		onA := stream.KeyBy(resets.Stream, func(int) string { return "a" })
		out := streamtest.Output(h, stream.Process2(in.byKey.InOrder(), onA, "count", (*seen).count, reset, nil))
		in.send("a@1 a@2 a@4 b@1 b@4")
		resets.Send(3)
		h.Finish()
		wantSorted(t, out.Take(), "a@1#1 a@2#2 a@4#1 b@1#1 b@4#2")
	})
}

func TestEventTimersFireOnceUnlessStopped(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := marksInto(h)
		out := streamtest.Output(h, withTimes(stream.Process(in.byKey, "timers", func(_ *seen, c *texting, m mark) error {
			switch {
			case m.Second > 0:
				c.SetTimer(stream.Timer{At: m.time()})
			case m.Second < 0:
				c.StopTimer(stream.Timer{At: atSecond(-m.Second)})
			default:
				c.Clear()
			}
			return nil
		}, (*seen).ring)))
		in.send("a@5 a@5 a@6 a@7 a@20 b@6 c@6")
		in.send("a@-6 c@0")
		h.Watermark(atSecond(7))
		wantSorted(t, out.Take(), "a!5/5 a!7/7 b!6/6")
		in.send("a@2")
		wantSorted(t, out.Take(), "a!2/2")
		h.Finish()
		wantSorted(t, out.Take(), "a!20/20")
	})
}

func TestClockTimersGoByTheClockAndEndWithTheInput(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in, start := streamtest.Input[mark](h, nil), h.Now()
		out := streamtest.Output(h, stream.Process(stream.KeyBy(in.Stream, mark.key), "beat", func(_ *seen, c *texting, _ mark) error {
			c.SetTimer(stream.Timer{At: c.Now().Add(time.Minute), Clock: true})
			return nil
		}, func(_ *seen, c *texting, t stream.Timer) error {
			c.Emit(fmt.Sprint(t.At.Sub(start), ",", c.Ending()))
			c.SetTimer(stream.Timer{At: t.At.Add(time.Minute), Clock: true})
			return nil
		}))
		in.Send(mark{Key: "a"})
		h.Sleep(time.Minute - 1)
		wantInOrder(t, out.Take(), "")
		h.Sleep(time.Minute + 1)
		wantInOrder(t, out.Take(), "1m0s,false 2m0s,false")
		h.Finish()
		wantInOrder(t, out.Take(), "3m0s,true")
	})
}

func TestExpiryFreesAKeyAfterItsLastRecord(t *testing.T) {
	for _, at := range []func(mark) time.Time{mark.time, nil} {
		streamtest.Check(t, func(h *streamtest.Harness) {
			in, start := streamtest.Input(h, at), h.Now()
			pass := func(second int) {
				h.Watermark(atSecond(second))
				h.Sleep(start.Add(time.Duration(second) * time.Second).Sub(h.Now()))
			}
			out := streamtest.Output(h, stream.Process(stream.KeyBy(in.Stream, mark.key), "count", func(s *seen, c *texting, m mark) error {
				c.ExpireAfter(10 * time.Second)
				return s.count(c, m)
			}, (*seen).ring))
			in.Send(marks("a@0 b@0")...)
			pass(5)
			in.Send(marks("a@5")...)
			keys := []int{h.Keys("count")}
			pass(10)
			keys = append(keys, h.Keys("count"))
			in.Send(marks("a@10 b@10")...)
			pass(20)
			wantInOrder(t, append(keys, h.Keys("count")), "2 1 0")
			wantInOrder(t, out.Take(), "a@0#1 b@0#1 a@5#2 a@10#3 b@10#1")
		})
	}
}

func TestAHandlersErrorKeepsItsStateAndDropsItsOutput(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := marksInto(h)
		out := streamtest.Output(h, stream.Process(in.byKey.InOrder(), "count", func(s *seen, c *texting, m mark) error {
			if err := s.count(c, m); err != nil || m.Second%2 == 0 {
				return err
			}
			return errOdd
		}, nil))
		in.send("a@2 a@3 a@4")
		h.Finish()
		wantInOrder(t, out.Take(), "a@2#1 a@4#3")
		wantDead(t, h, `count key "a" it is odd {"Key":"a","Second":3}`)
	})
}

type history struct {
	All  stream.List[int]
	Odds stream.Dict[int, int]
}

// record takes a number, removes its opposite from Odds, and forgets all at zero.
func (s *history) record(c *texting, m mark) error {
	if n, _ := s.Odds.Get(m.Second); m.Second < 0 {
		s.Odds.Delete(-m.Second)
	} else if s.All.Append(m.Second); m.Second%2 == 1 {
		s.Odds.Set(m.Second, n+1)
	} else if m.Second == 0 {
		c.Clear()
	}
	c.Emit(fmt.Sprint(s.All.Len(), slices.Collect(s.All.All()), s.Odds.Len(), maps.Collect(s.Odds.All())))
	return nil
}

func TestListsAndDictsBelongToTheirKey(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := marksInto(h)
		out := streamtest.Output(h, stream.Process(in.byKey, "history", (*history).record, nil))
		for _, step := range [][2]string{
			{"a@3", "1 [3] 1 map[3:1]"},
			{"b@5", "1 [5] 1 map[5:1]"},
			{"a@1", "2 [3 1] 2 map[1:1 3:1]"},
			{"a@3", "3 [3 1 3] 2 map[1:1 3:2]"},
			{"a@-1", "3 [3 1 3] 1 map[3:2]"},
			{"a@0", "0 [] 0 map[]"},
			{"a@3", "1 [3] 1 map[3:1]"},
			{"b@2", "2 [5 2] 1 map[5:1]"},
		} {
			in.send(step[0])
			wantInOrder(t, out.Take(), step[1])
		}
	})
}

func TestOneKeysListAndDictMayOutgrowMemory(t *testing.T) {
	const n = 200_000
	var out *bucket[string]
	err := stream.Run(t.Context(), "test", stream.Config{Storage: t.TempDir(), Parallelism: 1, Memory: 1 << 20}, func(job *stream.Job) {
		in := stream.KeyBy(stream.Read(job, "in", integers(n), bySecond), func(int) string { return "a" })
		out = intoBucket(stream.Process(in, "history", func(s *history, c *texting, v int) error {
			s.All.Append(v)
			s.Odds.Set(v|1, v|1)
			c.SetTimer(stream.Timer{At: atSecond(n)})
			return nil
		}, func(s *history, c *texting, _ stream.Timer) error {
			var all, odds int
			for v := range s.All.All() {
				all += v
			}
			for _, v := range s.Odds.All() {
				odds += v
			}
			c.Emit(fmt.Sprint(s.All.Len(), all, s.Odds.Len(), odds))
			return nil
		}), "out")
	})
	if err != nil {
		t.Fatal(err)
	}
	wantInOrder(t, out.all(), fmt.Sprint(n, n*(n-1)/2, n/2, n*n/4))
}

type prices struct{ ByKey map[string]int }

func (p *prices) set(m mark) error {
	if m.Second < 0 {
		return errors.New("a price below zero")
	} else if p.ByKey == nil {
		p.ByKey = map[string]int{}
	}
	p.ByKey[m.Key] = m.Second
	return nil
}

func priced(in stream.Stream[mark], side stream.Side[prices]) stream.Stream[string] {
	return stream.FlatMap(in.Using(side), func(o *stream.Out[string], m mark) error {
		o.Emit(fmt.Sprint(m.Key, "$", side.Get(o).ByKey[m.Key]))
		return nil
	})
}

func TestEveryTaskSeesASideAndItNeverHoldsTimeBack(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in, updates := marksInto(h), marksInto(h)
		side := stream.Broadcast(updates.Stream, "prices", (*prices).set)
		out := streamtest.Output(h, priced(in.Stream, side))
		ordered := streamtest.Output(h, stream.Process(in.byKey.InOrder().Using(side), "p", func(_ *seen, c *texting, m mark) error {
			c.Emit(fmt.Sprint(m, "$", side.Get(c).ByKey[m.Key]))
			return nil
		}, nil))
		updates.send("a@5 b@7 c@-1")
		wantDead(t, h, "prices", "a price below zero")
		in.send("a@1 b@2 c@3")
		in.Watermark(atSecond(4))
		updates.send("a@6")
		in.send("a@4")
		wantInOrder(t, out.Take(), "a$5 b$7 c$0 a$6")
		wantInOrder(t, ordered.Take(), "a@1$5 b@2$7 c@3$0")
	})
}

func TestASideLoadsBeforeTheMainStreamStarts(t *testing.T) {
	main, updates := newTopic("a@1 a@2", "a@3"), newTopic("a@5")
	updates.hold(true)
	var out *bucket[string]
	r := startRig(t, 2, func(job *stream.Job) {
		side := stream.Broadcast(stream.Read(job, "updates", updates), "prices", (*prices).set)
		out = intoBucket(priced(stream.Read(job, "main", main), side), "out")
	})
	r.await("the main stream is open", func() bool { return main.reads.Load() >= 2 })
	r.checkpoint()
	if read := r.checkpoint().Totals.Read["main"]; read != 0 {
		t.Errorf("%d records were read before the side", read)
	}
	updates.hold(false)
	r.await("all are priced", func() bool { return len(out.all()) == 3 })
	wantInOrder(t, out.all(), "a$5 a$5 a$5")
}
