// Package inspect reads the state in a checkpoint or a savepoint without the job's
// types, from the schemas in its manifest. It knows how each operator lays its
// state out, so it stands above the runtime, and nothing in the engine imports it.
//
// It holds some megabytes of a step's state at a time, and never less than one key's.
package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/runtime/window"
)

// A Snapshot is a manifest, and the store that holds its files.
type Snapshot struct {
	Manifest *checkpoint.Manifest
	Store    blob.Store

	// copies is nil unless the files may be retired.
	copies *copies
}

// A Step sums up what one step has stored.
type Step struct {
	Name  string     `json:"name"`
	Kind  graph.Kind `json:"kind"`
	Shape string     `json:"shape,omitempty"`
	// Keys counts those with state, a timer or an open window.
	Keys int64 `json:"keys"`
	// Records counts those that wait in the step or, for a sink, are undelivered.
	Records int64 `json:"records"`
	Splits  int   `json:"splits"`
	// Bytes is what a restore reads, which includes values that were since replaced.
	Bytes     int64 `json:"bytes"`
	Watermark Time  `json:"watermark"`
}

// An Entry is one piece of a step's state: a key's, a waiting record, a broadcast
// value, a source's split or a sink's parcel.
type Entry struct {
	Key         json.RawMessage `json:"key,omitempty"`
	State       json.RawMessage `json:"state,omitempty"`
	Timers      []Time          `json:"timers,omitempty"`
	ClockTimers []Time          `json:"clockTimers,omitempty"`
	Expires     *Time           `json:"expires,omitempty"`
	Windows     []Window        `json:"windows,omitempty"`
	Waiting     *Record         `json:"waiting,omitempty"`
	Split       *Split          `json:"split,omitempty"`
	Undelivered *Parcel         `json:"undelivered,omitempty"`
}

// A Split is how far a part of a source was read.
type Split struct {
	ID        string `json:"id"`
	Position  string `json:"position"`
	Watermark Time   `json:"watermark"`
	Done      bool   `json:"done"`
}

// A Parcel is output that was not yet known to be delivered.
type Parcel struct {
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
}

// A Time is Unix nanoseconds. In JSON it is RFC 3339, "end of input", or null for none.
type Time int64

func (t Time) String() string {
	if t < Time(window.MinTime-window.MaxSize) {
		return ""
	} else if t > Time(window.MaxTime+window.MaxSize) {
		return "end of input"
	}
	return time.Unix(0, int64(t)).UTC().Format(time.RFC3339Nano)
}

// MarshalJSON writes what String returns.
func (t Time) MarshalJSON() ([]byte, error) {
	if text := t.String(); text != "" {
		return strconv.AppendQuote(nil, text), nil
	}
	return []byte("null"), nil
}

// Steps sums up each step that can have state, and each sink with undelivered
// output, in the graph's order.
func (s *Snapshot) Steps(ctx context.Context) ([]Step, error) {
	steps := []Step{}
	for _, step := range s.Manifest.Graph.Steps {
		sum := Step{Name: step.Name, Kind: step.Kind, Shape: step.Shape, Watermark: Time(s.watermark(step.Name))}
		sum.Splits = len(s.Manifest.Sources[step.Name].Splits)
		for _, p := range s.parcels(step.Name) {
			sum.Records, sum.Bytes = sum.Records+p.Records, sum.Bytes+p.Bytes
		}
		for r, err := range s.readers(ctx, &step) {
			if err == nil {
				sum.Bytes += r.bytes
				err = r.count(ctx, &sum)
			}
			if err != nil {
				return nil, fmt.Errorf("state of %q: %w", step.Name, err)
			}
		}
		if step.Kind == graph.Source || len(step.Tables) > 0 || sum.Records > 0 {
			steps = append(steps, sum)
		}
	}
	return steps, nil
}

// Each calls f with all of a step's state. Keys come in no particular order. If the
// checkpoint may be retired, the step's files are first copied to a temporary
// folder, so that f is not called until it is sure to get everything.
func (s *Snapshot) Each(ctx context.Context, name string, f func(Entry) error) error {
	step, err := s.step(name)
	if err != nil {
		return err
	}
	var entries []Entry
	for _, sp := range s.Manifest.Sources[name].Splits {
		entries = append(entries, Entry{Split: &Split{secret.Hide(sp.ID), secret.Hide(sp.Position), Time(sp.Watermark), sp.Done}})
	}
	for _, p := range s.parcels(name) {
		entries = append(entries, Entry{Undelivered: &p})
	}
	for _, e := range entries {
		if err := f(e); err != nil {
			return err
		}
	}
	if len(step.Tables) == 0 {
		return nil
	} else if err := s.pin(ctx, name); err != nil {
		return err
	}
	for r, err := range s.readers(ctx, step) {
		if err == nil {
			err = r.keys(ctx, nil, rendering(f))
		}
		if err == nil {
			err = r.records(ctx, rendering(f))
		}
		if err != nil {
			return fmt.Errorf("state of %q: %w", name, err)
		}
	}
	return nil
}

// Key returns one key's state. A string key is given as it is, and any other as
// Each shows it. Waiting records are left out: only the job knows their keys.
func (s *Snapshot) Key(ctx context.Context, name, key string) (found Entry, err error) {
	step, err := s.step(name)
	if err != nil {
		return found, err
	} else if len(step.Tables) == 0 || step.Tables[0].Key == nil {
		return found, fmt.Errorf("%s %q has no keys: leave the key out", step.Kind, name)
	}
	schema := step.Tables[0].Key
	for r, err := range s.readers(ctx, step) {
		if err == nil {
			err = r.keys(ctx, named(schema, key), rendering(func(e Entry) error { found = e; return nil }))
		}
		if err != nil {
			return found, fmt.Errorf("state of %q: %w", name, err)
		} else if found.Key != nil {
			return found, nil
		}
	}
	return found, fmt.Errorf("step %q has no state for the key %q: its keys are of type %v; leave the key out to see them all", name, key, schema)
}

func (s *Snapshot) step(name string) (*graph.Step, error) {
	if step := s.Manifest.Graph.Step(name); step != nil {
		return step, nil
	}
	var names []string
	for _, step := range s.Manifest.Graph.Steps {
		if step.Kind == graph.Source || len(step.Tables) > 0 {
			names = append(names, strconv.Quote(step.Name))
		}
	}
	return nil, fmt.Errorf("%s has no step %q: those with state are %s", s.Manifest.Graph.Job, name, strings.Join(names, ", "))
}

func (s *Snapshot) watermark(step string) int64 {
	if source, ok := s.Manifest.Sources[step]; ok {
		return source.Watermark
	} else if w, ok := s.Manifest.Watermarks[step]; ok {
		return w
	}
	return watermark.Start
}

func (s *Snapshot) parcels(step string) (parcels []Parcel) {
	for _, p := range s.Manifest.Parcels {
		if p.Step == step {
			parcels = append(parcels, Parcel{p.Records, size(p.Segments)})
		}
	}
	return parcels
}

func size(files []segment.File) (bytes int64) {
	for _, f := range files {
		bytes += f.Size
	}
	return bytes
}

func holds(task *checkpoint.TaskState, step string) bool {
	return slices.ContainsFunc(task.Tables, func(t checkpoint.Table) bool { return t.Step == step && len(t.Logs) > 0 })
}
