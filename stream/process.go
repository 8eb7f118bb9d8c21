package stream

import (
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/state"
)

// A Context is a handler's view of its key, and lasts only for the call. It has:
//
//   - Key(), the key being handled;
//   - Emit(O) and Time(), as for an [Out], and Now(), the wall clock;
//   - SetTimer(Timer) and StopTimer(Timer);
//   - Clear(), which zeroes the state and stops the timers, and so frees the key;
//   - ExpireAfter(time.Duration), which does Clear that long after Time, and replaces the last expiry;
//   - Ending(), which says that the input has ended and every timer is being fired.
type Context[K comparable, O any] = operator.Context[K, O]

// A Timer is a time At which a key wants to be called: in event time or, with Clock,
// on the wall clock. Equal timers are one. A clock timer's output has the time of
// the watermark. The end of input fires all that are left.
type Timer = operator.Timer

// A Handler is called with a key's state for one of its records or timers. A method
// of S is one. If it returns an error, the record becomes a dead letter and what the
// call emitted is dropped, but changes to the state stay. A panic ends the attempt.
type Handler[S any, K comparable, T, O any] = func(*S, *Context[K, O], T) error

// A List is a field of keyed state that may outgrow memory, with Append(V), All(),
// Len() and Clear(). Its zero value is empty. Plain slices suit small state better.
type List[V any] = state.List[V]

// A Dict is a map, as a field of keyed state, that may outgrow memory, with Get(K),
// Set(K, V), Delete(K), All(), Len() and Clear(). Its zero value is empty.
type Dict[K comparable, V any] = state.Dict[K, V]

// Process calls on for each record, with its key's state: a value S that is zero at
// first, and whose fields are matched by name after an upgrade. It calls onTimer,
// which may be nil, for each timer. Unless the input is InOrder, it sees every
// record, as it comes.
func Process[S any, K comparable, T, O any](in Keyed[K, T], name string, on Handler[S, K, T, O], onTimer Handler[S, K, Timer, O]) Stream[O] {
	n := in.in.builder().Named("process", name)
	needsFunctions(n, on != nil)
	return handle(n, oneInput(n, in), on, onTimer)
}

// Process2 is [Process] for two streams that share their keys and their state. If
// either is InOrder, both are.
func Process2[S any, K comparable, A, B, O any](a Keyed[K, A], b Keyed[K, B], name string,
	onA Handler[S, K, A, O], onB Handler[S, K, B, O], onTimer Handler[S, K, Timer, O],
) Stream[O] {
	n := a.in.builder().Named("process", name)
	needsFunctions(n, onA != nil, onB != nil)
	return handle(n, twoInputs(n, a, b), func(s *S, c *Context[K, O], e either[A, B]) error {
		if e.IsB {
			return onB(s, c, e.B)
		}
		return onA(s, c, e.A)
	}, onTimer)
}

// handle is what Process and Process2 have in common.
func handle[S any, K comparable, T, O any](n *plan.Node, in inputs[K, T], on Handler[S, K, T, O], onTimer Handler[S, K, Timer, O]) Stream[O] {
	p := &operator.Processing[S, K, T, O]{On: on, OnTimer: onTimer, InOrder: in.ordered}
	out := addProcessing(n, in, p, operator.Process)
	if p.InOrder || onTimer != nil && p.Timed {
		needsTime(n, ", so it cannot be put InOrder")
	}
	return out
}

// addProcessing completes a Processing from its inputs, and adds it to the graph.
func addProcessing[S any, K comparable, T, O any](n *plan.Node, in inputs[K, T], p *operator.Processing[S, K, T, O],
	open func(*runtime.Task, *operator.Processing[S, K, T, O], runtime.Output[O]) runtime.Output[T],
) Stream[O] {
	out := newStream[O](n)
	inlet := newInlet(n, func(t *runtime.Task) runtime.Output[T] { return open(t, p, out.port.Open(t)) })
	var deadline operator.Deadline
	if p.InOrder {
		deadline = operator.Strict
	}
	in.send(deadline, func(from *plan.Node) opener[T] { return byKey(inlet, from, in.Keying) })
	inlet.use(in.sides)
	p.Keying, p.Text, p.Timed = in.Keying, in.text, n.Untimed == ""
	if !encodes[T]() || in.Keys.Codec == nil {
		return out // That has been reported.
	}
	var err error
	if p.Type, err = state.KeyedTypeOf[S](in.Keys); n.Check("its state cannot be saved", err) {
		n.Tables = p.Tables()
	}
	return out
}
