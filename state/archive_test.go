package state

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

type note = Record[int, string]

func TestAnArchiveFindsAKeysRecordsWhereverTheyAre(t *testing.T) {
	for name, terms := range map[string]Terms{"for ever": {}, "for a while": {Keep: 3000, Range: 500}} {
		t.Run(name, func(t *testing.T) {
			explore(t, func(w *world[*Archive[int, string]]) {
				var now int64
				w.tables = append(w.tables, DescribeArchive[int, string]("archive", w.keys, terms))
				w.open = func(h *Home) (*Archive[int, string], error) {
					a := NewArchive[int, string](h.Space(modelStep, "archive"), w.keys, terms)
					a.Advance(now)
					return a, a.Restore(w.Context(), func(*note) error { return nil })
				}
				model := map[int][]note{}
				w.live(func() {
					for range w.IntN(2000) {
						// One key in four is 0, whose records fill many pages.
						r := note{Key: w.IntN(400) * min(1, w.IntN(4)), Val: strings.Repeat("x", w.IntN(100)), At: now + w.Int64N(50)/45*20}
						r.Stamp, now = r.At+w.Int64N(3), now+w.Int64N(2)
						model[r.Key] = append(model[r.Key], r)
						a, hash := w.of(r.Key)
						a.Advance(now)
						if a.Add(&r, hash); a.Over() && w.IntN(100) == 0 {
							must(w, a.Spill())
						}
					}
					for key := range 40 {
						from := max(terms.KeptFrom(now), now-w.Int64N(now+1))
						checkKey(w, key, from, from+w.Int64N(now+1), model[key])
					}
				})
			})
		})
	}
}

func checkKey(w *world[*Archive[int, string]], key int, from, to int64, all []note) {
	var got []note
	collect := func(r *note) error { got = append(got, *r); return nil }
	a, hash := w.of(key)
	must(w, cmp.Or(a.Recent(key, hash, from, to, collect), a.Spilled(key, hash, from, to, collect)))
	want := slices.DeleteFunc(slices.Clone(all), func(r note) bool { return r.At < from || r.At > to })
	order := func(a, b note) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Stamp, b.Stamp), cmp.Compare(a.Val, b.Val))
	}
	slices.SortFunc(got, order)
	if slices.SortFunc(want, order); !slices.Equal(got, want) {
		w.Fatalf("key %d has %d records from %d to %d, want %d", key, len(got), from, to, len(want))
	}
}

func TestAnArchiveThatHasExpiredLeavesNothingBehind(t *testing.T) {
	explore(t, func(w *world[*Archive[int, string]]) {
		w.open = func(h *Home) (*Archive[int, string], error) {
			return NewArchive[int, string](h.Space(modelStep, "archive"), w.keys, Terms{Keep: 10}), nil
		}
		w.start(nil)
		for key := range 5000 {
			a, hash := w.of(key)
			if a.Add(&note{Key: key, Val: "kept", At: int64(key)}, hash); key%1500 == 0 {
				must(w, a.Spill())
				w.spilled = a.PagedFrom(math.MinInt64)
			}
		}
		for i, a := range w.tasks {
			must(w, a.Checkpoint())
			a.Advance(5009)
			must(w, a.Checkpoint())
			state, uploads := w.homes[i].Cut()
			for _, up := range uploads {
				must(w, up.Wait())
			}
			if memory, spilled := w.homes[i].Bytes(); memory != 0 || spilled != 0 || len(state.Segments) != 0 {
				w.Errorf("it keeps %d bytes in memory, %d in Badger and %d segments", memory, spilled, len(state.Segments))
			}
		}
	})
}

func TestARecordFarAheadKeepsNoOthersAlive(t *testing.T) {
	explore(t, func(w *world[*Archive[int, string]]) {
		w.open = func(h *Home) (*Archive[int, string], error) {
			return NewArchive[int, string](h.Space(modelStep, "archive"), w.keys, Terms{Keep: 10, Range: 10}), nil
		}
		w.start(nil)
		a, hash := w.of(1)
		const records, size = 20_000, 100
		for i := range int64(records) {
			if a.Add(&note{Key: 1, Val: strings.Repeat("x", size), At: i}, hash); i == records/2 {
				a.Add(&note{Key: 1, Val: "ahead", At: 1 << 50}, hash)
			}
		}
		must(w, cmp.Or(a.Spill(), a.Checkpoint()))
		w.spilled = a.space.home.shelf.bytes > records*size
		a.Advance(2 * records)
		must(w, a.Checkpoint())
		_, uploads := a.space.home.Cut()
		for _, up := range uploads {
			must(w, up.Wait())
		}
		checkKey(w, 1, 1<<50, 1<<50, []note{{Key: 1, Val: "ahead", At: 1 << 50, Stamp: 1 << 50}})
		if stored, logged := a.space.home.shelf.bytes, a.log.expire(0); stored > size || logged != 1 {
			w.Errorf("it has %d bytes in Badger, and %d records in its logs", stored, logged)
		}
	})
}

func TestOneKeyAtRoundTimesSpreadsOverTheBuckets(t *testing.T) {
	keys, err := KeysOf[int]()
	must(t, err)
	const records = 20_000
	for _, step := range []time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour} {
		a := NewArchive[int, string](NewHome(Config{Budget: NewBudget(1 << 30), Parallelism: 1}).Space(modelStep, "archive"), keys, Terms{Keep: 1, Range: 1})
		for i := range int64(records) {
			a.Add(&note{At: i * int64(step)}, keys.Hash(0))
		}
		if used := len(slices.DeleteFunc(a.rack.heads, func(h head) bool { return h.newest == 0 })); used < records/4 {
			t.Errorf("records %v apart use %d buckets", step, used)
		}
	}
}

// FuzzArchiveLog holds that a log which restores gives the records that the CLI would show.
func FuzzArchiveLog(f *testing.F) {
	keys, err := KeysOf[int]()
	must(f, err)
	f.Add([]byte("\x05\x00\x01\xa1a\xd1\xff\x00\x03\xcd\x01\x00\xa0"))
	f.Add([]byte("\x05\x00\x01\xdb\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, block []byte) {
		a := NewArchive[int, string](NewHome(Config{Budget: NewBudget(1 << 30), Parallelism: 1}).Space(modelStep, "archive"), keys, Terms{})
		var got, want []int64
		for rest := block; len(rest) > 0; {
			var err error
			if rest, err = a.restoreRecord(rest, a.values.Codec, func(r *note) error { got = append(got, r.At); return nil }); err != nil {
				return
			}
		}
		must(t, StoredRecords(block, func(at int64, _, _ []byte) { want = append(want, at) }))
		if !slices.Equal(got, want) {
			t.Fatalf("restored %v, want %v", got, want)
		}
	})
}
