package stream

import (
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
)

// inputs is one or two keyed streams, as a step that reads records T sees them.
type inputs[K comparable, T any] struct {
	operator.Keying[K, T]
	sides   []AnySide
	ordered bool
	text    func(T) string
	// send is as for Keyed. It calls edge once for each stream.
	send func(deadline operator.Deadline, edge func(from *plan.Node) opener[T])
}

// oneInput is the inputs of a step that reads one stream.
func oneInput[K comparable, T any](n *plan.Node, k Keyed[K, T]) inputs[K, T] {
	return inputs[K, T]{k.keying(n), k.in.sides, k.ordered, runtime.Text[T], func(deadline operator.Deadline, edge func(*plan.Node) opener[T]) {
		k.send(n, deadline, edge(k.in.node))
	}}
}

type either[A, B any] = aggregate.Either[A, B]

// twoInputs makes one input of two streams, whose records each say which they came from.
func twoInputs[K comparable, A, B any](n *plan.Node, a Keyed[K, A], b Keyed[K, B]) inputs[K, either[A, B]] {
	key := func(e either[A, B]) K {
		if e.IsB {
			return b.key(e.B)
		}
		return a.key(e.A)
	}
	text := func(e either[A, B]) string {
		if e.IsB {
			return runtime.Text(e.B)
		}
		return runtime.Text(e.A)
	}
	b.in.builder() // It refuses the zero Stream.
	return inputs[K, either[A, B]]{
		operator.Keying[K, either[A, B]]{Step: n.Name, Key: key, Keys: a.keying(n).Keys},
		a.in.Using(b.in.sides...).sides, a.ordered || b.ordered, text,
		func(deadline operator.Deadline, edge func(*plan.Node) opener[either[A, B]]) {
			a.send(n, deadline, wrapped(n, edge(a.in.node), func(v A) either[A, B] { return either[A, B]{A: v} }))
			b.send(n, deadline, wrapped(n, edge(b.in.node), func(v B) either[A, B] { return either[A, B]{B: v, IsB: true} }))
		},
	}
}

// wrapped puts wrap before the step that open makes.
func wrapped[T, O any](n *plan.Node, open opener[O], wrap func(T) O) opener[T] {
	return func(t *runtime.Task) runtime.Output[T] { return operator.Map(t, n.Name, wrap, open(t)) }
}

// needsTime checks that a step's input has times, and a watermark that moves.
func needsTime(n *plan.Node, instead string) {
	if n.Untimed != "" {
		n.Problem("its input has no event time, as %s%s", n.Untimed, instead)
	} else if n.Stalled != "" {
		n.Problem("the source %q never ends and has no MaxDelay, so time would never move: "+
			"say how far out of order its records come, with EventTime(…).MaxDelay", n.Stalled)
	}
}

// needsFinal checks that a step's input does not come from Updates.
func needsFinal(n *plan.Node) {
	if n.Early {
		n.Problem("its input has early results, which it would count again and again: read the Aggregate's own stream, not Updates")
	}
}
