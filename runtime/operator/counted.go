package operator

import (
	"math"
	"time"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/window"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
	"github.com/tideway/tideway/stream/driver"
)

// Tally is one key's state in count windows: the records of those still open.
type Tally[T any] struct {
	Seen    int64
	Records state.List[numbered[T]]
}

type numbered[T any] struct {
	N, At int64
	Val   T
}

// Counting is windows of Size records that start at every Slide'th of a key.
type Counting[K comparable, T, R any] struct {
	Step        string
	Size, Slide int64
	Def         aggregate.Def[T, R]
}

// Counted opens a Processing as count windows. Those that the end of input finds
// short are emitted as they are.
func Counted[K comparable, T, R any](t *runtime.Task, p Processing[Tally[T], K, T, Result[K, R]], c Counting[K, T, R], out runtime.Output[Result[K, R]]) runtime.Output[T] {
	w := &counter[K, T, R]{Counting: c, accs: c.Def.New()}
	w.columns = w.accs.Columns()
	p.On, p.OnTimer = w.record, w.end
	return Process(t, &p, out)
}

type counter[K comparable, T, R any] struct {
	Counting[K, T, R]
	accs    aggregate.Accs[T, R]
	columns []state.Column
	rows    aggregate.Rows[T]
	result  Result[K, R]
}

func (w *counter[K, T, R]) record(s *Tally[T], c *Context[K, Result[K, R]], v T) error {
	if s.Seen == 0 {
		c.event.Set(c.key, c.hash, lastTimer)
	}
	if s.Seen%w.Slide < w.Size {
		s.Records.Append(numbered[T]{s.Seen, c.at, v})
	}
	s.Seen++
	start := s.Seen - w.Size
	if start < 0 || start%w.Slide != 0 {
		return nil
	}
	err := w.emit(s, c, start)
	state.Trim(&s.Records, func(r numbered[T]) bool { return r.N < start+w.Slide })
	return err
}

func (w *counter[K, T, R]) end(s *Tally[T], c *Context[K, Result[K, R]], _ Timer) error {
	for start := max(0, window.Floor(s.Seen-w.Size, w.Slide)+w.Slide); start < s.Seen; start += w.Slide {
		if err := w.emit(s, c, start); err != nil {
			return err
		}
	}
	c.Clear()
	return nil
}

// emit aggregates the key's records from a number on.
func (w *counter[K, T, R]) emit(s *Tally[T], c *Context[K, Result[K, R]], start int64) error {
	for _, column := range w.columns {
		column.Resize(0)
		column.Resize(1)
	}
	span := window.Span{Start: math.MaxInt64, End: math.MinInt64}
	for n := range state.Parts(&s.Records) {
		rows := &w.rows
		rows.Items, rows.Times = rows.Items[:0], rows.Times[:0]
		for _, r := range state.Part(&s.Records, n) {
			if r.N >= start {
				rows.Items, rows.Times = append(rows.Items, r.Val), append(rows.Times, r.At)
				span = window.Span{Start: min(span.Start, r.At), End: max(span.End, r.At+1)}
			}
		}
		rows.Slots = filled(rows.Slots, len(rows.Items), 0)
		w.accs.Add(rows)
	}
	if span.Start == shuffle.NoTime {
		span = window.Forever
	}
	w.result.Key, w.result.Window, w.result.Final = c.key, windowOf(span, time.UTC), true
	if err := w.accs.Finish(0, &w.result.Value); err != nil {
		return fatal(c.task.Dead(w.Step, keyOrigin(c.key), err, runtime.Text(w.result.Window)))
	}
	c.batch.Add(w.result, shuffle.NoTime, shuffle.NoTime)
	return nil
}

// fatal keeps an error of the engine's from being taken for a handler's refusal.
func fatal(err error) error {
	if err == nil {
		return nil
	}
	return driver.Fatal(err)
}
