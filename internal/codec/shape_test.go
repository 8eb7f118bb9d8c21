package codec

import (
	"io"
	"math"
	"net/netip"
	"reflect"
	"testing"
	"time"
)

func traits[T any]() [2]bool { return [2]bool{ShapeOf[T]().Flat(), ShapeOf[T]().Shared()} }
func heap[T any](v T) int    { return ShapeOf[T]().Heap(&v) }
func clone[T any](v T) T     { return ShapeOf[T]().Clone(&v) }
func isZero[T any](v T) bool { return ShapeOf[T]().IsZero(&v) }

type cached struct {
	N     int64
	Cache []int `msgpack:"-"`
}

func TestTraits(t *testing.T) {
	flat, immutable, shared := [2]bool{true, false}, [2]bool{false, false}, [2]bool{false, true}
	same(t, ShapeOf[[3]int32]().Size(), 12)
	same(t, traits[[2]time.Time](), flat)
	same(t, traits[netip.Addr](), flat)
	same(t, traits[cached](), flat)
	same(t, traits[leaf](), immutable)
	same(t, traits[tree](), shared)
	same(t, traits[any](), shared)
	same(t, traits[*time.Duration](), shared)
	same(t, traits[verbatim](), shared)
}

func TestHeap(t *testing.T) {
	same(t, heap(leaf{S: "abc"}), 3)
	same(t, heap(make([]int64, 1, 100)), 800)
	same(t, heap([]string{"ab", "c"}), 2*16+3)
	same(t, heap(&leaf{S: "abc"}), 32+3)
	same(t, heap[any](leaf{S: "abc"}), 32+3)
	same(t, heap(cached{Cache: make([]int, 9)}), 0)
	same(t, heap(map[int]int(nil)), 0)
	same(t, heap(map[string]string{"ab": "cde"})-heap(map[string]string{"": ""}), 5)
	m := map[int64]int64{}
	for i := range int64(1000) {
		m[i] = i
	}
	if n := heap(m); n < 16_000 || n > 48_000 {
		t.Fatalf("a map of 1,000 pairs of int64 takes %d bytes", n)
	}
}

func TestCloneIsDeep(t *testing.T) {
	type row struct {
		list   [][]int
		by     map[string]*int
		boxed  any
		pair   [1]*int
		cached cached
	}
	build := func() row {
		return row{[][]int{{1}, {}, nil}, map[string]*int{"a": new(1)}, []int{1}, [1]*int{new(1)}, cached{Cache: []int{1}}}
	}
	in := build()
	out := clone(in)
	same(t, out, in)
	out.list[0][0], *out.by["a"], out.by["b"], out.boxed.([]int)[0], *out.pair[0] = 2, 2, nil, 2, 2
	same(t, in, build())
	same(t, &out.cached.Cache[0] == &in.cached.Cache[0], true)
}

func TestCloneKeepsHandles(t *testing.T) {
	for _, v := range []any{netip.MustParseAddr("192.0.2.1"), io.EOF, time.Local, reflect.TypeFor[int](), make(chan int)} {
		same(t, clone(v) == v, true)
	}
}

func TestCycles(t *testing.T) {
	ring := &tree{}
	ring.Next = &tree{Next: ring}
	out := clone(ring)
	same(t, out != ring && out.Next != ring.Next && out.Next.Next == out, true)
	same(t, heap(ring), 2*ShapeOf[tree]().Size())

	list, m := make([]any, 2, 8), map[string]any{}
	list[0], list[1], m["self"] = list, m, m
	copied := clone(list)
	same(t, &copied[0] != &list[0] && &copied[0].([]any)[0] == &copied[0], true)
	copied[1].(map[string]any)["new"] = 1
	same(t, len(copied[1].(map[string]any)["self"].(map[string]any)), 2)
	same(t, len(m), 1)
	same(t, heap(list) > 0, true)
}

func TestIsZero(t *testing.T) {
	same(t, isZero(sample{Raw: []byte{}, By: map[string]leaf{}, S: "x"[:0]}), true)
	same(t, isZero(tree{At: time.Time{}.In(time.Local)}), true)
	same(t, isZero(cached{Cache: []int{1}}), true)
	same(t, isZero[any](nil), true)
	same(t, isZero[any](0), false)
	same(t, isZero(time.Unix(0, 0)), false)
	for _, v := range []sample{
		{I: 1}, {U16: 256}, {F64: math.NaN()}, {B: true}, {S: "x"}, {Raw: []byte{0}},
		{Pair: [2]int32{0, 1}}, {By: map[string]leaf{"": {}}}, {Opt: &leaf{}},
	} {
		same(t, isZero(v), false)
	}
}
