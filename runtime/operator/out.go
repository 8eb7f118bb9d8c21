package operator

import (
	"time"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/shuffle"
)

// Out takes what a call to user code emits. It lasts only for the call.
type Out[O any] struct {
	task      *runtime.Task
	next      runtime.Output[O]
	batch     shuffle.Batch[O]
	at, stamp int64
	// mark is where the call's records start in batch.
	mark int
}

// Emit passes a record on, with the time that Time gives. Do not change what it
// points to afterwards.
func (o *Out[O]) Emit(v O) { o.batch.Add(v, o.at, o.stamp) }

// Time returns the time of the record or timer being handled. It is zero on a
// stream without time.
func (o *Out[O]) Time() time.Time {
	if o.at == shuffle.NoTime {
		return time.Time{}
	}
	return time.Unix(0, o.at).UTC()
}

// A Scope is a call to user code: an *Out or a *Context.
type Scope interface{ scope() *runtime.Task }

func (o *Out[O]) scope() *runtime.Task { return o.task }

// TaskOf returns the task that makes a call.
func TaskOf(s Scope) *runtime.Task { return s.scope() }

func (o *Out[O]) begin(at, stamp int64) { o.at, o.stamp, o.mark = at, stamp, len(o.batch.Items) }

// undo drops what the call emitted.
func (o *Out[O]) undo() {
	b := &o.batch
	b.Items, b.Times, b.Stamps = b.Items[:o.mark], b.Times[:o.mark], b.Stamps[:min(o.mark, len(b.Stamps))]
}

func (o *Out[O]) full() bool { return len(o.batch.Items) >= shuffle.MaxBatch }

func (o *Out[O]) flush() error {
	defer o.batch.Reset()
	return push(o.next, &o.batch)
}

// Stamped is a record as a step holds it.
type Stamped[T any] struct {
	At, Stamp int64
	Val       T
}
