package state

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestATableIsAMap(t *testing.T) {
	type table = *Table[int, string]
	explore(t, func(w *world[table]) {
		w.tables = append(w.tables, describeTable("table", w.keys, own[string]()))
		w.open = func(h *Home) (table, error) {
			s := newTable(h.Space(modelStep, "table"), w.keys, own[string]())
			return s, s.Restore(w.Context(), nil)
		}
		const keys = 3000
		model := map[int]string{}
		w.live(func() {
			deletes := w.IntN(10)
			for i := range w.IntN(3000) {
				key := w.IntN(keys)
				s, hash := w.of(key)
				if want, has := model[key]; w.IntN(10) < deletes {
					s.Delete(key, hash)
					delete(model, key)
				} else if v, existed := s.Edit(key, hash); existed != has || *v != want {
					w.Fatalf("key %d has %q (%v), want %q (%v)", key, *v, existed, want, has)
				} else {
					*v = strings.Repeat(string(rune('a'+i%26)), w.IntN(100))
					model[key] = *v
				}
				if i%200 == 0 {
					must(w, s.Settle())
				}
			}
			missing := len(model)
			for _, s := range w.tasks {
				missing -= s.Len()
			}
			for key := w.IntN(4); key < keys; key += 4 {
				s, hash := w.of(key)
				if want, has := model[key]; missing != 0 || (s.Peek(key, hash) != nil) != has || has && *s.Peek(key, hash) != want {
					w.Fatalf("%d keys are missing, or key %d has not got %q", missing, key, want)
				}
			}
		})
	})
}

type fields struct {
	List List[int]
	Dict Dict[int, int]
}

type plainFields struct {
	list []int
	dict map[int]int
}

func TestListsAndDictsAreSlicesAndMaps(t *testing.T) {
	type keyed = *Keyed[int, fields]
	explore(t, func(w *world[keyed]) {
		kind, err := KeyedTypeOf[fields](w.keys)
		must(w, err)
		w.tables, w.open = kind.Tables, func(h *Home) (keyed, error) {
			s := NewKeyed(h, modelStep, kind)
			return s, s.Restore(w.Context())
		}
		var model [6]plainFields
		call := func(key int, f func(*fields, *plainFields)) {
			s, hash := w.of(key)
			v, _ := s.Table.Edit(key, hash)
			s.Enter(key, hash, v)
			f(v, &model[key])
			s.Leave(v)
			must(w, s.Settle())
		}
		w.live(func() {
			for range 8 {
				call(w.IntN(len(model)), func(v *fields, want *plainFields) { changeFields(w, v, want) })
			}
			call(w.IntN(len(model)), func(v *fields, want *plainFields) {
				if !slices.Equal(slices.Collect(v.List.All()), want.list) || !maps.Equal(maps.Collect(v.Dict.All()), want.dict) {
					w.Fatal("the fields differ from the model")
				}
			})
		})
		for key := range model {
			call(key, func(v *fields, _ *plainFields) { *v = fields{} })
		}
		for _, s := range w.tasks {
			if n := s.chunks[0].(*chunks[int]).table.Len() + s.chunks[1].(*dictChunks[int, int]).table.Len(); n != 0 {
				w.Errorf("%d chunks outlive their fields", n)
			}
		}
	})
}

func changeFields(w *world[*Keyed[int, fields]], v *fields, want *plainFields) {
	if w.IntN(20) == 0 || want.dict == nil {
		*v, *want = fields{}, plainFields{dict: map[int]int{}}
	}
	deletes := w.IntN(3)
	for range w.IntN(400) >> w.IntN(5) {
		key, value := w.IntN(500), w.Int()
		if got, ok := v.Dict.Get(key); got != want.dict[key] || ok != (got != 0) {
			w.Fatalf("entry %d is %d (%v), want %d", key, got, ok, want.dict[key])
		} else if w.IntN(3) < deletes {
			v.Dict.Delete(key)
			delete(want.dict, key)
		} else {
			v.Dict.Set(key, value)
			want.dict[key] = value
		}
		v.List.Append(value)
		want.list = append(want.list, value)
	}
	if w.IntN(20) == 0 {
		for key := range v.Dict.All() {
			v.Dict.Delete(key)
		}
		clear(want.dict)
	}
	if v.List.Len() != len(want.list) || v.Dict.Len() != len(want.dict) {
		w.Fatalf("the lengths are %d and %d, want %d and %d", v.List.Len(), v.Dict.Len(), len(want.list), len(want.dict))
	}
}
