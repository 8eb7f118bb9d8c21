package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/tinylib/msgp/msgp"
	"github.com/zeebo/xxh3"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/state"
)

// passBytes is about how much stored state is in memory at a time.
var passBytes int64 = 4 << 20

var errMalformed = errors.New("a block does not match its table's description")

// A reader reads what one task stored for one step. No other task has its keys.
type reader struct {
	origin    *state.Origin
	task      *checkpoint.TaskState
	step      *graph.Step
	watermark int64
	bytes     int64
	// groups has the bytes of each key group, in tables of entries.
	groups map[int64]int64
}

func (s *Snapshot) readers(ctx context.Context, step *graph.Step) iter.Seq2[*reader, error] {
	return func(yield func(*reader, error) bool) {
		origin := &state.Origin{Manifest: s.Manifest, Store: s.Store}
		for i := range s.Manifest.State {
			r := &reader{origin: origin, task: &s.Manifest.State[i], step: step, watermark: s.watermark(step.Name), groups: map[int64]int64{}}
			if holds(r.task, step.Name) && !yield(r, r.measure(ctx)) {
				return
			}
		}
	}
}

// measure finds the sizes of the step's logs in the segments' indexes.
func (r *reader) measure(ctx context.Context) error {
	sizes := map[uint64]int64{}
	for _, file := range r.task.Segments {
		index, err := segment.Open(ctx, r.origin.Store, file)
		if err != nil {
			return err
		}
		for _, b := range index.Blocks {
			sizes[b.Tag] += b.Size
		}
	}
	for _, t := range r.task.Tables {
		table := r.step.Table(t.Name)
		if t.Step != r.step.Name || table == nil {
			continue
		}
		for _, l := range t.Logs {
			if r.bytes += sizes[l.Tag]; table.Layout == graph.Entries {
				r.groups[l.ID] += sizes[l.Tag]
			}
		}
	}
	return nil
}

// replay calls f with the blocks of a table's logs: those in ids, or all if it is nil.
func (r *reader) replay(ctx context.Context, table string, ids map[int64]bool, f func(id int64, block []byte) error) error {
	selected := func(task *checkpoint.TaskState, id int64) bool { return task == r.task && (ids == nil || ids[id]) }
	return r.origin.Replay(ctx, r.step.Name, table, selected, func(id int64, block []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return f(id, block)
	})
}

// A visitor is called for each entry, with a function that renders it. That is the
// costly part, which a visitor that only counts leaves out.
type visitor func(render func() (Entry, error)) error

// rendering returns the visitor that hands each entry to f.
func rendering(f func(Entry) error) visitor {
	return func(render func() (Entry, error)) error {
		e, err := render()
		if err != nil {
			return err
		}
		return f(e)
	}
}

// A filter picks encoded keys. A nil one picks all.
type filter func(key []byte) bool

// named picks the key that a user typed.
func named(schema *codec.Schema, text string) filter {
	if schema.String() == "string" {
		want := msgp.AppendString(nil, text)
		return func(key []byte) bool { return bytes.Equal(key, want) }
	}
	var want bytes.Buffer
	_ = json.Compact(&want, []byte(text)) // What is not JSON may still match a key that is shown as a string.
	var shown []byte
	return func(key []byte) bool {
		shown, _, _ = schema.AppendJSON(shown[:0], key) // A key that cannot be shown is not the one.
		return len(shown) > 0 && (bytes.Equal(shown, want.Bytes()) || shown[0] == '"' && string(shown[1:len(shown)-1]) == text)
	}
}

// keys visits each key that has state.
func (r *reader) keys(ctx context.Context, only filter, f visitor) error {
	visit := r.windowed
	switch r.step.Tables[0].Layout {
	case graph.Entries:
		return r.inGroups(func(groups map[int64]bool) error { return r.keyed(ctx, groups, only, f) })
	case graph.Records:
		return nil
	case graph.Archive:
		visit = r.archived
	}
	if only != nil {
		return visit(ctx, only, f)
	}
	// Each log has all of the task's keys, so each pass reads them whole and keeps a share.
	// That makes passes costly, so they are larger.
	passes := uint64(r.bytes/(4*passBytes) + 1)
	for pass := range passes {
		if err := visit(ctx, func(key []byte) bool { return xxh3.Hash(key)%passes == pass }, f); err != nil {
			return err
		}
	}
	return nil
}

// inGroups calls f with as many key groups at a time as fill a pass.
func (r *reader) inGroups(f func(map[int64]bool) error) error {
	groups := slices.Sorted(maps.Keys(r.groups))
	for len(groups) > 0 {
		some := map[int64]bool{}
		for bytes := int64(0); len(groups) > 0 && bytes < passBytes; groups = groups[1:] {
			some[groups[0]], bytes = true, bytes+r.groups[groups[0]]
		}
		if err := f(some); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) count(ctx context.Context, sum *Step) error {
	if err := r.keys(ctx, nil, func(func() (Entry, error)) error { sum.Keys++; return nil }); err != nil {
		return err
	}
	return r.records(ctx, func(func() (Entry, error)) error { sum.Records++; return nil })
}
