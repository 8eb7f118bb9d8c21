package stream

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tideway/tideway/runtime/aggregate"
)

// An Aggregator reduces records T to a result R, whatever their order. The engine
// starts on that before the shuffle, and shares the work between windows that overlap.
type Aggregator[T, R any] struct{ def aggregate.Def[T, R] }

// checked returns its definition, which for the zero Aggregator is an error.
func (a Aggregator[T, R]) checked() aggregate.Def[T, R] {
	if a.def.New == nil && a.def.Err == nil {
		a.def.Err = errors.New("it is the zero Aggregator: use Count, Sum, Fold or another")
	}
	return a.def
}

// needing makes an aggregator that is sound only if it was given its function.
func needing[T, R any](name string, given bool, def aggregate.Def[T, R]) Aggregator[T, R] {
	if !given {
		def.Err = fmt.Errorf("the function of %s is nil: give it one", name)
	}
	return Aggregator[T, R]{def}
}

// Number is any integer or floating-point type.
type Number = aggregate.Number

// Fold makes an aggregator of three functions over an accumulator A, whose zero is
// empty. The result must not depend on the order of adds and merges. merge and
// finish must neither change what they read nor keep a slice, map or pointer of it.
// A panic in add or merge ends the attempt.
func Fold[T, A, R any](add func(*A, T), merge func(into, from *A), finish func(*A) R) Aggregator[T, R] {
	return Aggregator[T, R]{aggregate.Fold(add, merge, finish)}
}

// Count counts the records.
func Count[T any]() Aggregator[T, int64] { return Aggregator[T, int64]{aggregate.Count[T]()} }

// Sum adds a number from each record. Floats are summed exactly and rounded once. A
// sum of integers that N cannot hold makes a dead letter of the result.
func Sum[T any, N Number](of func(T) N) Aggregator[T, N] {
	return needing("Sum", of != nil, aggregate.Sum(of))
}

// Mean divides the exact sum of a number from each record by their count.
func Mean[T any, N Number](of func(T) N) Aggregator[T, float64] {
	return needing("Mean", of != nil, aggregate.Mean(of))
}

// Min finds the least of a value from each record.
func Min[T any, V cmp.Ordered](of func(T) V) Aggregator[T, V] {
	return needing("Min", of != nil, aggregate.Min(of))
}

// Max finds the greatest of a value from each record.
func Max[T any, V cmp.Ordered](of func(T) V) Aggregator[T, V] {
	return needing("Max", of != nil, aggregate.Max(of))
}

// Distinct counts the different values exactly. They are of a type that could be a key.
func Distinct[T any, V comparable](of func(T) V) Aggregator[T, int64] {
	return needing("Distinct", of != nil, aggregate.Distinct(of))
}

// Collect gathers the records in time order, and those of one time by their encoding.
func Collect[T any]() Aggregator[T, []T] { return Aggregator[T, []T]{aggregate.Collect[T]()} }

// MaxBy finds the greatest record. Ties go by the records' encoding.
func MaxBy[T any](cmp func(a, b T) int) Aggregator[T, T] {
	return needing("MaxBy", cmp != nil, aggregate.MaxBy(cmp))
}

// AllMaxBy finds all the records that tie for greatest, in order of their encoding.
func AllMaxBy[T any](cmp func(a, b T) int) Aggregator[T, []T] {
	return needing("AllMaxBy", cmp != nil, aggregate.AllMaxBy(cmp))
}

// Top finds the n greatest records, greatest first. Ties go by their encoding.
func Top[T any](n int, cmp func(a, b T) int) Aggregator[T, []T] {
	return needing("Top", cmp != nil, aggregate.Top(n, cmp))
}

// Where gives a only the records that keep accepts, as SQL's FILTER does. A window
// with none of those still has a result: zero, for the aggregators here.
func (a Aggregator[T, R]) Where(keep func(T) bool) Aggregator[T, R] {
	return needing("Where", keep != nil, aggregate.Where(a.checked(), keep))
}

// A Field is one of the aggregates that [Combine] runs.
type Field[T, R any] struct{ field aggregate.Field[T, R] }

// Into makes a field, whose result set stores in an R. Its state is matched by name
// after an upgrade, and a new field counts only the records that come after that.
func Into[T, V, R any](name string, agg Aggregator[T, V], set func(*R, V)) Field[T, R] {
	return Field[T, R]{aggregate.Into(name, needing("Into", set != nil, agg.checked()).def, set)}
}

// Combine runs several aggregates with one look-up of the key, into one result.
func Combine[T, R any](fields ...Field[T, R]) Aggregator[T, R] {
	if len(fields) == 0 {
		return Aggregator[T, R]{aggregate.Def[T, R]{Err: errors.New("its Combine has no fields: give it some, made with Into")}}
	}
	all := make([]aggregate.Field[T, R], len(fields))
	for i, f := range fields {
		all[i] = f.field
	}
	return Aggregator[T, R]{aggregate.Combine(all...)}
}
