package stream

import (
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
)

// Map replaces each record with f's result.
func Map[T, O any](in Stream[T], f func(T) O) Stream[O] {
	n := in.builder().Unnamed("map")
	needsFunctions(n, f != nil)
	return then(in, n, func(t *runtime.Task, out runtime.Output[O]) runtime.Output[T] { return operator.Map(t, n.Name, f, out) })
}

// Filter keeps the records that keep accepts.
func Filter[T any](in Stream[T], keep func(T) bool) Stream[T] {
	n := in.builder().Unnamed("filter")
	needsFunctions(n, keep != nil)
	return then(in, n, func(t *runtime.Task, out runtime.Output[T]) runtime.Output[T] {
		return operator.Filter(t, n.Name, keep, out)
	})
}

// FilterMap replaces each record with f's result, or drops it if f says false.
func FilterMap[T, O any](in Stream[T], f func(T) (O, bool)) Stream[O] {
	n := in.builder().Unnamed("filter map")
	needsFunctions(n, f != nil)
	return then(in, n, func(t *runtime.Task, out runtime.Output[O]) runtime.Output[T] {
		return operator.FilterMap(t, n.Name, f, out)
	})
}

// Out takes what a function emits, and lasts only for the call. Emit(O) passes a
// record on, and Time() is the time of the input, which the output gets too.
type Out[O any] = operator.Out[O]

// FlatMap replaces each record with whatever f emits. If f returns an error, that
// is dropped and the record becomes a dead letter.
func FlatMap[T, O any](in Stream[T], f func(*Out[O], T) error) Stream[O] {
	n := in.builder().Unnamed("flat map")
	needsFunctions(n, f != nil)
	out := newStream[O](n)
	open := func(t *runtime.Task) runtime.Output[T] { return operator.FlatMap(t, n.Name, f, out.port.Open(t)) }
	if len(in.sides) == 0 {
		in.feed(n, open)
		return out
	}
	inlet := newInlet(n, open)
	inlet.connect(in, graph.Forward)
	inlet.use(in.sides)
	return out
}

// Union merges streams. Its watermark is the least of theirs.
func Union[T any](in ...Stream[T]) Stream[T] {
	if len(in) == 0 {
		jobless("Union has no streams: give it at least one")
	}
	return exchange("union", graph.Forward, in...)
}

// Rebalance deals the records evenly over all tasks. Use it after a source with
// few splits and before costly work. It does not keep their order.
func (s Stream[T]) Rebalance() Stream[T] { return exchange("rebalance", graph.RoundRobin, s) }

// exchange adds a step that only moves records, between tasks or from several chains to one.
func exchange[T any](kind graph.Kind, route graph.Route, in ...Stream[T]) Stream[T] {
	out := newStream[T](in[0].builder().Unnamed(kind))
	inlet := newInlet(out.node, out.port.Open)
	for _, s := range in {
		s.builder() // It refuses the zero Stream.
		inlet.connect(s, route)
		refuseSides(out.node, s.sides)
	}
	return out
}
