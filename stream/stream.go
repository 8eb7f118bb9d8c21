package stream

import (
	"slices"
	"time"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/shuffle"
)

// A Stream is the records that a step emits.
type Stream[T any] struct {
	node *plan.Node
	port *runtime.Port[T]
	// sides are for the next step.
	sides []AnySide
	// updates is set on the results of an Aggregate.
	updates func(every time.Duration) Stream[T]
}

func newStream[T any](n *plan.Node) Stream[T] { return Stream[T]{node: n, port: new(runtime.Port[T])} }

// builder returns the builder of s's job, and refuses the zero Stream.
func (s Stream[T]) builder() *plan.Builder {
	if s.node == nil {
		jobless("a step was given the zero Stream: streams come from Read and from other steps")
	}
	return s.node.Builder()
}

// jobless panics, naming the user's line, for a mistake that leaves no job to report it to.
func jobless(problem string) { panic(plan.Site() + ": " + problem) }

// An opener makes a step in a task, and returns where its input goes.
type opener[T any] = func(*runtime.Task) runtime.Output[T]

// feed makes s the input of a step in its own chain.
func (s Stream[T]) feed(n *plan.Node, open opener[T]) {
	n.Follow(s.node)
	s.port.Attach(open)
	refuseSides(n, s.sides)
}

// then adds a step to s's chain.
func then[T, O any](s Stream[T], n *plan.Node, open func(*runtime.Task, runtime.Output[O]) runtime.Output[T]) Stream[O] {
	out := newStream[O](n)
	s.feed(n, func(t *runtime.Task) runtime.Output[T] { return open(t, out.port.Open(t)) })
	return out
}

// An inlet is the start of a chain whose edges carry records.
type inlet[T any] struct {
	node  *plan.Node
	wire  *shuffle.Wire[T]
	edges []*runtime.Edge
	sides []func(*runtime.Task)
}

func newInlet[T any](n *plan.Node, open opener[T]) *inlet[T] {
	in := &inlet[T]{node: n, wire: newWire[T](n)}
	n.Begin(func(t *runtime.Task) {
		out := open(t)
		for _, edge := range in.edges {
			t.Receive(edge, operator.Receive(t, in.wire, out))
		}
		for _, open := range in.sides {
			open(t)
		}
		t.OnWatermark(out.Advance)
	})
	return in
}

func newWire[T any](n *plan.Node) *shuffle.Wire[T] {
	c, err := codec.For[T]()
	n.Check("its input cannot be sent between tasks", err)
	wire := shuffle.NewWire(c)
	wire.Encoded = n.Builder().Encoded()
	return wire
}

func (in *inlet[T]) sender(edge *runtime.Edge) opener[T] {
	in.edges = append(in.edges, edge)
	return func(t *runtime.Task) runtime.Output[T] { return operator.Send(t, in.node.Name, edge, in.wire) }
}

func (in *inlet[T]) connect(from Stream[T], route graph.Route) {
	from.port.Attach(in.sender(in.node.Connect(from.node, route)))
}

// given checks that a step was given its functions.
func given(n *plan.Node, functions ...bool) {
	if slices.Contains(functions, false) {
		n.Problem("one of its functions is nil: give it one")
	}
}

// Map replaces each record with f's result.
func Map[T, O any](in Stream[T], f func(T) O) Stream[O] {
	n := in.builder().Unnamed("map")
	given(n, f != nil)
	return then(in, n, func(t *runtime.Task, out runtime.Output[O]) runtime.Output[T] { return operator.Map(t, n.Name, f, out) })
}

// Filter keeps the records that keep accepts.
func Filter[T any](in Stream[T], keep func(T) bool) Stream[T] {
	n := in.builder().Unnamed("filter")
	given(n, keep != nil)
	return then(in, n, func(t *runtime.Task, out runtime.Output[T]) runtime.Output[T] {
		return operator.Filter(t, n.Name, keep, out)
	})
}

// FilterMap replaces each record with f's result, or drops it if f says false.
func FilterMap[T, O any](in Stream[T], f func(T) (O, bool)) Stream[O] {
	n := in.builder().Unnamed("filter map")
	given(n, f != nil)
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
	given(n, f != nil)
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

// Chunk gathers each task's records into slices of some size. A slice leaves
// sooner when its first record has waited for some time, or at the end of input.
// It has the latest of its records' times.
func Chunk[T any](in Stream[T], name string, size int, wait time.Duration) Stream[[]T] {
	n := in.builder().Named("chunk", name)
	if size < 1 || wait <= 0 {
		n.Problem("its size is %d and its wait %v: both must be above zero", size, wait)
	}
	holds[T](n)
	return then(in, n, func(t *runtime.Task, out runtime.Output[[]T]) runtime.Output[T] {
		return operator.Chunk(t, name, size, wait, out)
	})
}

func holds[T any](n *plan.Node) {
	if _, err := codec.For[T](); n.Check("its input cannot be saved", err) {
		n.Tables = []graph.Table{operator.HeldTable[T]()}
	}
}
