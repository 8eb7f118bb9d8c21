package stream

import (
	"fmt"
	"slices"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
)

// A Side is state that every task of the steps that use it has a copy of.
type Side[S any] struct {
	name    string
	connect func(to *plan.Node) func(*runtime.Task)
}

// AnySide is a [Side] of any type.
type AnySide interface {
	// into adds an edge to a step, and returns what opens its end in a task.
	into(*plan.Node) func(*runtime.Task)
}

func (s Side[S]) into(n *plan.Node) func(*runtime.Task) {
	if s.connect == nil {
		n.Problem("it uses the zero Side: make one with Broadcast")
		return nil
	}
	return s.connect(n)
}

// Broadcast folds a stream into a value S, such as a table of rules or rates, which
// must fit in memory. The sources of the steps that use it stay paused until its
// own have first caught up. It never holds event time back.
func Broadcast[S, T any](in Stream[T], name string, apply func(*S, T) error) Side[S] {
	n, side := in.builder().Named("broadcast", name), operator.Side[S, T]{Step: name, Apply: apply}
	needsFunctions(n, apply != nil)
	if _, err := codec.For[S](); n.Check("its state cannot be saved", err) {
		n.Tables = []graph.Table{side.Table()}
	}
	all, out := All(in), newStream[T](n)
	keying := all.keying(n)
	inlet := newInlet(n, func(t *runtime.Task) runtime.Output[T] {
		return side.Keep(t, keying.Keys.Hash(struct{}{}), out.port.Open(t))
	})
	all.send(n, nil, byKey(inlet, in.node, keying))
	return Side[S]{name, func(to *plan.Node) func(*runtime.Task) {
		edge, wire := to.Connect(n, graph.Broadcast), inlet.wire.Encoding()
		out.port.Attach(func(t *runtime.Task) runtime.Output[T] { return operator.Send(t, name, edge, wire) })
		return func(t *runtime.Task) { t.Receive(edge, operator.Receive(t, wire, side.Copy(t))) }
	}}
}

// Get returns this task's copy of the side, which must not be changed. The step
// must have been given the side with Using.
func (s Side[S]) Get(scope Scope) *S {
	value, ok := task(scope).Sides[s.name].(*S)
	if !ok {
		panic(Fatal(fmt.Errorf("%s: the side %q was not given to this step: add Using to its input", plan.Site(), s.name)))
	}
	return value
}

// Using gives sides to the FlatMap that reads the stream that it returns.
func (s Stream[T]) Using(sides ...AnySide) Stream[T] {
	s.sides = slices.Concat(s.sides, sides)
	return s
}

// Using gives sides to the Process or Process2 that reads the stream that it returns.
func (k Keyed[K, T]) Using(sides ...AnySide) Keyed[K, T] {
	k.in = k.in.Using(sides...)
	return k
}

// use adds an edge from each of some sides.
func (in *inlet[T]) use(sides []AnySide) {
	for _, side := range sides {
		if side == nil {
			side = Side[struct{}]{} // That is refused, with the fix.
		}
		in.sides = append(in.sides, side.into(in.node))
	}
}

func refuseSides(n *plan.Node, sides []AnySide) {
	if len(sides) > 0 {
		n.Problem("it cannot use a side: put Using right before a FlatMap, Process or Process2")
	}
}
