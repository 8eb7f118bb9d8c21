package state

import (
	"maps"
	"slices"
	"testing"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
)

// sums is the plainest column.
type sums []int

var ints = own[int]()

func (s *sums) Columns() []Column { return []Column{s} }
func (s *sums) Bytes() int64      { return int64(8 * cap(*s)) }
func (s *sums) Resize(n int)      { *s = append(*s, make([]int, max(0, n-len(*s)))...)[:n] }

func (s *sums) Merge(slots []int32, from Column, fromSlots []int32) {
	for i, slot := range slots {
		(*s)[slot] += (*from.(*sums))[fromSlots[i]]
	}
}

func (s *sums) Encode(dst []byte, slots []int32) (_ []byte, err error) {
	for i := 0; i < len(slots) && err == nil; i++ {
		dst, err = ints.Codec.Append(dst, &(*s)[slots[i]])
	}
	return dst, err
}

func (s *sums) Merger(*codec.Schema) (Merger, error) {
	return func(slots []int32, src []byte) (err error) {
		for i, v := 0, 0; i < len(slots) && err == nil; i++ {
			if src, err = ints.Codec.Decode(src, &v); slots[i] >= 0 {
				(*s)[slots[i]] += v
			}
		}
		return err
	}, nil
}

var sumColumns = []graph.Column{{Name: "sum", Schema: ints.Codec.Schema()}}

func newSums(h *Home, keys Keys[int]) *Panes[int, *sums] {
	return NewPanes(h.Space(modelStep, "panes"), keys, sumColumns, func() *sums { return new(sums) })
}

// ones returns a block that adds 1 for each of some keys.
func ones(t testing.TB, kind Keys[int], keys []int) []byte {
	block, err := AppendPartials(nil, kind, keys, []Column{&sums{1}}, make([]int32, len(keys)))
	must(t, err)
	return block
}

func TestPanesAreTheMergeOfAllTheyWereGiven(t *testing.T) {
	type panes = *Panes[int, *sums]
	explore(t, func(w *world[panes]) {
		w.tables = []graph.Table{{Name: "panes", Columns: sumColumns}}
		w.open = func(h *Home) (panes, error) { s := newSums(h, w.keys); return s, s.Restore(w.Context()) }
		var first int64
		model := map[int64][]int{}
		w.live(func() {
			for range w.IntN(8) {
				start, owned, spread := first+w.Int64N(4), map[panes][]int{}, 30_000>>w.IntN(8)
				for range w.IntN(8000) {
					key := w.IntN(spread)
					s, _ := w.of(key)
					owned[s], model[start] = append(owned[s], key), append(model[start], key)
				}
				for s, keys := range owned {
					_, _, err := s.Absorb(start, ones(w, w.keys, keys))
					must(w, err)
					must(w, s.Settle())
				}
			}
			want := map[int]int{}
			for _, key := range slices.Concat(model[first], model[first+1]) {
				want[key]++
			}
			if got := viewSums(w, first, first+2); !maps.Equal(got, want) {
				w.Fatalf("got %d keys that differ from the model's %d", len(got), len(want))
			}
			first += w.Int64N(3) / 2
			for _, s := range w.tasks {
				for len(s.All()) > 0 && s.All()[0].Start < first {
					s.DropFirst()
				}
			}
		})
	})
}

func viewSums(w *world[*Panes[int, *sums]], from, to int64) map[int]int {
	got := map[int]int{}
	for _, s := range w.tasks {
		panes := s.Between(from, to)
		for hashes := range s.Passes(panes) {
			must(w, s.View(panes, hashes, nil, func(p *Partials[int, *sums]) error {
				for slot, e := range p.Entries {
					if got[e.Key] != 0 {
						w.Fatalf("key %d is in two passes", e.Key)
					}
					got[e.Key] = (*p.Accs)[slot]
				}
				return nil
			}))
		}
	}
	return got
}

func TestAPaneThatSpillsTheSameKeysDoesNotGrowForEver(t *testing.T) {
	t.Parallel()
	kind, err := KeysOf[int]()
	must(t, err)
	disk := NewDisk(t.TempDir())
	defer func() { must(t, disk.Close()) }()
	const count, rounds = 20_000, 60
	s, keys := newSums(NewHome(Config{Budget: NewBudget(1), Disk: disk, Parallelism: 1}), kind), make([]int, count)
	for i := range keys {
		keys[i] = i
	}
	for block, round := ones(t, kind, keys), 0; round < rounds; round++ {
		_, _, err := s.Absorb(0, block)
		must(t, err)
		must(t, s.Settle())
	}
	got := viewSums(&world[*Panes[int, *sums]]{T: t, tasks: []*Panes[int, *sums]{s}}, 0, 1)
	if held := s.All()[0].spilled; held > count*rounds/2 || len(got) != count || slices.ContainsFunc(keys, func(key int) bool { return got[key] != rounds }) {
		t.Errorf("Badger holds %d entries, for %d keys such as one with %d", held, len(got), got[0])
	}
}

func FuzzPartials(f *testing.F) {
	kind, err := KeysOf[int]()
	must(f, err)
	block := ones(f, kind, []int{1, 300, 1})
	for end := range len(block) + 1 {
		f.Add(block[:end])
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		s := newSums(NewHome(Config{Budget: NewBudget(1 << 30), Parallelism: 1}), kind)
		keys, hashes, err := s.Absorb(0, block)
		for i := 0; i < len(keys) && err == nil; i++ {
			if p := s.All()[0].memory; p.Find(keys[i], hashes[i]) < 0 || len(*p.Accs) != len(p.Entries) {
				t.Fatalf("key %d was not taken in", keys[i])
			}
		}
	})
}
