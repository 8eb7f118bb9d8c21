package aggregate

import (
	"cmp"
	"encoding/json"
	"math"
	"testing"

	"github.com/tideway/tideway/internal/codec"
)

// FuzzAccumulators holds that whatever merges can be finished, shown and stored again.
func FuzzAccumulators(f *testing.F) {
	same, whole := func(x float64) float64 { return x }, func(x float64) int64 { return int64(x) }
	tries := []func(*testing.T, []byte){
		fuzzable(f, Sum(same)), fuzzable(f, Mean(same)), fuzzable(f, Max(same)), fuzzable(f, Sum(whole)), fuzzable(f, Mean(whole)),
		fuzzable(f, Distinct(whole)), fuzzable(f, Collect[float64]()), fuzzable(f, Top(2, cmp.Compare[float64])),
		fuzzable(f, AllMaxBy(cmp.Compare[float64])),
	}
	f.Fuzz(func(t *testing.T, acc []byte) {
		for _, try := range tries {
			try(t, acc)
		}
	})
}

// fuzzable adds a seed for an aggregate, and returns its test.
func fuzzable[R any](f *testing.F, d Def[float64, R]) func(*testing.T, []byte) {
	accs, items := d.New(), []float64{1.5, 1e300, 1e-300, -1e100, 3, math.MaxFloat64}
	accs.Columns()[0].Resize(1)
	accs.Add(&Rows[float64]{Slots: make([]int32, len(items)), Items: items, Times: make([]int64, len(items))})
	seed, err := accs.Columns()[0].Encode(nil, []int32{0})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	return func(t *testing.T, acc []byte) {
		if text, err := Stored(d.Columns[0], [][]byte{acc, seed}); err == nil && text != nil && !json.Valid(text) {
			t.Fatalf("%s is shown as %s", d.Columns[0].Kind, text)
		}
		for _, schema := range []*codec.Schema{nil, d.Columns[0].Schema} {
			accs := d.New()
			column := accs.Columns()[0]
			column.Resize(2)
			merge, err := column.Merger(schema)
			if err != nil {
				t.Fatal(err)
			} else if merge([]int32{0}, acc) != nil {
				continue
			}
			_ = accs.Finish(0, new(R)) // A sum may be out of range.
			again, err := column.Encode(nil, []int32{0})
			if err = cmp.Or(err, merge([]int32{1}, again)); err != nil {
				t.Fatalf("%s: %v", d.Columns[0].Kind, err)
			}
		}
	}
}
