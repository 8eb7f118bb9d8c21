// Package graph describes a job without its code: what coordinators, manifests
// and the CLI know of it.
package graph

import (
	"slices"

	"github.com/tideway/tideway/internal/codec"
)

// A Graph lists a job's steps, each after those that feed it.
type Graph struct {
	Job   string `json:"job"`
	Steps []Step `json:"steps"`
}

// A Step is one operator of a job.
type Step struct {
	// Name is the user's, or for a stateless step one made of its kind and place.
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Site is the file and line that added the step.
	Site   string  `json:"site,omitempty"`
	Inputs []Input `json:"inputs,omitempty"`
	// Chain numbers the group of steps that share a task.
	Chain int `json:"chain"`
	// Shape is whatever gives the step's state its meaning, such as its windows
	// and its aggregate. State restores only into the same shape.
	Shape string `json:"shape,omitempty"`
	// Tables describes the step's state.
	Tables []Table `json:"tables,omitempty"`
	// Bounded is set for a source that ends.
	Bounded bool `json:"bounded,omitempty"`
	// Local is set for a source or sink that works only in a direct run.
	Local bool `json:"local,omitempty"`
	// Guarantee is a source's or a sink's, as driver.Guarantee spells it.
	Guarantee string `json:"guarantee,omitempty"`
}

// Kind names an operator: "map", "aggregate", "join" and so on.
type Kind string

// The kinds that the engine treats specially.
const (
	Source Kind = "source"
	Sink   Kind = "sink"
)

// An Input is an edge into a step.
type Input struct {
	From  string `json:"from"`
	Route Route  `json:"route"`
}

// Route is how an edge picks the task that gets a record.
type Route string

// Chained is a plain call within a task. The other routes cross tasks.
const (
	Chained    Route = "chained"
	Forward    Route = "forward"
	ByKey      Route = "by key"
	RoundRobin Route = "round robin"
	Broadcast  Route = "broadcast"
)

// A Table is one named part of a step's state.
type Table struct {
	Name   string `json:"name"`
	Layout Layout `json:"layout"`
	// Field is set for the chunks of a List or Dict, which a state struct may lose.
	Field bool `json:"field,omitempty"`
	// Key is nil for state without keys.
	Key *codec.Schema `json:"key,omitempty"`
	// Keep is how many nanoseconds behind the step's watermark an archive's records expire, if they do.
	Keep int64 `json:"keep,omitempty"`
	// Columns are the values stored per key or per record.
	Columns []Column `json:"columns"`
}

// A Column is a stored value, matched by name on restore.
type Column struct {
	Name string `json:"name"`
	// Kind names the aggregate, in a table of panes.
	Kind   string        `json:"kind,omitempty"`
	Schema *codec.Schema `json:"schema"`
}

// Layout is how a table's blocks are written. Package state draws each.
type Layout string

// The layouts.
const (
	Entries Layout = "entries" // a value per key, the last one written
	Archive Layout = "archive" // any number of timed records per key
	Panes   Layout = "panes"   // partial aggregates per key and pane, to be merged
	Records Layout = "records" // timed records
)

// Step returns the step with a name, or nil.
func (g *Graph) Step(name string) *Step {
	for i := range g.Steps {
		if g.Steps[i].Name == name {
			return &g.Steps[i]
		}
	}
	return nil
}

// Downstream returns the names of a step and of all that it feeds.
func (g *Graph) Downstream(name string) map[string]bool {
	reached := map[string]bool{name: true}
	for _, s := range g.Steps {
		for _, in := range s.Inputs {
			if reached[in.From] {
				reached[s.Name] = true
			}
		}
	}
	return reached
}

// Table returns the step's table with a name, or nil.
func (s *Step) Table(name string) *Table {
	for i := range s.Tables {
		if s.Tables[i].Name == name {
			return &s.Tables[i]
		}
	}
	return nil
}

// Column returns the table's column with a name, or nil.
func (t *Table) Column(name string) *Column {
	for i := range t.Columns {
		if t.Columns[i].Name == name {
			return &t.Columns[i]
		}
	}
	return nil
}

// Upstream returns the names of a step and of all that feed it, by edges that
// follow accepts.
func (g *Graph) Upstream(name string, follow func(Input) bool) map[string]bool {
	reached := map[string]bool{name: true}
	for _, s := range slices.Backward(g.Steps) {
		for _, in := range s.Inputs {
			if reached[s.Name] && follow(in) {
				reached[in.From] = true
			}
		}
	}
	return reached
}
