package engine

import (
	"cmp"
	"math"
	"math/big"
	"slices"

	"github.com/tideway/tideway/stream"
)

// A reducer is an aggregator that adds to a digest, and the oracle's way to the same.
type reducer struct {
	field stream.Field[rec, int64]
	plain func([]event) int64
}

func reducing[V any](name string, agg stream.Aggregator[rec, V], digest func(V) int64, plain func([]event) V) reducer {
	return reducer{
		stream.Into(name, agg, func(r *int64, v V) { *r = mix(*r, digest(v)) }),
		func(events []event) int64 { return digest(plain(events)) },
	}
}

func column[V any](events []event, of func(rec) V) (values []V) {
	for _, e := range events {
		values = append(values, of(e.rec))
	}
	return values
}

func itself[V any](v V) V      { return v }
func val(r rec) int64          { return r.Val }
func digit(r rec) int64        { return r.Val % 10 }
func byDigit(a, b rec) int     { return cmp.Compare(digit(a), digit(b)) }
func byWeight(a, b rec) int    { return cmp.Compare(a.weight(), b.weight()) }
func bits(f float64) int64     { return int64(math.Float64bits(f)) }
func fraction(r rec) float64   { return math.Ldexp(float64(r.Val%1999-999), int(r.Val%401)-200) }
func records(es []event) []rec { return column(es, itself[rec]) }

// inSequence digests a column in order, and all else in any.
func inSequence(of func(rec) int64) func([]rec) int64 {
	return func(records []rec) int64 {
		var ordered, rest int64
		for _, r := range records {
			ordered, rest = mix(ordered, of(r)), rest+r.weight()
		}
		return ordered + rest
	}
}

var reducers = []reducer{
	reducing("count", stream.Count[rec](), itself, func(es []event) int64 { return int64(len(es)) }),
	reducing("sum", stream.Sum(val), itself, func(es []event) int64 { return sum(column(es, val)) }),
	reducing("min", stream.Min(val), itself, func(es []event) int64 { return slices.Min(column(es, val)) }),
	reducing("max", stream.Max(val), itself, func(es []event) int64 { return slices.Max(column(es, val)) }),
	reducing("mean", stream.Mean(digit), bits, func(es []event) float64 { return float64(sum(column(es, digit))) / float64(len(es)) }),
	reducing("float sum", stream.Sum(fraction), bits, func(es []event) float64 {
		total := new(big.Float).SetPrec(1000)
		for _, x := range column(es, fraction) {
			total.Add(total, big.NewFloat(x))
		}
		rounded, _ := total.Float64()
		return rounded
	}),
	reducing("distinct", stream.Distinct(digit), itself, func(es []event) int64 {
		return int64(len(slices.Compact(slices.Sorted(slices.Values(column(es, digit))))))
	}),
	reducing("collect", stream.Collect[rec](), inSequence(func(r rec) int64 { return r.At }), records),
	reducing("max by", stream.MaxBy(byWeight), rec.weight, func(es []event) rec { return slices.MaxFunc(records(es), byWeight) }),
	reducing("all max by", stream.AllMaxBy(byDigit), inSequence(digit), func(es []event) []rec {
		best := slices.Max(column(es, digit))
		return slices.DeleteFunc(records(es), func(r rec) bool { return digit(r) != best })
	}),
	reducing("top", stream.Top(3, byWeight), inSequence(rec.weight), func(es []event) []rec {
		return slices.SortedFunc(slices.Values(records(es)), func(a, b rec) int { return byWeight(b, a) })[:min(3, len(es))]
	}),
	reducing("where", stream.Count[rec]().Where(func(r rec) bool { return digit(r) == 3 }), itself, func(es []event) int64 {
		return int64(len(slices.DeleteFunc(column(es, digit), func(d int64) bool { return d != 3 })))
	}),
	reducing("fold", stream.Fold(
		func(all *[]int64, r rec) { *all = append(*all, r.weight()) },
		func(into, from *[]int64) { *into = append(*into, *from...) },
		func(all *[]int64) int64 { return sum(*all) },
	), itself, func(es []event) int64 { return sum(column(es, rec.weight)) }),
}
