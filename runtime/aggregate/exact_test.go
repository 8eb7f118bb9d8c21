package aggregate

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/tideway/tideway/state"
)

// total deals values over two slots, and merges one into the other by its encoding.
func total[N Number](t *testing.T, values []N) (sum N, err error) {
	t.Helper()
	accs := Sum(func(v N) N { return v }).New()
	column, rows := accs.Columns()[0], &Rows[N]{Items: values}
	column.Resize(2)
	for i := range values {
		rows.Slots = append(rows.Slots, int32(i%3%2))
	}
	accs.Add(rows)
	var merge state.Merger
	block, err := column.Encode(nil, []int32{1})
	if err == nil {
		merge, err = column.Merger(nil)
	}
	if err == nil {
		err = merge([]int32{0}, block)
	}
	if err != nil {
		t.Fatal(err)
	}
	err = accs.Finish(0, &sum)
	return sum, err
}

func TestFloatSumsAreRoundedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		lowest := random.IntN(2100) - 1100
		spread, exact := 1+random.IntN(1024-lowest)>>random.IntN(8), new(big.Float).SetPrec(2300)
		var values []float64
		for range random.IntN(30) {
			x := math.Ldexp(2*random.Float64()-1, lowest+random.IntN(spread))
			if len(values) > 0 && random.IntN(3) == 0 {
				x = -values[random.IntN(len(values))]
			}
			values = append(values, x)
			exact.Add(exact, big.NewFloat(x))
		}
		want, _ := exact.Float64()
		if got, err := total(t, values); got != want || err != nil {
			t.Fatalf("%v sum to %v (%v), want %v", values, got, err, want)
		}
	}
}

func TestNarrowSumsAreNotRoundedTwice(t *testing.T) {
	if got, _ := total(t, []float32{1, 0x1p-24, 0x1p-80}); got != 1+0x1p-23 {
		t.Errorf("got %v", got)
	}
}

func TestInfinitiesAndNaNsSumAsInAnyOrder(t *testing.T) {
	if got, _ := total(t, []float64{1, math.Inf(-1), math.MaxFloat64}); !math.IsInf(got, -1) {
		t.Errorf("got %v", got)
	}
	if got, _ := total(t, []float64{math.Inf(1), math.Inf(-1), 1}); !math.IsNaN(got) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyAFinalSumOverflows(t *testing.T) {
	if got, err := total(t, []int64{math.MaxInt64, math.MinInt64, math.MaxInt64, math.MinInt64, 1}); got != -1 || err != nil {
		t.Errorf("got %v and %v", got, err)
	}
	_, signed := total(t, []int64{math.MinInt64, -1})
	_, unsigned := total(t, []uint64{math.MaxUint64, 1})
	_, narrow := total(t, []int8{100, 28})
	if signed == nil || unsigned == nil || narrow == nil {
		t.Errorf("the overflows give %v, %v and %v", signed, unsigned, narrow)
	}
}
