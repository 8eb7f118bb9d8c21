// Package operator holds the steps that a job is made of, generic in their
// record types. Each takes a batch at a time from its task's goroutine, and is
// made by a function that opens the steps after it first.
package operator

import (
	"slices"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/shuffle"
)

// A mapper applies a function to each record of a batch. A record at which it
// panics becomes a dead letter.
type mapper[T, O any] struct {
	task *runtime.Task
	step string
	f    func(T) O

	results []O
	failed  []int32
	rest    selection[T]
}

// apply returns the records that are left, and a result for each.
func (m *mapper[T, O]) apply(b *shuffle.Batch[T]) (*shuffle.Batch[T], []O, error) {
	m.results, m.failed = resized(m.results, b.Len()), m.failed[:0]
	err := runtime.Each(b.Len(), func(at *int) error {
		f, items := m.f, b.Items
		for i, results := *at, m.results[:len(items)]; i < len(items); i++ {
			*at = i
			results[i] = f(items[i])
		}
		return nil
	}, func(i int, err error) error {
		m.failed = append(m.failed, int32(i))
		return reject(m.task, m.step, b, i, err)
	})
	if len(m.failed) == 0 || err != nil {
		return b, m.results, err
	}
	m.rest.picks = m.rest.picks[:0]
	for i := range int32(b.Len()) {
		if len(m.failed) > 0 && m.failed[0] == i {
			m.failed = m.failed[1:]
			continue
		}
		m.results[len(m.rest.picks)] = m.results[i]
		m.rest.picks = append(m.rest.picks, i)
	}
	return m.rest.of(b), m.results[:len(m.rest.picks)], nil
}

func reject[T any](t *runtime.Task, step string, b *shuffle.Batch[T], i int, err error) error {
	return t.Dead(step, runtime.Origin(b, i), err, runtime.Text(b.Items[i]))
}

func resized[V any](s []V, n int) []V { return slices.Grow(s[:0], n)[:n] }

// A selection makes a batch of some of another's records.
type selection[T any] struct {
	picks []int32
	batch shuffle.Batch[T]
}

// of returns the picked records of b, which are in their order.
func (s *selection[T]) of(b *shuffle.Batch[T]) *shuffle.Batch[T] {
	if len(s.picks) == b.Len() {
		return b
	}
	s.batch.Reset()
	s.batch.Items = shuffle.Gather(s.batch.Items, b.Items, s.picks)
	derive(&s.batch, b, s.picks)
	return &s.batch
}

// derive gives a batch of items all else that some records of another have.
func derive[O, T any](b *shuffle.Batch[O], from *shuffle.Batch[T], picks []int32) {
	if b.Inherit(from, picks); len(from.Offsets) > 0 {
		b.Split, b.Offsets = from.Split, shuffle.Gather(b.Offsets, from.Offsets, picks)
	}
}

// push passes a batch on, unless it is empty.
func push[T any](out runtime.Output[T], b *shuffle.Batch[T]) error {
	if b.Len() == 0 {
		return nil
	}
	return out.Push(b)
}

// A stage is a step that keeps nothing between batches.
type stage[T any] struct {
	push    func(*shuffle.Batch[T]) error
	advance func(int64) error
}

func (s *stage[T]) Push(b *shuffle.Batch[T]) error { return s.push(b) }
func (s *stage[T]) Advance(watermark int64) error  { return s.advance(watermark) }

// Map replaces each record.
func Map[T, O any](t *runtime.Task, step string, f func(T) O, out runtime.Output[O]) runtime.Output[T] {
	m := &mapper[T, O]{task: t, step: step, f: f}
	var mapped shuffle.Batch[O]
	return &stage[T]{advance: out.Advance, push: func(b *shuffle.Batch[T]) error {
		b, results, err := m.apply(b)
		if err != nil {
			return err
		}
		mapped = shuffle.Batch[O]{Items: results, Times: b.Times, Stamps: b.Stamps, Split: b.Split, Offsets: b.Offsets}
		return push(out, &mapped)
	}}
}

// Filter drops records.
func Filter[T any](t *runtime.Task, step string, keep func(T) bool, out runtime.Output[T]) runtime.Output[T] {
	m := &mapper[T, bool]{task: t, step: step, f: keep}
	var kept selection[T]
	return &stage[T]{advance: out.Advance, push: func(b *shuffle.Batch[T]) error {
		b, keeps, err := m.apply(b)
		if err != nil {
			return err
		}
		picks, n := resized(kept.picks, len(keeps)), 0
		for i, keep := range keeps {
			picks[n] = int32(i)
			n += one(keep)
		}
		kept.picks = picks[:n]
		return push(out, kept.of(b))
	}}
}

// one counts a record that is kept, with no branch for the processor to mispredict.
func one(kept bool) int {
	if kept {
		return 1
	}
	return 0
}

// FilterMap replaces or drops each record.
func FilterMap[T, O any](t *runtime.Task, step string, f func(T) (O, bool), out runtime.Output[O]) runtime.Output[T] {
	var kept shuffle.Batch[O]
	var picks []int32
	return &stage[T]{advance: out.Advance, push: func(b *shuffle.Batch[T]) error {
		kept.Reset()
		items, n := resized(kept.Items, b.Len()), 0
		picks = resized(picks, b.Len())
		if err := runtime.Each(b.Len(), func(at *int) error {
			for i, in, picks := *at, b.Items, picks; i < len(in); i++ {
				*at = i
				v, ok := f(in[i])
				items[n], picks[n] = v, int32(i)
				n += one(ok)
			}
			return nil
		}, func(i int, err error) error { return reject(t, step, b, i, err) }); err != nil {
			return err
		}
		kept.Items = items[:n]
		derive(&kept, b, picks[:n])
		return push(out, &kept)
	}}
}

// FlatMap replaces each record with any number.
func FlatMap[T, O any](t *runtime.Task, step string, f func(*Out[O], T) error, out runtime.Output[O]) runtime.Output[T] {
	o := &Out[O]{task: t, next: out}
	return &stage[T]{advance: out.Advance, push: func(b *shuffle.Batch[T]) error {
		for from := 0; from < b.Len(); {
			end := b.Len()
			if err := runtime.Each(b.Len()-from, func(at *int) error {
				for ; from+*at < len(b.Items); *at++ {
					i := from + *at
					if o.full() {
						end = i
						break
					}
					o.begin(b.Times[i], b.Stamp(i))
					if err := f(o, b.Items[i]); err != nil {
						return err
					}
				}
				return nil
			}, func(i int, err error) error { o.undo(); return reject(t, step, b, from+i, err) }); err != nil {
				return err
			}
			if err := o.flush(); err != nil {
				return err
			}
			from = end
		}
		return nil
	}}
}

// Route sends each record to the outputs that want its key, or else to rest.
func Route[K comparable, T any](t *runtime.Task, step string, by func(T) K, wants map[K][]int, outs []runtime.Output[T], rest runtime.Output[T]) runtime.Output[T] {
	m := &mapper[T, K]{task: t, step: step, f: by}
	others, outs := []int{len(outs)}, append(outs, rest)
	picked := make([]selection[T], len(outs))
	return &stage[T]{
		push: func(b *shuffle.Batch[T]) error {
			b, keys, err := m.apply(b)
			for i, key := range keys {
				to, ok := wants[key]
				if !ok {
					to = others
				}
				for _, n := range to {
					picked[n].picks = append(picked[n].picks, int32(i))
				}
			}
			for n := 0; n < len(outs) && err == nil; n++ {
				err = push(outs[n], picked[n].of(b))
				picked[n].picks = picked[n].picks[:0]
			}
			return err
		},
		advance: func(watermark int64) (err error) {
			for n := 0; n < len(outs) && err == nil; n++ {
				err = outs[n].Advance(watermark)
			}
			return err
		},
	}
}
