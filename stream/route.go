package stream

import (
	"slices"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
)

// Routes is a stream that steps subscribe to by key.
type Routes[K comparable, T any] struct{ *routing[K, T] }

type routing[K comparable, T any] struct {
	node  *plan.Node
	wants map[K][]int
	ports []*runtime.Port[T]
	rest  runtime.Port[T]
}

// Route sorts a stream's records by a key, with one call of by for each. Those of
// a key that nobody subscribes to are dropped, unless Rest is read.
func Route[K comparable, T any](in Stream[T], by func(T) K) Routes[K, T] {
	r := &routing[K, T]{node: in.builder().Unnamed("route"), wants: map[K][]int{}}
	needsFunctions(r.node, by != nil)
	in.feed(r.node, func(t *runtime.Task) runtime.Output[T] {
		outs := make([]runtime.Output[T], len(r.ports))
		for i, port := range r.ports {
			// Several subscribers to one key each get their own copy.
			if outs[i] = port.Open(t); r.shares(i) && codec.ShapeOf[T]().Shared() {
				outs[i] = operator.Map(t, r.node.Name, func(v T) T { return codec.ShapeOf[T]().Clone(&v) }, outs[i])
			}
		}
		return operator.Route(t, r.node.Name, by, r.wants, outs, r.rest.Open(t))
	})
	return Routes[K, T]{r}
}

// shares reports whether a subscriber has a key in common with another.
func (r *routing[K, T]) shares(port int) bool {
	for _, ports := range r.wants {
		if len(ports) > 1 && slices.Contains(ports, port) {
			return true
		}
	}
	return false
}

// To returns the records of some keys.
func (r Routes[K, T]) To(keys ...K) Stream[T] {
	if len(keys) == 0 {
		r.node.Builder().Problem("To has no keys, so it would get no records: name some, or use Rest")
	}
	out := newStream[T](r.node)
	for _, key := range keys {
		if !slices.Contains(r.wants[key], len(r.ports)) {
			r.wants[key] = append(r.wants[key], len(r.ports))
		}
	}
	r.ports = append(r.ports, out.port)
	return out
}

// Rest returns the records of the keys that no call of To names.
func (r Routes[K, T]) Rest() Stream[T] { return Stream[T]{node: r.node, port: &r.rest} }
