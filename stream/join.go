package stream

import (
	"fmt"
	"time"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/operator"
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
// Pairs leave when their window closes, or the watermark passes their time, or,
// for Global, at once.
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
	in := twoInputs(n, a, b)
	refuseSides(n, in.sides)
	in.sides = nil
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
		windowed(n, in, w, aggregate.Both[A, B](), func(t *runtime.Task, spec *windowing) *operator.Merger[K, either[A, B], aggregate.Sides[A, B]] {
			return operator.Windows(t, spec, operator.WindowPairs(t, spec, pairing, out.port.Open(t)))
		})
		return out
	}
	var out Stream[O]
	if isRange {
		p := new(operator.Processing[operator.Joined[A, B], K, either[A, B], O])
		operator.JoinBetween(p, pairing, int64(span.lo), int64(span.hi))
		out = addProcessing(n, in, p, operator.Process)
	} else {
		type processing = operator.Processing[operator.Chains, K, either[A, B], O]
		w.check(n)
		out = addProcessing(n, in, new(processing), func(t *runtime.Task, p *processing, out runtime.Output[O]) runtime.Output[either[A, B]] {
			return operator.JoinForever(t, *p, pairing, out)
		})
		if n.Tables != nil {
			n.Tables = append(n.Tables, operator.ForeverTables[A, B]()...)
		}
	}
	// Only a left join has timers for the records that it holds.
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
