package codec

import (
	"runtime/debug"
	"strings"
	"testing"
)

func within[T any](vs ...T) error { return Stored[T]("it", 1<<20).CheckAll(vs) }

func TestALimitCountsBytesWhereverTheyAre(t *testing.T) {
	type record struct {
		Name  string
		Parts [2][]string
		Raw   *[]byte
		Any   any
	}
	text := strings.Repeat("x", 1<<20+1)
	check(t, within(record{Name: text[1:]}))
	for _, r := range []record{
		{Name: text}, {Parts: [2][]string{nil, {text[:1<<19], text[:1<<19]}}}, {Raw: new([]byte(text))},
		{Any: text}, {Any: map[string]any{"": []any{1, text}}}, {Any: map[int]any{1: &text}},
	} {
		refused(t, within(r), "it is larger than the limit of 1 MiB")
	}
	refused(t, within(text[:1<<19], text[:1<<19+1]), "larger")
}

func TestALimitEndsOnAnyShapeOfValue(t *testing.T) {
	check(t, within(*chain(MaxNesting)))
	refused(t, within(*chain(MaxNesting + 1)), "nests deeper than the limit of 1000")

	loop, list, object, boxed := &tree{}, []any{nil}, map[string]any{}, new(any)
	loop.By, list[0], object["self"], *boxed = map[string]tree{"": {Next: loop}}, list, object, boxed
	for _, v := range []any{loop, list, object, boxed} {
		refused(t, within(v), "is cyclic")
	}
	doubling := tree{}
	for range 200 {
		doubling = tree{Kids: []tree{doubling, doubling}}
	}
	refused(t, within(doubling), "larger")
}

func TestALimitLeavesOutWhatIsNotWritten(t *testing.T) {
	type node struct {
		Parent *node `json:"-"`
		owner  *node
	}
	child, owned := &node{}, &node{}
	child.Parent, owned.owner = child, owned
	check(t, Shown[*node]("it", 1<<20).CheckAll([]*node{child, owned}))
	check(t, within(owned))
	refused(t, within(child), "cyclic")
}

func TestALongChainIsCopiedAndWeighedOnASmallStack(t *testing.T) {
	const length = 100_000
	defer debug.SetMaxStack(debug.SetMaxStack(4 << 20))
	shape, original := ShapeOf[*tree](), chain(length)
	same(t, shape.Heap(&original) > 0, true)
	n := 0
	for a, b := original, shape.Clone(&original); b != nil && a != b; a, b = a.Next, b.Next {
		n++
	}
	same(t, n, length)
}

func BenchmarkLimit(b *testing.B) {
	type event struct {
		ID, Price          int64
		Channel, URL, Note string
	}
	type nested struct {
		Tags   []string
		Labels map[string]string
		Event  *event
	}
	b.Run("three strings", func(b *testing.B) { benchmarkLimit(b, event{1, 2, "a", "b", "c"}) })
	b.Run("slice, map and pointer", func(b *testing.B) {
		benchmarkLimit(b, nested{[]string{"a", "b"}, map[string]string{"a": "b"}, &event{}})
	})
}

func benchmarkLimit[T any](b *testing.B, v T) {
	limit, batch := Stored[T]("it", 1<<28), make([]T, 1024)
	for i := range batch {
		batch[i] = v
	}
	for b.Loop() {
		check(b, limit.CheckAll(batch))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch)), "ns/record")
}
