package inspect_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/state/inspect"
	"github.com/tideway/tideway/stream"
)

type total struct{ Sum int64 }

// add sums a key's numbers, and frees the key at a negative one.
func add[K comparable](s *total, c *stream.Context[K, int64], e event) error {
	if s.Sum += e.N; e.N < 0 {
		c.Clear()
	}
	return nil
}

func TestOpenWindowsShowTheirAggregatesSoFar(t *testing.T) {
	r := newRun(t, 1, 0, func(in stream.Stream[event]) {
		byKey, count := stream.KeyBy(in, event.key), stream.Count[event]()
		tokyo, err := time.LoadLocation("Asia/Tokyo")
		must(t, err)
		for name, w := range map[string]stream.Windows{
			"tumbling": stream.Tumbling(10 * time.Second), "sliding": stream.Sliding(20*time.Second, 10*time.Second),
			"sessions": stream.Sessions(10 * time.Second), "global": stream.Global(), "days": stream.Tumbling(24 * time.Hour).In(tokyo),
			"counted": stream.Counted(3, 3),
		} {
			discard(stream.Aggregate(byKey, name, w, count), name+" out")
		}
	})
	r.feed(events{{"a", 1, 1}, {"a", 9, 2}, {"gone", 11, 3}, {"a", 18, 4}, {"b", 19, 5}, {"a", 22, 6}})
	r.has("in", 0, 0, "{split:{id:only,position:6,watermark:00:22,done:false}}")
	r.has("tumbling", 1, 0, "{key:a,windows:[{start:00:20,end:00:30,value:1}]}")
	r.has("sliding", 3, 0, "{key:a,windows:[{start:00:10,end:00:30,value:2},{start:00:20,end:00:40,value:1}]}",
		"{key:b,windows:[{start:00:10,end:00:30,value:1}]}", "{key:gone,windows:[{start:00:10,end:00:30,value:1}]}")
	r.has("sessions", 2, 0, "{key:a,windows:[{start:00:01,end:00:32,value:4}]}", "{key:b,windows:[{start:00:19,end:00:29,value:1}]}")
	r.has("global", 3, 0, "{key:a,windows:[{start:null,end:end of input,value:4}]}",
		"{key:b,windows:[{start:null,end:end of input,value:1}]}", "{key:gone,windows:[{start:null,end:end of input,value:1}]}")
	const day = "windows:[{start:1969-12-31T15:00:00,end:1970-01-01T15:00:00,value:"
	r.has("days", 3, 0, "{key:a,"+day+"4}]}", "{key:b,"+day+"1}]}", "{key:gone,"+day+"1}]}")
	r.has("counted", 3, 1, "{key:a,state:{seen:3,records:[]},timers:[end of input]}",
		"{key:b,state:{seen:1,records:[{time:00:19,record:{Key:b,At:19,N:5}}]},timers:[end of input]}",
		"{key:gone,state:{seen:1,records:[{time:00:11,record:{Key:gone,At:11,N:3}}]},timers:[end of input]}",
		"{waiting:{time:00:22,record:{Key:a,At:22,N:6}}}")
}

func field[V any](name string, agg stream.Aggregator[event, V]) stream.Field[event, total] {
	return stream.Into(name, agg, func(*total, V) {})
}

func TestAggregatesAreMergedAcrossPanes(t *testing.T) {
	r := newRun(t, 2, time.Hour, func(in stream.Stream[event]) {
		half := func(e event) float64 { return float64(e.N) / 2 }
		discard(stream.Aggregate(stream.All(in), "all", stream.Sessions(10*time.Second), stream.Combine(
			field("sum", stream.Sum(event.n)), field("halves", stream.Sum(half)), field("mean", stream.Mean(event.n)),
			field("meanHalf", stream.Mean(half)), field("least", stream.Min(func(e event) int8 { return int8(e.N) })),
			field("most", stream.Max(half)), field("last", stream.Max(event.key)), field("keys", stream.Distinct(event.key)),
			field("seen", stream.Collect[event]().Where(func(e event) bool { return e.Key == "a" })),
			field("top", stream.Top(1, func(a, b event) int { return cmp.Compare(a.N, b.N) })),
		)), "out")
	})
	r.feed(events{{"a", 12, -3}, {"b", 15, 8}, {"a", 5, 1}})
	r.has("all", 1, 0, "{key:{},windows:[{start:00:05,end:00:25,value:{halves:3,keys:2,last:b,least:-3,mean:2,meanHalf:1,most:4,"+
		"seen:[{time:00:05,record:{Key:a,At:5,N:1}},{time:00:12,record:{Key:a,At:12,N:-3}}],sum:6,"+
		"top:{partials:[[{Key:a,At:5,N:1}],[{Key:b,At:15,N:8}]]}}}]}")
}

func TestTimersJoinsAndWhatWaits(t *testing.T) {
	r := newRun(t, 1, 5*time.Second, func(in stream.Stream[event]) {
		byKey := stream.KeyBy(in, event.key)
		discard(stream.Process(byKey.InOrder(), "ordered", func(s *total, c *stream.Context[string, int64], e event) error {
			if c.SetTimer(stream.Timer{At: e.at().Add(time.Minute)}); e.Key == "a" {
				s.Sum += e.N
				c.ExpireAfter(10 * time.Minute)
				c.SetTimer(stream.Timer{At: time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC), Clock: true})
			}
			return nil
		}, func(*total, *stream.Context[string, int64], stream.Timer) error { return nil }), "out")
		left := stream.KeyBy(stream.Filter(in, func(e event) bool { return e.N%2 == 1 }), event.key)
		right := stream.KeyBy(stream.Map(stream.Filter(in, func(e event) bool { return e.N%2 == 0 }), event.key), strings.Clone)
		pair := func(event, string) int { return 0 }
		discard(stream.Join(left, right, "range", stream.Between(-time.Second, 12*time.Second), pair), "ranges")
		discard(stream.Join(left, right, "ever", stream.Global(), pair), "evers")
		discard(stream.Join(left, right, "window", stream.Tumbling(10*time.Second), pair), "windows")
		stream.Broadcast(in, "side", func(s *total, e event) error { s.Sum += e.N; return nil })
		discard(stream.Chunk(stream.Filter(in, func(e event) bool { return e.N == 1 }), "chunk", 10, time.Hour), "chunks")
	})
	r.feed(events{{"a", 1, 1}, {"a", 2, 2}, {"b", 3, 3}, {"a", 20, 4}})
	r.has("ordered", 2, 1, "{key:a,state:{Sum:3},timers:[01:01,01:02],clockTimers:[2200-01-01T00:00:00],expires:10:02}",
		"{key:b,timers:[01:03]}", "{waiting:{time:00:20,record:{Key:a,At:20,N:4}}}")
	const b = "{key:b,state:{left:[{time:00:03,record:{Key:b,At:3,N:3}}],right:[]}}"
	const a = "{key:a,state:{left:[{time:00:01,record:{Key:a,At:1,N:1}}],right:[{time:00:02,record:a},{time:00:20,record:a}]}}"
	r.has("ever", 2, 0, a, b)
	r.has("range", 2, 0, "{key:a,state:{left:[],right:[{time:00:20,record:a}]}}", b)
	r.has("window", 1, 0, "{key:a,windows:[{start:00:20,end:00:30,value:{left:[],right:[{time:00:20,record:a}]}}]}")
	r.has("side", 0, 1, "{state:{Sum:10}}")
	r.has("chunk", 0, 1, "{waiting:{time:00:01,record:{Key:a,At:1,N:1}}}")
}

type Recent struct{ Last stream.List[int64] }

type basket struct {
	Name string
	Recent
	stream.List[string]
	Deep struct {
		Squares stream.Dict[int64, int64] `msgpack:"squares"`
	}
	Pairs stream.Dict[total, bool]
}

func TestListsAndDictsArePutBackTogether(t *testing.T) {
	r := newRun(t, 2, 0, func(in stream.Stream[event]) {
		discard(stream.Process(stream.KeyBy(in, event.key), "baskets", func(s *basket, _ *stream.Context[string, int], e event) error {
			if s.Name = e.Key; e.N == 300 {
				s.Last.Clear()
				s.Deep.Squares.Delete(7)
			}
			s.Last.Append(e.N)
			s.Append(fmt.Sprint(e.N))
			s.Deep.Squares.Set(e.N, e.N*e.N)
			s.Pairs.Set(total{1}, true)
			return nil
		}, nil), "out")
	})
	all, squares := events{{"small", 1, 3}}, map[int64]int64{}
	var last []int64
	var names []string
	for n := range int64(700) {
		all, last, names, squares[n] = append(all, event{"large", 1, n}), append(last, n), append(names, fmt.Sprint(n)), n*n
	}
	delete(squares, 7)
	r.feed(all)
	r.read(func(s *inspect.Snapshot) error {
		small, err := s.Key(t.Context(), "baskets", "small")
		must(t, err)
		if got := r.text(small); got != "{key:small,state:{Name:small,Last:[3],List:[3],Deep:{squares:{3:9}},Pairs:[[{Sum:1},true]]}}" {
			t.Error(got)
		}
		large, err := s.Key(t.Context(), "baskets", "large")
		must(t, err)
		var got struct {
			Last []int64
			List []string
			Deep struct{ Squares map[int64]int64 }
		}
		must(t, json.Unmarshal(large.State, &got))
		if !slices.Equal(got.Last, last[300:]) || !slices.Equal(got.List, names) || !maps.Equal(got.Deep.Squares, squares) {
			t.Errorf("%s", large.State)
		}
		return nil
	})
}

type place struct {
	Shop string
	Till int64
}

func totals(in stream.Stream[event]) {
	discard(stream.Process(stream.KeyBy(in, event.key), "totals", add[string], nil), "out")
	discard(stream.Aggregate(stream.KeyBy(in, event.key), "counts", stream.Tumbling(time.Minute), stream.Count[event]()), "counted")
}

func TestManyKeysEachShowOnceWithTheirLastValue(t *testing.T) {
	r := newRun(t, 3, 0, totals)
	var all events
	var sums, counts []string
	for round := range int64(3) {
		for k := range int64(9000) {
			e := event{fmt.Sprint("key-", k), 1, k + 1}
			if round == 2 {
				if counts = append(counts, fmt.Sprintf("{key:%s,windows:[{start:00:00,end:01:00,value:3}]}", e.Key)); k%3 == 0 {
					e.N = -1
				} else {
					sums = append(sums, fmt.Sprintf("{key:%s,state:{Sum:%d}}", e.Key, 3*e.N))
				}
			}
			all = append(all, e)
		}
	}
	r.feed(all[:10_000])
	r.feed(all)
	r.has("totals", 6000, 0, sums...)
	r.has("counts", 9000, 0, counts...)
}

func TestAKeyIsFoundAsItIsTyped(t *testing.T) {
	const big = 9007199254740993
	r := newRun(t, 2, 0, func(in stream.Stream[event]) {
		totals(in)
		discard(stream.Process(stream.KeyBy(in, event.n), "numbers", add[int64], nil), "by number")
		discard(stream.Process(stream.KeyBy(in, func(e event) place { return place{e.Key, e.N} }), "places", add[place], nil), "by place")
	})
	r.feed(events{{"1", 1, big}, {"a \"b\"\n", 1, big - 1}, {"", 1, 1}})
	r.read(func(s *inspect.Snapshot) error {
		for _, c := range [][3]string{
			{"totals", "1", "{key:1,state:{Sum:9007199254740993}}"},
			{"totals", "a \"b\"\n", "Sum:9007199254740992"},
			{"totals", "", "Sum:1"},
			{"counts", "1", "value:1"},
			{"numbers", "9007199254740993", "{key:9007199254740993,state:{Sum:9007199254740993}}"},
			{"places", `{"Shop": "", "Till": 1}`, "Sum:1"},
			{"places", "shop", "its keys are of type struct{Shop string; Till int64}"},
			{"totals", "2", `no state for the key "2"`},
			{"in", "1", `source "in" has no keys`},
			{"typo", "1", `those with state are "in", "totals"`},
		} {
			e, err := s.Key(t.Context(), c[0], c[1])
			if got := fmt.Sprint(r.text(e), err); !strings.Contains(got, c[2]) {
				t.Errorf("%q gave %s", c, got)
			}
		}
		return nil
	})
}

func TestARetiredCheckpointIsFollowedByTheNewest(t *testing.T) {
	r := newRun(t, 2, 0, totals)
	all := events{{"a", 1, 1}, {"b", 1, 1}}
	r.feed(all)
	// retire runs the job until it has deleted the state that a snapshot names.
	retire := func(s *inspect.Snapshot) {
		for {
			if _, err := os.Stat(filepath.Join(s.Store.URL(), s.Manifest.Files()[0].Name)); errors.Is(err, fs.ErrNotExist) {
				return
			}
			all = append(all, event{fmt.Sprint(len(all)), 1, 1})
			r.feed(all)
		}
	}
	var tries, keys, want int
	r.read(func(s *inspect.Snapshot) error {
		tries, want = tries+1, len(all)
		retire(s)
		return s.Each(t.Context(), "totals", func(inspect.Entry) error { keys++; return nil })
	})
	if tries != 2 || keys != want {
		t.Errorf("%d tries gave %d keys, want 2 and %d", tries, keys, want)
	}

	keys, want = 0, len(all)
	r.read(func(s *inspect.Snapshot) error {
		return s.Each(t.Context(), "totals", func(inspect.Entry) error { keys++; retire(s); return nil })
	})
	if keys != want {
		t.Errorf("retiring in mid-answer gave %d keys, want %d", keys, want)
	}
}

func TestADamagedOrMissingFileIsNamed(t *testing.T) {
	r := newRun(t, 1, 0, totals)
	r.feed(events{{"a", 1, 1}})
	origin, err := r.newest(t.Context())
	must(t, err)
	m, _, err := origin.Load(t.Context())
	must(t, err)
	file := filepath.Join(origin.Location, m.Files()[0].Name)
	fails := func(want error) {
		err := inspect.Read(t.Context(), func(context.Context) (checkpoint.Origin, error) { return origin, nil }, func(s *inspect.Snapshot) error {
			_, err := s.Steps(t.Context())
			return err
		})
		if !errors.Is(err, want) || !strings.Contains(err.Error(), file) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	must(t, os.Truncate(file, 20))
	fails(segment.ErrDamaged)
	must(t, os.Remove(file))
	fails(fs.ErrNotExist)
}
