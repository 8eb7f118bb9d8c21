package inspect

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/state"
)

// The tables of a step that has a struct and timers for each key.
const (
	stateTable  = "state"
	eventTimers = "timers"
	clockTimers = "clock timers"
)

// A slot names a table's value: that of an encoded key, or its field's chunk n.
type slot struct {
	key string
	n   int
}

// tables are some key groups of a step's tables of entries, by name.
type tables map[string]map[slot][]byte

// keyed loads some key groups of a step that has a struct for each key, and visits their keys.
func (r *reader) keyed(ctx context.Context, groups map[int64]bool, only filter, f visitor) error {
	loaded, keys := tables{}, map[string]bool{}
	for i := range r.step.Tables {
		t := &r.step.Tables[i]
		if t.Layout != graph.Entries {
			continue
		}
		values := map[slot][]byte{}
		if err := r.replay(ctx, t.Name, groups, func(_ int64, block []byte) error { return apply(values, t, block, only) }); err != nil {
			return err
		}
		loaded[t.Name] = values
		for s := range values {
			keys[s.key] = true
		}
	}
	whole := planState(r.step)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if err := f(func() (Entry, error) { return r.render(whole, loaded, key) }); err != nil {
			return err
		}
	}
	return nil
}

// apply replays a block of entries, in which a later one replaces an earlier.
func apply(values map[slot][]byte, t *graph.Table, block []byte, only filter) error {
	for len(block) > 0 {
		var key, value []byte
		var n int
		live, rest, err := msgp.ReadBoolBytes(block)
		if err == nil {
			key, block, err = cut(rest)
		}
		if err == nil && live {
			value, block, err = cut(block)
		}
		if err == nil && t.Field {
			key, n, err = state.ChunkOwner(key)
		}
		switch {
		case err != nil:
			return err
		case only != nil && !only(key):
		case live:
			values[slot{string(key), n}] = bytes.Clone(value)
		default:
			delete(values, slot{string(key), n})
		}
	}
	return nil
}

func (r *reader) render(whole *part, loaded tables, key string) (e Entry, err error) {
	if e.Key, err = toJSON(r.step.Tables[0].Key, []byte(key)); err != nil {
		return e, err
	}
	if value, ok := loaded[stateTable][slot{key: key}]; ok {
		if e.State, err = whole.appendJSON(nil, value, loaded, key); err == nil {
			e.State, err = withTimes(r.step, e.State)
		}
	}
	for name, into := range map[string]*[]Time{eventTimers: &e.Timers, clockTimers: &e.ClockTimers} {
		value, ok := loaded[name][slot{key: key}]
		if !ok || err != nil {
			continue
		}
		var times []int64
		var expiry *int64
		if times, expiry, err = state.StoredTimers(value); expiry != nil {
			e.Expires = (*Time)(expiry)
		}
		for _, at := range times {
			*into = append(*into, Time(at))
		}
	}
	return e, err
}
