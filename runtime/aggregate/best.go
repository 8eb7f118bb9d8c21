package aggregate

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tideway/tideway/state"
)

// A ranking orders records by a user's function, and ties by their encoded bytes,
// so that no arrival order decides. Each accumulator set has its own.
type ranking[T any] struct {
	state.Type[T]
	cmp  func(a, b T) int
	a, b []byte
}

func (r *ranking[T]) compare(a, b T) int {
	if c := r.cmp(a, b); c != 0 {
		return c
	}
	return r.byBytes(a, b)
}

// A record that cannot be encoded fails where it is stored, with its reason.
func (r *ranking[T]) byBytes(a, b T) int {
	r.a, _ = r.Codec.Append(r.a[:0], &a)
	r.b, _ = r.Codec.Append(r.b[:0], &b)
	return bytes.Compare(r.a, r.b)
}

// cloned copies records, which several windows may share.
func (r *ranking[T]) cloned(records []T) []T {
	out := slices.Clone(records)
	for i := 0; r.Shape.Shared() && i < len(out); i++ {
		out[i] = r.Shape.Clone(&out[i])
	}
	return out
}

func ranked[T, A, R any](cmp func(a, b T) int, build func(*ranking[T]) fold[T, A, R]) Def[T, R] {
	t, err := state.TypeOf[T]()
	if err != nil {
		return Def[T, R]{Err: err}
	}
	d := build(nil).def()
	d.New = func() Accs[T, R] { return build(&ranking[T]{Type: t, cmp: cmp}).def().New() }
	return d
}

// MaxBy finds the greatest record. Of no records it is zero.
func MaxBy[T any](cmp func(a, b T) int) Def[T, T] {
	return ranked(cmp, func(r *ranking[T]) fold[T, maybe[T], T] {
		add := func(m *maybe[T], v T) {
			if !m.Set || r.compare(v, m.Value) > 0 {
				*m = maybe[T]{v, true}
			}
		}
		return fold[T, maybe[T], T]{
			"greatest record", each(add),
			func(into, from *maybe[T]) {
				if from.Set {
					add(into, from.Value)
				}
			},
			func(m *maybe[T]) (T, error) { return r.Shape.Clone(&m.Value), nil },
		}
	})
}

// AllMaxBy finds the greatest records, and gives them in order of their bytes.
func AllMaxBy[T any](cmp func(a, b T) int) Def[T, []T] {
	return ranked(cmp, func(r *ranking[T]) fold[T, []T, []T] {
		add := func(best *[]T, v T) {
			c := 0
			if len(*best) > 0 {
				c = cmp(v, (*best)[0])
			}
			if c > 0 {
				*best = (*best)[:0]
			}
			if c >= 0 {
				*best = append(*best, v)
			}
		}
		return fold[T, []T, []T]{"greatest records", each(add), addAll(add), func(best *[]T) ([]T, error) {
			out := r.cloned(*best)
			slices.SortFunc(out, r.byBytes)
			return out, nil
		}}
	})
}

// Top finds the n greatest records, and gives them greatest first.
func Top[T any](n int, cmp func(a, b T) int) Def[T, []T] {
	if n < 1 {
		return Def[T, []T]{Err: fmt.Errorf("Top(%d) keeps nothing: give it at least 1", n)} //nolint:staticcheck // a name in the API
	}
	return ranked(cmp, func(r *ranking[T]) fold[T, []T, []T] {
		greater := func(a, b T) int { return r.compare(b, a) }
		add := func(top *[]T, v T) {
			if len(*top) >= n {
				if r.compare(v, (*top)[n-1]) <= 0 {
					return
				}
				*top = (*top)[:n-1]
			} else if *top == nil {
				*top = make([]T, 0, min(n, 4))
			}
			i, _ := slices.BinarySearchFunc(*top, v, greater)
			*top = slices.Insert(*top, i, v)
		}
		return fold[T, []T, []T]{fmt.Sprint("top ", n), each(add), addAll(add), func(top *[]T) ([]T, error) { return r.cloned(*top), nil }}
	})
}

func addAll[T any](add func(*[]T, T)) func(into, from *[]T) {
	return func(into, from *[]T) {
		for _, v := range *from {
			add(into, v)
		}
	}
}
