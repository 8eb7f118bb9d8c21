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

// An inlet is the start of a chain, which is steps that call each other in one task.
// It takes the records that edges bring from other chains.
type inlet[T any] struct {
	node  *plan.Node
	wire  *shuffle.Wire[T]
	edges []*runtime.Edge
	sides []func(*runtime.Task)
}

func newInlet[T any](n *plan.Node, open opener[T]) *inlet[T] {
	in := &inlet[T]{node: n, wire: newWire[T](n)}
	n.Begin(func(t *runtime.Task) { in.listen(t, open(t)) })
	return in
}

func (in *inlet[T]) listen(t *runtime.Task, out runtime.Output[T]) {
	for _, edge := range in.edges {
		t.Receive(edge, operator.Receive(t, in.wire, out))
	}
	for _, open := range in.sides {
		open(t)
	}
	t.OnWatermark(out.Advance)
}

func newWire[T any](n *plan.Node) *shuffle.Wire[T] {
	c, err := codec.For[T]()
	n.Check("its input cannot be sent between tasks", err)
	wire := shuffle.NewWire(c)
	wire.Encoded = n.Builder().Encoded()
	return wire
}

func encodes[T any]() bool {
	_, err := codec.For[T]()
	return err == nil
}

// sender adds an edge to the inlet, and returns its sending end.
func (in *inlet[T]) sender(edge *runtime.Edge) opener[T] {
	in.edges = append(in.edges, edge)
	return func(t *runtime.Task) runtime.Output[T] { return operator.Send(t, in.node.Name, edge, in.wire) }
}

func (in *inlet[T]) connect(from Stream[T], route graph.Route) {
	from.port.Attach(in.sender(in.node.Connect(from.node, route)))
}

// needsFunctions takes, for each of a step's functions, whether it is other than nil.
func needsFunctions(n *plan.Node, given ...bool) {
	if slices.Contains(given, false) {
		n.Problem("one of its functions is nil: give it one")
	}
}
