package radix

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestOrderIsThatOfAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var s Sorter
	for round := range 500 {
		mask, values := random.Int64()&random.Int64()>>random.IntN(64)<<random.IntN(64), make([]int64, random.IntN(300))
		want := make([]int32, len(values))
		for i := range values {
			values[i], want[i] = int64(random.Uint64())&mask, int32(i)
			s.Add(Signed(values[i]))
		}
		slices.SortStableFunc(want, func(a, b int32) int { return cmp.Compare(values[a], values[b]) })
		if got := s.Order(); !slices.Equal(got, want) {
			t.Fatalf("round %d: %v is ordered as %v", round, values, got)
		}
	}
}
