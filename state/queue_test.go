package state

import (
	"cmp"
	"maps"
	"slices"
	"testing"
)

func TestAQueueGivesEachKeysValuesByTimeAndThenByArrival(t *testing.T) {
	const keys = 50
	explore(t, func(w *world[*Queue[int]]) {
		var now int64
		w.tables = append(w.tables, DescribeQueue[int]("queue"))
		w.open = func(h *Home) (*Queue[int], error) {
			space := h.Space(modelStep, "queue")
			q := NewQueue[int](space)
			return q, q.Restore(w.Context(), func(v *Timed[int]) bool { return v.At > now && space.Owns(w.keys.Hash(v.Val%keys)) })
		}
		var model []Timed[int]
		serial := 0
		push := func() {
			for range 300 + w.IntN(1000) {
				serial++
				q, _ := w.of(serial % keys)
				model = append(model, Timed[int]{now + 1 + w.Int64N(40), serial})
				q.Push(model[len(model)-1].At, serial)
			}
		}
		pop := func() {
			now += w.Int64N(12)
			var got, want []Timed[int]
			for _, q := range w.tasks {
				for must(w, q.Settle()); q.Next() <= now; {
					some, err := q.Pop(make([]Timed[int], 0, 1+w.IntN(200)), now)
					must(w, err)
					got = append(got, some...)
				}
			}
			slices.SortStableFunc(model, func(a, b Timed[int]) int { return cmp.Compare(a.At, b.At) })
			for len(model) > 0 && model[0].At <= now {
				want, model = append(want, model[0]), model[1:]
			}
			byKey := func(a, b Timed[int]) int { return cmp.Compare(a.Val%keys, b.Val%keys) }
			slices.SortStableFunc(got, byKey)
			if slices.SortStableFunc(want, byKey); !slices.Equal(got, want) {
				w.Fatalf("at %d got %v, want %v", now, got, want)
			}
		}
		// A checkpoint finds the queue over its budget, as when another holder has just grown.
		w.live(func() { push(); pop(); push(); pop(); push() })
	})
}

func TestAQueueGivesLargeValuesBackAFewAtATime(t *testing.T) {
	disk := NewDisk(t.TempDir())
	defer func() { must(t, disk.Close()) }()
	const budget, size = 4 << 20, 100 << 10
	q := NewQueue[[]byte](NewHome(Config{Budget: NewBudget(budget), Disk: disk, Parallelism: 1}).Space(modelStep, "queue"))
	for range 200 {
		q.Push(0, make([]byte, size))
		must(t, q.Settle())
	}
	some, err := q.Pop(make([]Timed[[]byte], 0, 200), 0)
	if must(t, err); len(some) == 0 || len(some)*size > budget {
		t.Errorf("it gave %d values", len(some))
	}
}

type alarm struct {
	key    int
	at     int64
	expiry bool
}

func TestTimersFireOnceUnlessStoppedOrReplaced(t *testing.T) {
	explore(t, func(w *world[*Timers[int]]) {
		w.tables = append(w.tables, DescribeTimers("timers", w.keys))
		w.open = func(h *Home) (*Timers[int], error) {
			s := NewTimers(h, modelStep, "timers", w.keys)
			return s, s.Restore(w.Context())
		}
		var now int64
		model := map[int]map[alarm]bool{}
		w.live(func() {
			for range w.IntN(3000) {
				key := w.IntN(1000)
				if model[key] == nil {
					model[key] = map[alarm]bool{}
				}
				changeTimers(w, alarm{key: key, at: now + w.Int64N(20) - 2}, model[key])
			}
			now += w.Int64N(10)
			for _, s := range w.tasks {
				for _, a := range fire(w, s, now) {
					if !model[a.key][a] {
						w.Fatalf("%+v fired, and was not set", a)
					}
					delete(model[a.key], a)
				}
			}
			for _, set := range model {
				for a := range set {
					if a.at <= now {
						w.Fatalf("%+v did not fire by %d", a, now)
					}
				}
			}
		})
	})
}

func changeTimers(w *world[*Timers[int]], a alarm, set map[alarm]bool) {
	switch s, hash := w.of(a.key); w.IntN(10) {
	case 0:
		s.Clear(a.key, hash)
		clear(set)
	case 1, 2:
		s.Stop(a.key, hash, a.at)
		delete(set, a)
	case 3, 4:
		s.Expire(a.key, hash, a.at)
		maps.DeleteFunc(set, func(a alarm, _ bool) bool { return a.expiry })
		set[alarm{a.key, a.at, true}] = true
	default:
		s.Set(a.key, hash, a.at)
		set[a] = true
	}
}

func fire(w *world[*Timers[int]], s *Timers[int], now int64) (fired []alarm) {
	for must(w, s.Settle()); s.Next() <= now; must(w, s.Settle()) {
		hints, err := s.Due(make([]Timed[int], 0, 500), now)
		must(w, err)
		for _, hint := range hints {
			hash := w.keys.Hash(hint.Val)
			for at, expiry, ok := s.Take(hint.Val, hash, now); ok; at, expiry, ok = s.Take(hint.Val, hash, now) {
				fired = append(fired, alarm{hint.Val, at, expiry})
			}
			s.Rearm(hint, hash)
		}
	}
	return fired
}
