package stream

import (
	"fmt"
	"time"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/window"
)

// A Match says which records of one key pair up in a join. It is [Between], or
// [Windows] of any kind but Counted; [Global] keeps both sides for ever.
type Match interface {
	fmt.Stringer
	match()
}

func (Windows) match() {}

type between struct{ lo, hi time.Duration }

func (between) match()           {}
func (b between) String() string { return fmt.Sprintf("a range from %v to %v", b.lo, b.hi) }

// Between matches a and b if a+lo <= b <= a+hi in event time. A record is late if
// its time is below its split's watermark.
func Between(lo, hi time.Duration) Match { return between{lo, hi} }

// Join emits f's result for each pair of records that have one key and match. It
// has the later of their times, or in sessions the time of the session's result.
// Pairs leave when their window closes or, for Between and Global, at once.
func Join[K comparable, A, B, O any](a Keyed[K, A], b Keyed[K, B], name string, m Match, f func(A, B) O) Stream[O] {
	pairing := &operator.Pairing[A, B, O]{Step: name}
	if f != nil {
		pairing.Make = func(a A, b B, _ bool) O { return f(a, b) }
	}
	return join(a, b, m, pairing)
}

// LeftJoin is [Join], but also calls f once, with a zero b and ok false, for each a
// that has no match, when the watermark proves that none can come.
func LeftJoin[K comparable, A, B, O any](a Keyed[K, A], b Keyed[K, B], name string, m Match, f func(a A, b B, ok bool) O) Stream[O] {
	return join(a, b, m, &operator.Pairing[A, B, O]{Step: name, Make: f, Left: true})
}

func join[K comparable, A, B, O any](a Keyed[K, A], b Keyed[K, B], m Match, pairing *operator.Pairing[A, B, O]) Stream[O] {
	n := a.in.builder().Named("join", pairing.Step)
	needsFunctions(n, pairing.Make != nil)
	b.in.builder() // It refuses the zero Stream.
	refuseSides(n, a.in.Using(b.in.sides...).sides)
	span, isRange := m.(between)
	w, _ := m.(Windows)
	if m == nil {
		n.Problem("its Match is nil: use Between, or windows such as Tumbling or Global")
		w = Tumbling(time.Hour) // The rest can still be checked.
	} else if w.kind == counted {
		n.Problem("count windows cannot match two streams: use Between or windows in time")
	}
	if !isRange && w.kind != global {
		type windowing = operator.Windowing[K, either[A, B], aggregate.Sides[A, B]]
		out := newStream[O](n)
		windowed(n, twoInputs(n, a, b), w, aggregate.Both[A, B](), func(t *runtime.Task, spec *windowing) *operator.Merger[K, either[A, B], aggregate.Sides[A, B]] {
			return operator.Windows(t, spec, operator.WindowPairs(t, spec, pairing, out.port.Open(t)))
		})
		return out
	}
	if !isRange {
		w.check(n)
	}
	out := keptJoin(n, a, b, &operator.Joining[K, A, B, O]{Pairing: pairing, Ranged: isRange, Lo: int64(span.lo), Hi: int64(span.hi)})
	// A left join keeps the right for longer.
	if n.Shape = m.String(); pairing.Left {
		n.Shape += ", keeping the left"
	}
	if needsFinal(n); isRange {
		needsTime(n, ", or join over Global()")
		if limit := time.Duration(window.MaxSize / 2); span.lo > span.hi || span.lo < -limit || span.hi > limit {
			n.Problem("it has %v: give the lower end first, and both within 15 years", span)
		}
	}
	return out
}

// keptJoin completes a Joining from its inputs, and adds it to the graph.
func keptJoin[K comparable, A, B, O any](n *plan.Node, a Keyed[K, A], b Keyed[K, B], spec *operator.Joining[K, A, B, O]) Stream[O] {
	out, left, right := newStream[O](n), &inlet[A]{node: n, wire: newWire[A](n)}, &inlet[B]{node: n, wire: newWire[B](n)}
	spec.A = a.keying(n)
	spec.B = operator.Keying[K, B]{Step: n.Name, Key: b.key, Keys: spec.A.Keys}
	n.Begin(func(t *runtime.Task) {
		as, bs := operator.Join(t, spec, out.port.Open(t))
		left.listen(t, as)
		right.listen(t, bs)
	})
	var deadline operator.Deadline
	if spec.Ranged {
		deadline = operator.Strict
	} else if spec.Pairing.Left {
		deadline = operator.Lenient // Once it has said what had no match, none may come.
	}
	a.send(n, deadline, byKey(left, a.in.node, spec.A))
	b.send(n, deadline, byKey(right, b.in.node, spec.B))
	// What cannot be encoded has been reported.
	if encodes[A]() && encodes[B]() && spec.A.Keys.Codec != nil {
		n.Tables = spec.Tables()
	}
	return out
}
