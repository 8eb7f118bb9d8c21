package inspect

import (
	"context"
	"maps"
	"slices"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/state"
)

// archived visits those of some keys that a join still has records for.
func (r *reader) archived(ctx context.Context, only filter, f visitor) error {
	type kept struct {
		table *graph.Table
		at    int64
		value []byte
	}
	keys := map[string][]kept{}
	for i := range r.step.Tables {
		t := &r.step.Tables[i]
		from := state.Terms{Keep: t.Keep}.KeptFrom(r.watermark)
		if err := r.replay(ctx, t.Name, nil, func(_ int64, block []byte) error {
			return state.StoredRecords(block, func(at int64, key, value []byte) {
				if at >= from && only(key) {
					keys[string(key)] = append(keys[string(key)], kept{t, at, slices.Clone(value)})
				}
			})
		}); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if err := f(func() (e Entry, err error) {
			sides := map[string][]timed{}
			for _, k := range keys[key] {
				text, err := toJSON(k.table.Columns[0].Schema, k.value)
				if err != nil {
					return e, err
				}
				sides[k.table.Name] = append(sides[k.table.Name], timed{k.at, text})
			}
			if e.Key, err = toJSON(r.step.Tables[0].Key, []byte(key)); err == nil {
				e.State, err = marshal(map[string][]Record{"left": inOrder(sides["left"]), "right": inOrder(sides["right"])})
			}
			return e, err
		}); err != nil {
			return err
		}
	}
	return nil
}
