package stream

import (
	"fmt"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/state"
)

// Keyed is a stream whose records each have a key. All those of a key go to one
// task, and those of one split and one key keep their order.
type Keyed[K comparable, T any] struct {
	in      Stream[T]
	key     func(T) K
	ordered bool
	// late has, by step, the way out for its late records.
	late map[string]*lateOutput[T]
}

type lateOutput[T any] struct {
	port runtime.Port[T]
	// judged is set if the step exists, and looks for late records on this input.
	judged bool
}

// KeyBy gives each record a key: a string, an integer, a bool, or an array or
// struct of those. The function must give one record the same key each time.
func KeyBy[K comparable, T any](in Stream[T], key func(T) K) Keyed[K, T] {
	if key == nil {
		in.builder().Problem("KeyBy's function is nil: give it one")
	}
	return Keyed[K, T]{in: in, key: key, late: map[string]*lateOutput[T]{}}
}

// All gives every record the same key. An [Aggregate] over it still runs in parallel.
func All[T any](in Stream[T]) Keyed[struct{}, T] {
	return KeyBy(in, func(T) struct{} { return struct{}{} })
}

// InOrder makes a Process hold records until the watermark has passed them, and
// then see each key's records and timers in time order. Records of one time keep
// their order of arrival. One whose time is below its split's watermark is late.
func (k Keyed[K, T]) InOrder() Keyed[K, T] {
	k.ordered = true
	return k
}

// Late returns the records of this input that the step of some name finds late.
// If it is not called, they become dead letters.
func (k Keyed[K, T]) Late(step string) Stream[T] {
	n, late := k.in.builder().Unnamed("late records"), k.lateOf(step)
	n.Follow(k.in.node)
	n.Builder().Finally(func() {
		if !late.judged {
			n.Problem("no step named %q finds late records on this input: name a window, a join or an InOrder step that reads this Keyed", step)
		}
	})
	return Stream[T]{node: n, port: &late.port}
}

func (k Keyed[K, T]) lateOf(step string) *lateOutput[T] {
	if k.late[step] == nil {
		k.late[step] = new(lateOutput[T])
	}
	return k.late[step]
}

func (k Keyed[K, T]) keying(n *plan.Node) operator.Keying[K, T] {
	keys, err := state.KeysOf[K]()
	n.Check("its key cannot be used", err)
	return operator.Keying[K, T]{Step: n.Name, Key: k.key, Keys: keys}
}

// send gives the records to the sending end of an edge into a step, but for those
// that are late by a deadline, if there is one.
func (k Keyed[K, T]) send(n *plan.Node, deadline operator.Deadline, open opener[T]) {
	if deadline == nil {
		k.in.port.Attach(open)
		return
	}
	late := k.lateOf(n.Name)
	late.judged = true
	k.in.port.Attach(func(t *runtime.Task) runtime.Output[T] {
		var out runtime.Output[T]
		if late.port.Used() {
			// A step may read one Keyed twice, and a task opens each step once.
			out = *t.Shared(fmt.Sprintf("late %p %d", late, t.Index), func() *runtime.Output[T] { return new(late.port.Open(t)) })
		}
		return operator.Late(t, n.Name, deadline, open(t), out)
	})
}

// byKey adds an edge by key to an inlet, and returns its sending end.
func byKey[K comparable, T any](in *inlet[T], from *plan.Node, k operator.Keying[K, T]) opener[T] {
	edge := in.node.Connect(from, graph.ByKey)
	in.edges = append(in.edges, edge)
	return func(t *runtime.Task) runtime.Output[T] { return operator.SendByKey(t, k, edge, in.wire) }
}
