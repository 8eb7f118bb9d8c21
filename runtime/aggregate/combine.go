package aggregate

import (
	"fmt"

	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// A Field is one aggregate of several that fill a result R.
type Field[T, R any] struct {
	Name string
	Def  Def[T, R]
}

// Into makes a field of an aggregate. Its Finish sets only its part of R.
func Into[T, V, R any](name string, d Def[T, V], set func(*R, V)) Field[T, R] {
	return Field[T, R]{name, Def[T, R]{d.Columns, d.Err, func() Accs[T, R] { return &into[T, V, R]{Accs: d.New(), set: set} }}}
}

type into[T, V, R any] struct {
	Accs[T, V]
	set   func(*R, V)
	value V
}

func (f *into[T, V, R]) Finish(slot int32, r *R) error {
	err := f.Accs.Finish(slot, &f.value)
	if err == nil {
		f.set(r, f.value)
	}
	return err
}

// Combine runs several aggregates over one set of slots.
func Combine[T, R any](fields ...Field[T, R]) Def[T, R] {
	var d Def[T, R]
	names := map[string]bool{}
	for _, f := range fields {
		if f.Def.Err != nil {
			return Def[T, R]{Err: fmt.Errorf("field %q: %w", f.Name, f.Def.Err)}
		} else if names[f.Name] || f.Name == "" {
			return Def[T, R]{Err: fmt.Errorf("a field is named %q: give each a name of its own", f.Name)}
		}
		names[f.Name] = true
		for _, c := range f.Def.Columns {
			if c.Name == "value" {
				c.Name = f.Name
			} else {
				c.Name = f.Name + "." + c.Name
			}
			d.Columns = append(d.Columns, c)
		}
	}
	d.New = func() Accs[T, R] {
		all := make(combined[T, R], len(fields))
		for i, f := range fields {
			all[i] = f.Def.New()
		}
		return all
	}
	return d
}

type combined[T, R any] []Accs[T, R]

func (all combined[T, R]) Columns() (columns []state.Column) {
	for _, a := range all {
		columns = append(columns, a.Columns()...)
	}
	return columns
}

func (all combined[T, R]) Add(rows *Rows[T]) {
	for _, a := range all {
		a.Add(rows)
	}
}

func (all combined[T, R]) Finish(slot int32, r *R) error {
	*r = *new(R)
	for _, a := range all {
		if err := a.Finish(slot, r); err != nil {
			return err
		}
	}
	return nil
}

// Where gives an aggregate only the records that keep accepts.
func Where[T, R any](d Def[T, R], keep func(T) bool) Def[T, R] {
	return Def[T, R]{d.Columns, d.Err, func() Accs[T, R] { return &where[T, R]{Accs: d.New(), keep: keep} }}
}

type where[T, R any] struct {
	Accs[T, R]
	keep  func(T) bool
	picks []int32
	kept  Rows[T]
}

func (w *where[T, R]) Add(rows *Rows[T]) {
	w.picks = w.picks[:0]
	for i, slot := range rows.Slots {
		if rows.Slot = slot; w.keep(rows.Items[i]) {
			w.picks = append(w.picks, int32(i))
		}
	}
	k := &w.kept
	k.Slots, k.Items, k.Times = shuffle.Gather(k.Slots[:0], rows.Slots, w.picks), shuffle.Gather(k.Items[:0], rows.Items, w.picks), shuffle.Gather(k.Times[:0], rows.Times, w.picks)
	defer func() { rows.Slot = k.Slot }()
	w.Accs.Add(k)
}
