package streamtest_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

// A witness is a test that keeps its complaints.
type witness struct {
	testing.TB
	complaints []string
	cleanups   []func()
}

func (w *witness) Cleanup(f func()) { w.cleanups = append(w.cleanups, f) }

func (w *witness) Errorf(format string, args ...any) {
	w.complaints = append(w.complaints, fmt.Sprintf(format, args...))
}

func (w *witness) Fatalf(format string, args ...any) {
	w.Errorf(format, args...)
	runtime.Goexit()
}

// complains runs a test that must fail once, with all of some phrases.
func complains(t *testing.T, test func(testing.TB), phrases ...string) {
	t.Helper()
	w, done := &witness{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(w)
	}()
	<-done
	for _, f := range w.cleanups {
		f()
	}
	if len(w.complaints) != 1 || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(w.complaints[0], p) }) {
		t.Errorf("the complaints are %q; want one with %q", w.complaints, phrases)
	}
}

func second(n int) time.Time { return time.Unix(int64(n), 0) }

func running[S any](h *streamtest.Harness, total func(*S) *int) (*streamtest.In[int], *streamtest.Out[int]) {
	in := streamtest.Input(h, second)
	byParity := stream.KeyBy(in.Stream, func(n int) int { return n % 2 })
	return in, streamtest.Output(h, stream.Process(byParity.InOrder(), "total", func(s *S, c *stream.Context[int, int], n int) error {
		*total(s) += n
		c.Emit(*total(s))
		return nil
	}, nil))
}

func TestCheckPassesASoundJobAndKeepsItsFirstOrder(t *testing.T) {
	runs := 0
	streamtest.Check(t, func(h *streamtest.Harness) {
		runs++
		in, out := running(h, func(s *struct{ Total int }) *int { return &s.Total })
		in.Send(3, 1, 2, 4)
		h.Watermark(second(4))
		if got := out.Take(); !slices.Equal(got, []int{1, 2, 4}) {
			t.Errorf("run %d gave %v", runs, got)
		}
	})
	if runs != 4 {
		t.Errorf("it ran %d times", runs)
	}
}

func TestCheckCatchesAFoldThatDependsOnOrder(t *testing.T) {
	latest := stream.Fold(func(a *int, n int) { *a = n }, func(into, from *int) { *into = *from }, func(a *int) int { return *a })
	complains(t, func(t testing.TB) {
		streamtest.Check(t, func(h *streamtest.Harness) {
			in := streamtest.Input(h, second)
			streamtest.Output(h, stream.Aggregate(stream.All(in.Stream), "latest", stream.Tumbling(time.Minute), latest))
			in.Send(1, 2, 3)
		})
	}, "in reverse", "output 1", `"value":3`, `"value":1`)
}

func TestCheckCatchesStateThatIsLostInEncoding(t *testing.T) {
	type forgetful struct {
		Kept  bool
		Total int `msgpack:"-"`
	}
	complains(t, func(t testing.TB) {
		streamtest.Check(t, func(h *streamtest.Harness) {
			in, _ := running(h, func(s *forgetful) *int { s.Kept = true; return &s.Total })
			in.Send(1, 3)
			h.Watermark(second(2))
		})
	}, "with a restore", "missing: 4", "extra:   3")
}

func TestCheckCatchesAFieldThatIsLostOnAnEdge(t *testing.T) {
	type record struct {
		ID   int
		Note string `msgpack:"-"`
	}
	complains(t, func(t testing.TB) {
		streamtest.Check(t, func(h *streamtest.Harness) {
			in := streamtest.Input[record](h, nil)
			streamtest.Output(h, stream.Map(in.Stream.Rebalance(), func(r record) string { return r.Note }))
			in.Send(record{1, "dear"})
		})
	}, "every edge encoded", `missing: "dear"`)
}

func TestMisuseAndFailureEndTheTest(t *testing.T) {
	failing := func(h *streamtest.Harness, err error) *streamtest.In[int] {
		in := streamtest.Input[int](h, nil)
		streamtest.Output(h, stream.FlatMap(in.Stream, func(*stream.Out[int], int) error { return err }))
		return in
	}
	for phrase, test := range map[string]func(*streamtest.Harness){
		"the job failed":                func(h *streamtest.Harness) { failing(h, stream.Fatal(errors.New("no"))).Send(1) },
		"2 dead letters were not taken": func(h *streamtest.Harness) { failing(h, errors.New("no")).Send(1, 2) },
		"the job has no sink":           func(h *streamtest.Harness) { streamtest.Input(h, second).Send(1) },
		"after the job had finished":    func(h *streamtest.Harness) { in := failing(h, nil); h.Finish(); in.Send(1) },
		"build the whole graph first":   func(h *streamtest.Harness) { failing(h, nil).Send(1); failing(h, nil) },
		"no watermark":                  func(h *streamtest.Harness) { failing(h, nil).Watermark(second(1)) },
		`no counter "hits"`:             func(h *streamtest.Harness) { failing(h, nil); h.Counter("hits") },
	} {
		complains(t, func(t testing.TB) { test(streamtest.New(t)) }, phrase)
	}
}

func TestABoundedSourceIsReadToItsEnd(t *testing.T) {
	h := streamtest.New(t)
	out := streamtest.Output(h, stream.Read(h.Job, "numbers", generate.Source(5000, func(i int64, v *int64) { *v = i })))
	if got := out.Take(); len(got) != 5000 {
		t.Errorf("%d records came", len(got))
	}
}

func TestOutputRecordsShareNoMemory(t *testing.T) {
	h := streamtest.New(t)
	in := streamtest.Input[[]int](h, nil)
	out := streamtest.Output(h, in.Stream)
	in.Send([]int{1, 2}, []int{3, 4})
	if got := fmt.Sprint(out.Take()); got != "[[1 2] [3 4]]" {
		t.Errorf("got %s", got)
	}
}
