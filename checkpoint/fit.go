package checkpoint

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tideway/tideway/internal/graph"
)

// A Fit says what becomes of stored state under a new graph. Each list has step
// names in graph order.
type Fit struct {
	Kept  []string `json:"kept"`
	Added []string `json:"added"`
	// Orphaned state has no step to go to. Dropped state was given up by name.
	Orphaned []string `json:"orphaned"`
	Dropped  []string `json:"dropped"`
}

// Fit matches m's state to a graph by step name. Its error lists everything that
// would be lost or misread, unless drop names the step.
func (m *Manifest) Fit(g *graph.Graph, drop []string) (Fit, error) {
	var fit Fit
	var problems []error
	for _, name := range drop {
		if m.Graph.Step(name) == nil {
			problems = append(problems, fmt.Errorf("--drop %s: the stored job has no such step", name))
		}
	}
	for _, old := range m.Graph.Steps {
		now := g.Step(old.Name)
		switch {
		case slices.Contains(drop, old.Name):
			fit.Dropped = append(fit.Dropped, old.Name)
		case !holdsState(&old) && !m.owes(old.Name):
		case now == nil:
			fit.Orphaned = append(fit.Orphaned, old.Name)
			problems = append(problems, fmt.Errorf("%s %q has stored state and the job has no step of that name: "+
				"keep the name, or pass --drop %[2]s to lose the state", old.Kind, old.Name))
		case old.Kind == graph.Sink && now.Kind == graph.Sink && now.Shape != old.Shape:
			problems = append(problems, fmt.Errorf("sink %q has undelivered output that was saved with %s, and now has %s: stop the old job while "+
				"the sink can deliver, and go on from there; or pass --drop %[1]s to lose that output", old.Name, old.Shape, now.Shape))
		default:
			if err := reads(now, &old); err != nil {
				problems = append(problems, fmt.Errorf("step %q: %w; undo that, or pass --drop %[1]s to start it empty", old.Name, err))
			} else {
				fit.Kept = append(fit.Kept, old.Name)
			}
		}
	}
	for _, now := range g.Steps {
		if old := m.Graph.Step(now.Name); holdsState(&now) && (old == nil || !holdsState(old) || slices.Contains(drop, now.Name)) {
			fit.Added = append(fit.Added, now.Name)
		}
	}
	return fit, errors.Join(problems...)
}

func holdsState(s *graph.Step) bool { return s.Kind == graph.Source || len(s.Tables) > 0 }

// owes reports whether a sink has undelivered output.
func (m *Manifest) owes(step string) bool {
	return slices.ContainsFunc(m.Parcels, func(p Parcel) bool { return p.Step == step })
}

func reads(now, old *graph.Step) error {
	if now.Kind != old.Kind {
		return fmt.Errorf("its kind was %s and is now %s", old.Kind, now.Kind)
	}
	if now.Shape != old.Shape {
		return fmt.Errorf("it was saved with %s and now has %s", old.Shape, now.Shape)
	}
	for _, was := range old.Tables {
		is := now.Table(was.Name)
		if is == nil && was.Field {
			continue
		} else if is == nil {
			return fmt.Errorf("it was saved with %s records and has no place for them now", was.Name)
		} else if !slices.ContainsFunc(was.Columns, func(c graph.Column) bool { return is.Column(c.Name) != nil }) {
			return fmt.Errorf("it has none of the aggregates that it was saved with, such as its %s", was.Columns[0].Kind)
		}
		if (is.Key == nil) != (was.Key == nil) || is.Key != nil && !is.Key.Equal(was.Key) {
			return fmt.Errorf("its key was %v and is now %v", was.Key, is.Key)
		}
		for _, c := range was.Columns {
			if now := is.Column(c.Name); now == nil {
				continue
			} else if c.Kind != now.Kind {
				return fmt.Errorf("its %s was saved as %q and is now %q", c.Name, c.Kind, now.Kind)
			} else if err := now.Schema.Reads(c.Schema); err != nil {
				return fmt.Errorf("its %s: %w", c.Name, err)
			}
		}
	}
	return nil
}

// Without returns m less the state of some steps.
func (m Manifest) Without(steps []string) *Manifest {
	gone := func(step string) bool { return slices.Contains(steps, step) }
	m.Sources, m.Watermarks = without(m.Sources, gone), without(m.Watermarks, gone)
	m.Parcels = slices.DeleteFunc(slices.Clone(m.Parcels), func(p Parcel) bool { return gone(p.Step) })
	m.State = slices.Clone(m.State)
	for i, task := range m.State {
		m.State[i].Tables = slices.DeleteFunc(slices.Clone(task.Tables), func(t Table) bool { return gone(t.Step) })
	}
	return &m
}

func without[V any](byStep map[string]V, gone func(string) bool) map[string]V {
	kept := map[string]V{}
	for step, v := range byStep {
		if !gone(step) {
			kept[step] = v
		}
	}
	return kept
}
