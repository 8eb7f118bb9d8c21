// Package plan gathers a job's steps into chains, and its mistakes into one
// error. Package stream adds the types.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	goruntime "runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/spool"
)

// A Builder is a job under construction.
type Builder struct {
	program  runtime.Program
	nodes    []*Node
	byName   map[string]*Node
	problems []error
	finish   []func()
	encoded  bool
	dead     *Dead
}

// Dead is the job's own stream of dead letters.
type Dead struct {
	Node *Node
	Port runtime.Port[spool.DeadLetter]
}

// A Node is a step, and what is known of its output.
type Node struct {
	graph.Step
	Traits
	// Read is set once something takes its output.
	Read    bool
	builder *Builder
}

// Traits are the facts about a stream that decide what may read it.
type Traits struct {
	// Untimed says why the records have no time, if so.
	Untimed string
	// Stalled names a source whose watermark never moves, and that never ends.
	Stalled string
	// Early is set if it has early results.
	Early bool
}

// New returns an empty job. With encoded, every edge encodes its records.
func New(job string, encoded bool) *Builder {
	b := &Builder{byName: map[string]*Node{}, encoded: encoded, program: runtime.Program{
		Graph: graph.Graph{Job: job}, Sources: map[string]runtime.Source{}, Sinks: map[string]spool.Sink{}, DeadShare: 0.5,
	}}
	if problem := badName(job); problem != "" {
		b.Problem("the job's name %q %s", job, problem)
	}
	return b
}

// Program returns what has been built so far.
func (b *Builder) Program() *runtime.Program { return &b.program }

// Encoded reports whether every edge is to encode its records.
func (b *Builder) Encoded() bool { return b.encoded }

// Dead returns the job's stream of dead letters, which create makes at first.
func (b *Builder) Dead(create func() *Dead) *Dead {
	if b.dead == nil {
		b.dead = create()
	}
	return b.dead
}

// Site returns the line of the user's code that is adding to the job.
func Site() string {
	const module = "github.com/tideway/tideway/"
	callers := make([]uintptr, 24)
	for frames := goruntime.CallersFrames(callers[:goruntime.Callers(2, callers)]); ; {
		f, more := frames.Next()
		ours := slices.ContainsFunc([]string{"stream.", "stream/streamtest.", "runtime/plan."}, func(pkg string) bool { return strings.HasPrefix(f.Function, module+pkg) })
		if !ours || !more {
			return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
		}
	}
}

// Problem notes a mistake at the line that is adding to the job.
func (b *Builder) Problem(format string, args ...any) {
	b.problems = append(b.problems, fmt.Errorf("%s: %s", Site(), fmt.Sprintf(format, args...)))
}

// Problem notes a mistake in a step.
func (n *Node) Problem(format string, args ...any) {
	n.builder.problems = append(n.builder.problems, fmt.Errorf("%s: %s %q: %s", n.Site, n.Kind, n.Name, fmt.Sprintf(format, args...)))
}

// Check notes an error, if there is one, with what it is about, and reports
// whether all is well.
func (n *Node) Check(what string, err error) bool {
	if err != nil {
		n.Problem("%s: %v", what, err)
	}
	return err == nil
}

// Builder returns the job that n is in.
func (n *Node) Builder() *Builder { return n.builder }

func badName(name string) string {
	const longest = 128
	switch {
	case strings.TrimSpace(name) == "":
		return "is empty: give it one"
	case len(name) > longest || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Sprintf("must be at most %d bytes of printable text", longest)
	}
	return ""
}

// Named adds a step that its user has named, in no chain yet.
func (b *Builder) Named(kind graph.Kind, name string) *Node {
	if problem := badName(name); problem != "" {
		b.Problem("the name %q of this %s %s", name, kind, problem)
	} else if name == spool.DeadStep {
		b.Problem("the name %q is the engine's: choose another", name)
	} else if other := b.byName[name]; other != nil {
		b.Problem("the name %q is taken by the %s at %s: state is matched by name, so give each its own", name, other.Kind, other.Site)
	}
	return b.add(kind, name)
}

// Unnamed adds a step without state, in no chain yet.
func (b *Builder) Unnamed(kind graph.Kind) *Node {
	base := fmt.Sprintf("%s at %s", kind, Site())
	name := base
	for n := 2; b.byName[name] != nil; n++ {
		name = fmt.Sprintf("%s (%d)", base, n)
	}
	return b.add(kind, name)
}

func (b *Builder) add(kind graph.Kind, name string) *Node {
	n := &Node{Name: name, Kind: kind, Site: Site(), builder: b}
	b.nodes, b.byName[name] = append(b.nodes, n), n
	return n
}

// Begin makes n the first step of a new chain.
func (n *Node) Begin(open func(*runtime.Task)) {
	p := &n.builder.program
	n.Chain, p.Chains = len(p.Chains), append(p.Chains, &runtime.Chain{Open: open})
}

// Follow puts n in the chain of the step that feeds it.
func (n *Node) Follow(from *Node) {
	n.Chain = from.Chain
	n.take(from, graph.Chained)
}

// Connect adds an edge into n, which has begun a chain.
func (n *Node) Connect(from *Node, route graph.Route) *runtime.Edge {
	n.take(from, route)
	return n.builder.Edge(from.Chain, n.Chain, route)
}

// Edge adds an edge between chains.
func (b *Builder) Edge(from, to int, route graph.Route) *runtime.Edge {
	edge, chain := &runtime.Edge{From: from, To: to, Route: route}, b.program.Chains[to]
	chain.Edges = append(chain.Edges, edge)
	return edge
}

func (n *Node) take(from *Node, route graph.Route) {
	if from.Read = true; from.builder != n.builder {
		n.Problem("its input %q is part of another job", from.Name)
	}
	if n.Inputs = append(n.Inputs, graph.Input{From: from.Name, Route: route}); route != graph.Broadcast {
		n.Traits = Traits{cmp.Or(n.Untimed, from.Untimed), cmp.Or(n.Stalled, from.Stalled), n.Early || from.Early}
	}
}

// Finally runs f when the job is complete, and its graph is in its program.
func (b *Builder) Finally(f func()) { b.finish = append(b.finish, f) }

// Finish returns the program, or all that is wrong with it.
func (b *Builder) Finish() (*runtime.Program, error) {
	for _, n := range b.nodes {
		b.program.Graph.Steps = append(b.program.Graph.Steps, n.Step)
		if !n.Read && n.Kind != graph.Sink && len(n.Tables) == 0 && len(b.program.Sinks) > 0 {
			n.Problem("nothing reads its output: Write it, or remove the step")
		}
	}
	for _, f := range b.finish {
		f()
	}
	if len(b.program.Sources) == 0 {
		b.Problem("the job has no source: begin it with stream.Read")
	} else if len(b.program.Sinks) == 0 {
		b.nodes[len(b.nodes)-1].Problem("the job has no sink: end it with stream.Write")
	}
	if len(b.problems) > 0 {
		return nil, errors.Join(b.problems...)
	}
	return &b.program, nil
}
