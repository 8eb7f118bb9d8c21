// Package radix orders numbers in time that grows no faster than their count.
package radix

import (
	"math/bits"
	"slices"
)

// A Sorter keeps its buffers between sorts. The zero value is ready.
type Sorter struct {
	pairs, spare []pair
	order        []int32
}

type pair struct {
	key uint64
	at  int32
}

// Signed returns a key that orders as v does.
func Signed(v int64) uint64 { return uint64(v) ^ 1<<63 }

// Add appends a key. The first has position 0.
func (s *Sorter) Add(key uint64) { s.pairs = append(s.pairs, pair{key, int32(len(s.pairs))}) }

// Order returns the positions of the added keys from least to greatest, equal
// ones as they were added, and forgets the keys. The result lasts until the
// next Order.
func (s *Sorter) Order() []int32 {
	const few = 48
	if len(s.pairs) <= few {
		s.insertion()
	} else {
		s.byDigits()
	}
	s.order = slices.Grow(s.order[:0], len(s.pairs))[:len(s.pairs)]
	for i, p := range s.pairs {
		s.order[i] = p.at
	}
	s.pairs = s.pairs[:0]
	return s.order
}

func (s *Sorter) insertion() {
	for i, p := range s.pairs {
		for ; i > 0 && s.pairs[i-1].key > p.key; i-- {
			s.pairs[i] = s.pairs[i-1]
		}
		s.pairs[i] = p
	}
}

// byDigits makes a pass for each byte's worth of bits in which the keys differ.
func (s *Sorter) byDigits() {
	var differ, last uint64
	sorted := true
	for _, p := range s.pairs {
		differ |= p.key ^ s.pairs[0].key
		sorted = sorted && p.key >= last
		last = p.key
	}
	if sorted {
		return
	}
	s.spare = slices.Grow(s.spare[:0], len(s.pairs))[:len(s.pairs)]
	for differ != 0 {
		shift := bits.TrailingZeros64(differ) & 63
		differ &^= 0xFF << shift
		var next [256]int32
		for _, p := range s.pairs {
			next[byte(p.key>>shift)]++
		}
		var sum int32
		for digit, n := range next {
			next[digit] = sum
			sum += n
		}
		for _, p := range s.pairs {
			digit := byte(p.key >> shift)
			s.spare[next[digit]] = p
			next[digit]++
		}
		s.pairs, s.spare = s.spare, s.pairs
	}
}
