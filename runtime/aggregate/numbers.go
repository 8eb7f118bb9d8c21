package aggregate

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"reflect"
)

// Number is any integer or floating-point type.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

func isFloat[N Number]() bool { return N(1)/2 != 0 }

// Count counts records.
func Count[T any]() Def[T, int64] {
	return fold[T, int64, int64]{
		"count",
		func(counts []int64, rows *Rows[T]) {
			for _, slot := range rows.Slots {
				counts[slot]++
			}
		},
		func(into, from *int64) { *into += *from },
		func(n *int64) (int64, error) { return *n, nil },
	}.def()
}

// Sum adds numbers exactly. A total that N cannot hold is an error.
func Sum[T any, N Number](of func(T) N) Def[T, N] {
	if isFloat[N]() {
		narrow := reflect.TypeFor[N]().Kind() == reflect.Float32
		return fold[T, exact, N]{
			"float sum", each(func(s *exact, v T) { s.add(float64(of(v))) }), (*exact).merge,
			func(s *exact) (N, error) { return N(s.round(narrow)), nil },
		}.def()
	}
	return fold[T, wide, N]{
		"integer sum",
		func(sums []wide, rows *Rows[T]) {
			items := rows.Items[:len(rows.Slots)]
			for i, slot := range rows.Slots {
				rows.Slot = slot
				sums[slot].add(widen(of(items[i])))
			}
		},
		func(into, from *wide) { into.add(*from) },
		func(s *wide) (N, error) {
			if n := N(s.Lo); widen(n) == *s {
				return n, nil
			}
			return 0, fmt.Errorf("the sum %v overflows %v", s.big(), reflect.TypeFor[N]())
		},
	}.def()
}

// A wide is a 128-bit integer, so only a final sum can overflow, and whether it
// does depends on no order.
type wide struct {
	Hi int64
	Lo uint64
}

func widen[N Number](n N) wide {
	if n < 0 {
		return wide{-1, uint64(n)}
	}
	return wide{0, uint64(n)}
}

func (w *wide) add(o wide) {
	var carry uint64
	w.Lo, carry = bits.Add64(w.Lo, o.Lo, 0)
	w.Hi += o.Hi + int64(carry)
}

func (w *wide) big() *big.Int {
	n := big.NewInt(w.Hi)
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(w.Lo))
}

func (w *wide) float() float64 {
	if w.Hi == int64(w.Lo)>>63 {
		return float64(int64(w.Lo))
	}
	f, _ := w.big().Float64()
	return f
}

type mean[S any] struct {
	Sum   S
	Count int64
}

// Mean divides the exact sum, rounded, by the count. Of no records it is zero.
func Mean[T any, N Number](of func(T) N) Def[T, float64] {
	if isFloat[N]() {
		return meanOf("float mean", func(s *exact, v T) { s.add(float64(of(v))) }, (*exact).merge, func(s *exact) float64 { return s.round(false) })
	}
	return meanOf("integer mean", func(s *wide, v T) { s.add(widen(of(v))) }, func(into, from *wide) { into.add(*from) }, (*wide).float)
}

func meanOf[T, S any](kind string, add func(*S, T), merge func(into, from *S), total func(*S) float64) Def[T, float64] {
	finish := finishMean(total)
	return fold[T, mean[S], float64]{
		kind,
		each(func(m *mean[S], v T) { add(&m.Sum, v); m.Count++ }),
		mergeMeans(merge),
		func(m *mean[S]) (float64, error) { return finish(m), nil },
	}.def()
}

func mergeMeans[S any](merge func(into, from *S)) func(into, from *mean[S]) {
	return func(into, from *mean[S]) { merge(&into.Sum, &from.Sum); into.Count += from.Count }
}

func finishMean[S any](total func(*S) float64) func(*mean[S]) float64 {
	return func(m *mean[S]) float64 { return total(&m.Sum) / math.Max(1, float64(m.Count)) }
}

type maybe[V any] struct {
	Value V
	Set   bool
}

// Min finds the least value. Of no records it is zero.
func Min[T any, V cmp.Ordered](of func(T) V) Def[T, V] { return extreme("minimum", of, false) }

// Max finds the greatest value. Of no records it is zero.
func Max[T any, V cmp.Ordered](of func(T) V) Def[T, V] { return extreme("maximum", of, true) }

func extreme[T any, V cmp.Ordered](kind string, of func(T) V, greatest bool) Def[T, V] {
	return fold[T, maybe[V], V]{
		kind,
		func(accs []maybe[V], rows *Rows[T]) {
			items := rows.Items[:len(rows.Slots)]
			for i, slot := range rows.Slots {
				rows.Slot = slot
				pick(&accs[slot], of(items[i]), greatest)
			}
		},
		mergeExtremes[V](greatest),
		func(m *maybe[V]) (V, error) { return m.Value, nil },
	}.def()
}

func mergeExtremes[V cmp.Ordered](greatest bool) func(into, from *maybe[V]) {
	return func(into, from *maybe[V]) {
		if from.Set {
			pick(into, from.Value, greatest)
		}
	}
}

func pick[V cmp.Ordered](m *maybe[V], v V, greatest bool) {
	switch {
	case !m.Set:
		*m = maybe[V]{v, true}
	case greatest:
		m.Value = max(m.Value, v)
	default:
		m.Value = min(m.Value, v)
	}
}
