package audit

import (
	"fmt"
	"iter"
	"math/bits"
)

type identity struct {
	kind    string
	key, id int64
}

// A set holds rows. One that stands for a single event takes a bit, since the input
// can make the rest of it again.
type set struct {
	input Input
	// events has, by kind and ID/64, a bit for each ID.
	events  map[identity]uint64
	results map[identity]total
}

func newSet(in Input) *set { return &set{in, map[identity]uint64{}, map[identity]total{}} }

func (r Row) isResult() bool { return r.Kind == Window || r.Kind == Timer }

func (r Row) bit() (word identity, mask uint64) {
	return identity{kind: r.Kind, id: r.ID >> 6}, 1 << (r.ID & 63)
}

// find returns the row that has r's identity.
func (s *set) find(r Row) (Row, bool) {
	if r.isResult() {
		t, ok := s.results[identity{r.Kind, r.Key, r.ID}]
		return Row{r.Kind, r.Key, r.ID, t.Count, t.Sum}, ok
	}
	word, mask := r.bit()
	return r, s.events[word]&mask != 0
}

// add takes a row, unless the set has one like it, or no event is like it.
func (s *set) add(r Row) error {
	if before, ok := s.find(r); ok && before == r {
		return fmt.Errorf("%w: %v", ErrRepeated, r)
	} else if ok {
		return fmt.Errorf("%w: %v, and again with count %d and sum %x", ErrRepeated, before, r.Count, uint64(r.Sum))
	}
	if r.isResult() {
		s.results[identity{r.Kind, r.Key, r.ID}] = total{r.Count, r.Sum}
		return nil
	} else if want := s.input.Event(r.ID).row(r.Kind); r != want {
		return fmt.Errorf("%w: %v should be %v", ErrWrong, r, want)
	}
	word, mask := r.bit()
	s.events[word] |= mask
	return nil
}

func (s *set) remove(r Row) {
	if word, mask := r.bit(); r.isResult() {
		delete(s.results, identity{r.Kind, r.Key, r.ID})
	} else {
		s.events[word] &^= mask
	}
}

func (s *set) all() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for word, mask := range s.events {
			for ; mask != 0; mask &= mask - 1 {
				if !yield(s.input.Event(word.id<<6 + int64(bits.TrailingZeros64(mask))).row(word.kind)) {
					return
				}
			}
		}
		for id, t := range s.results {
			if !yield(Row{id.kind, id.key, id.id, t.Count, t.Sum}) {
				return
			}
		}
	}
}
