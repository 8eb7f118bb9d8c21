package aggregate

import (
	"math"
	"math/big"
)

// An exact is a sum of floats with no rounding. Its value is that of its three
// Parts plus Rest. Each addition passes its rounding error to the next part, and
// only sums that span more than about 150 bits ever reach Rest.
type exact struct {
	Parts [3]float64
	// Rest counts in units of the least float, 2^-1074.
	Rest *big.Int
	// Special sums the infinities and NaNs.
	Special float64
}

const (
	leastExponent = 1074
	// Two floats below this add without overflow.
	roomy = 0x1p1000
)

func (s *exact) add(x float64) {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		s.Special += x
		return
	}
	for i := 0; i < len(s.Parts) && math.Abs(x) < roomy && math.Abs(s.Parts[i]) < roomy; i++ {
		a := s.Parts[i]
		sum := a + x
		b := sum - a
		if s.Parts[i], x = sum, (a-(sum-b))+(x-b); x == 0 {
			return
		}
	}
	s.addRest(units(x))
}

func units(x float64) *big.Int {
	f := big.NewFloat(x)
	n, _ := f.SetMantExp(f, leastExponent).Int(nil)
	return n
}

func (s *exact) addRest(n *big.Int) {
	if s.Rest == nil {
		s.Rest = new(big.Int)
	}
	s.Rest.Add(s.Rest, n)
}

func (s *exact) merge(from *exact) {
	for _, x := range from.Parts {
		if x != 0 {
			s.add(x)
		}
	}
	if s.Special += from.Special; from.Rest != nil {
		s.addRest(from.Rest)
	}
}

// round rounds the sum once, to a float32 if narrow.
func (s *exact) round(narrow bool) float64 {
	if s.Special != 0 {
		return s.Special
	}
	if s.Rest == nil && s.Parts[2] == 0 && (!narrow || s.Parts[1] == 0) {
		return s.Parts[0] + s.Parts[1]
	}
	total := new(big.Int)
	if s.Rest != nil {
		total.Set(s.Rest)
	}
	for _, x := range s.Parts {
		total.Add(total, units(x))
	}
	f := new(big.Float).SetInt(total)
	if f.SetMantExp(f, -leastExponent); narrow {
		x, _ := f.Float32()
		return float64(x)
	}
	x, _ := f.Float64()
	return x
}
