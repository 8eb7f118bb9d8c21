package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/stream/driver"
	"github.com/tideway/tideway/worker"
)

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan BINARY|PACKAGE [-- job arguments]",
		Short:   "Show a job's steps, its shuffles, and each path's guarantee",
		Long:    "Show a job's steps, its shuffles, and the delivery guarantee from each source to each sink.\nIt runs the binary on this machine, just long enough to build its graph.",
		Example: "  tideway plan ./jobs/pageviews -- --input logs --output counts",
		Args:    takes,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		here := func() ([]string, error) { return []string{worker.Platform}, nil }
		return withBinary(cmd.Context(), args[0], here, func(binary, _ string) error {
			description, err := worker.Describe(cmd.Context(), binary, &wire.Spec{Args: args[1:], Dir: "."})
			if err != nil {
				return err
			}
			var p plan
			if err := json.Unmarshal(description.Graph, &p.Graph); err != nil {
				return err
			}
			if p.Paths = paths(&p.Graph); *asJSON {
				return showJSON(p)
			}
			p.show()
			return nil
		})
	}
	return cmd
}

type plan struct {
	graph.Graph
	Paths []path `json:"paths"`
}

// A path leads from a source to a sink, and has the guarantee of its weaker end.
type path struct {
	Source    string `json:"source"`
	Sink      string `json:"sink"`
	Guarantee string `json:"guarantee"`
}

func paths(g *graph.Graph) (all []path) {
	strength := []string{driver.AtMostOnce.String(), driver.AtLeastOnce.String(), driver.ExactlyOnce.String()}
	for _, source := range g.Steps {
		if source.Kind != graph.Source {
			continue
		}
		reached := g.Downstream(source.Name)
		for _, sink := range g.Steps {
			if sink.Kind == graph.Sink && reached[sink.Name] {
				weaker := slices.IndexFunc(strength, func(s string) bool { return s == source.Guarantee || s == sink.Guarantee })
				all = append(all, path{source.Name, sink.Name, strength[max(0, weaker)]})
			}
		}
	}
	return all
}

func (p plan) show() {
	t := table{{"STEP", "KIND", "TASK", "INPUT", "STATE"}}
	for _, s := range p.Steps {
		var inputs []string
		for _, in := range s.Inputs {
			switch in.Route {
			case graph.Chained, graph.Forward:
				inputs = append(inputs, in.From)
			default:
				inputs = append(inputs, fmt.Sprintf("%s, shuffled %s", in.From, in.Route))
			}
		}
		t.add(s.Name, string(s.Kind), number(s.Chain), strings.Join(inputs, "; "), s.Shape)
	}
	t.show()
	t = table{{}, {"SOURCE", "SINK", "GUARANTEE"}}
	for _, path := range p.Paths {
		t.add(path.Source, path.Sink, path.Guarantee)
	}
	t.show()
}
