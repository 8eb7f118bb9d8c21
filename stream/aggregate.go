package stream

import (
	"time"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
)

// A Window is the times from Start up to, but without, End. Both are zero for the
// global window.
type Window = operator.Window

// A Result is an aggregate's Value for one Key and Window. Its time is a nanosecond
// before the window's end. Final is false only for the early results of [Updates].
type Result[K comparable, R any] = operator.Result[K, R]

// Aggregate reduces each key's records to one result for each window that has any,
// when the watermark reaches the window's end. A record is late, and counts
// nowhere, if its split's watermark had already closed the first window that holds
// it or, for sessions and count windows, had passed its time.
func Aggregate[K comparable, T, R any](in Keyed[K, T], name string, w Windows, agg Aggregator[T, R]) Stream[Result[K, R]] {
	n := in.in.builder().Named("aggregate", name)
	refuseSides(n, in.in.sides)
	if w.kind == counted {
		return countWindows(n, in, w, agg.checked())
	}
	type watch struct {
		every time.Duration
		port  *runtime.Port[Result[K, R]]
	}
	var watches []watch
	out := newStream[Result[K, R]](n)
	spec := windowed(n, oneInput(n, in), w, agg.checked(), func(t *runtime.Task, spec *operator.Windowing[K, T, R]) *operator.Merger[K, T, R] {
		early := make([]operator.Emitter[K, T, R], len(watches))
		for i, w := range watches {
			early[i] = operator.Results(t, spec, w.port.Open(t))
		}
		m := operator.Windows(t, spec, operator.Results(t, spec, out.port.Open(t)))
		for i, w := range watches {
			m.Watch(w.every, early[i])
		}
		return m
	})
	out.updates = func(every time.Duration) Stream[Result[K, R]] {
		early := newStream[Result[K, R]](n.Builder().Unnamed("updates"))
		early.node.Follow(n)
		early.node.Early, spec.Prompt, watches = true, true, append(watches, watch{every, early.port})
		return early
	}
	return out
}

// Updates returns a second stream of an [Aggregate]'s results: at most every so
// often, those of the open windows that have changed, and then the final ones. Zero
// is after every batch. After a restart, an open window may be given again
// unchanged. It may not feed a window or a join.
func Updates[K comparable, R any](results Stream[Result[K, R]], every time.Duration) Stream[Result[K, R]] {
	if results.updates == nil || every < 0 {
		results.builder().Problem("Updates needs the stream that Aggregate returned, for windows other than Counted, and an interval of zero or more")
		return results
	}
	return results.updates(every)
}

// windowed adds an aggregate over windows in time to the graph, in two halves: the
// sending tasks combine records into partial results, and the key's task, which open
// makes, merges those.
func windowed[K comparable, T, R any](n *plan.Node, in inputs[K, T], w Windows, def aggregate.Def[T, R],
	open func(*runtime.Task, *operator.Windowing[K, T, R]) *operator.Merger[K, T, R],
) *operator.Windowing[K, T, R] {
	w.check(n)
	spec := &operator.Windowing[K, T, R]{Keying: in.Keying, Def: def, Grid: w.grid(), Sessions: w.kind == sessions}
	if n.Shape = w.String(); spec.Sessions {
		spec.Def = aggregate.WithExtents(def)
	}
	if n.Check("its aggregate cannot be used", def.Err) && in.Keys.Codec != nil {
		n.Tables = []graph.Table{spec.Table()}
	}
	var edges []*runtime.Edge
	n.Begin(func(t *runtime.Task) {
		m := open(t, spec)
		for _, edge := range edges {
			t.Receive(edge, m.Receive)
		}
		t.OnWatermark(m.Advance)
	})
	byEventTime := w.kind != global && !w.processing
	var deadline operator.Deadline
	if byEventTime {
		deadline = spec.Deadline
	}
	in.send(deadline, func(from *plan.Node) opener[T] {
		edge := n.Connect(from, graph.ByKey)
		edges = append(edges, edge)
		return func(t *runtime.Task) runtime.Output[T] {
			if w.processing {
				return operator.Clock(t, n.Name, operator.Combine(t, spec, edge))
			}
			return operator.Combine(t, spec, edge)
		}
	})
	if needsFinal(n); byEventTime {
		needsTime(n, ", or use ProcessingTime or Global windows")
	}
	if n.Traits = (plan.Traits{}); w.kind == global {
		n.Untimed = "the results of a global window have none"
	}
	return spec
}

// countWindows adds an aggregate over Counted windows. They depend on the order of a
// key's records, so nothing is combined before the shuffle.
func countWindows[K comparable, T, R any](n *plan.Node, in Keyed[K, T], w Windows, def aggregate.Def[T, R]) Stream[Result[K, R]] {
	w.check(n)
	n.Check("its aggregate cannot be used", def.Err)
	n.Shape = w.String()
	type processing = operator.Processing[operator.Tally[T], K, T, Result[K, R]]
	p, c := &processing{InOrder: in.in.node.Untimed == ""}, operator.Counting[K, T, R]{Step: n.Name, Size: w.size, Slide: w.slide, Def: def}
	out := addProcessing(n, oneInput(n, in), p, func(t *runtime.Task, p *processing, out runtime.Output[Result[K, R]]) runtime.Output[T] {
		return operator.Counted(t, *p, c, out)
	})
	if needsFinal(n); p.InOrder {
		needsTime(n, "")
	}
	n.Traits = plan.Traits{Untimed: "the results of count windows have none"}
	return out
}
