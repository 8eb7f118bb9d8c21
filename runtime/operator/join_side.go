package operator

import (
	"math"

	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// A reach is the times, as offsets from a record's own, of the records that it matches.
type reach struct {
	ranged bool
	lo, hi int64
}

func (r reach) of(at int64) (from, to int64) {
	if !r.ranged {
		return math.MinInt64, math.MaxInt64
	}
	return at + r.lo, at + r.hi
}

// A joinSide is one input of a keptJoin. It keeps its records V, and meets the other's W.
type joinSide[K comparable, V, W any] struct {
	join interface {
		// settle comes after a batch, of which so many records await a sweep.
		settle(unswept int) error
		Advance(watermark int64) error
	}
	keyer *keyer[K, V]
	hot   hotKeys[K]
	reach reach
	own   *state.Archive[K, V]
	other *state.Archive[K, W]
	// meet pairs the current record with another, and sets matched. If alone is not nil,
	// it is called when the current record has met none as it came.
	meet    func(*state.Record[K, W]) error
	alone   func()
	current state.Record[K, V]
	matched bool
}

func (s *joinSide[K, V, W]) Advance(w int64) error { return s.join.Advance(w) }

func (s *joinSide[K, V, W]) Push(b *shuffle.Batch[V]) error {
	b, keys, hashes, err := s.keyer.owned(b)
	if err != nil || len(keys) == 0 {
		return err
	}
	s.hot.sample(keys)
	unswept := 0
	for i, hash := range hashes {
		if i%state.WarmStep == 0 {
			next := hashes[i:min(i+state.WarmStep, len(hashes))]
			s.own.Warm(next, b.Times[i:], 0)
			s.other.Warm(next, b.Times[i:], s.reach.lo)
		}
		r := &s.current
		r.Val, r.Key, r.At, r.Stamp, s.matched = b.Items[i], keys[i], b.Times[i], b.Stamp(i), false
		s.own.Add(r, hash)
		from, to := s.reach.of(r.At)
		if err := s.other.Recent(r.Key, hash, from, to, s.meet); err != nil {
			return err
		}
		if s.other.PagedFrom(from) {
			unswept++
		}
		if s.alone != nil && !s.matched {
			s.alone()
		}
	}
	return s.join.settle(unswept)
}

// sweep has the records since the last one meet those in Badger.
func (s *joinSide[K, V, W]) sweep() error {
	return s.own.Unswept(s.reach.lo, func(r *state.Record[K, V], hash uint64) error {
		s.current = *r
		from, to := s.reach.of(r.At)
		return s.other.Spilled(r.Key, hash, from, to, s.meet)
	})
}
