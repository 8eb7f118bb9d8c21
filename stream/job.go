package stream

import (
	"slices"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/spool"
)

// A Job is a graph under construction.
type Job plan.Builder

func (j *Job) builder() *plan.Builder { return (*plan.Builder)(j) }

// A DeadLetter is a record that the job could not use. It has the Step that gave
// it up; its Origin, which is a split and an offset, a key or a parcel; the Reason;
// and the Record, as the bytes that could not be decoded or else as JSON.
type DeadLetter = spool.DeadLetter

// DeadLetters returns the job's dead letters as a stream without time. They then
// no longer go to the job's storage, but for those of the steps that it feeds.
func (j *Job) DeadLetters() Stream[DeadLetter] {
	b := j.builder()
	dead := b.Dead(func() *plan.Dead {
		dead := &plan.Dead{Node: b.Unnamed("dead letters")}
		dead.Node.Untimed = "dead letters have none"
		in := newInlet[DeadLetter](dead.Node, dead.Port.Open)
		b.Finally(func() {
			p := b.Program()
			below := p.Graph.Downstream(dead.Node.Name)
			for chain := range p.Chains {
				if !slices.ContainsFunc(p.Graph.Steps, func(s graph.Step) bool { return s.Chain == chain && below[s.Name] }) {
					p.Chains[chain].Dead = in.sender(b.Edge(chain, dead.Node.Chain, graph.Forward))
				}
			}
		})
		return dead
	})
	return Stream[DeadLetter]{node: dead.Node, port: &dead.Port}
}

// TolerateDeadLetters sets the share of a source's last thousand records, or of a
// shorter bounded input, that may become dead letters. Past it the job fails before
// it commits them. The default is 0.5, and 1 never fails.
func (j *Job) TolerateDeadLetters(share float64) {
	if !(share >= 0 && share <= 1) {
		j.builder().Problem("TolerateDeadLetters(%v): give a share from 0 to 1", share)
	}
	j.builder().Program().DeadShare = share
}

// A Counter counts something over a whole run, exactly once through failures.
type Counter struct{ number int }

// Counter returns the job's counter of some name. The summary and the job's status
// show it.
func (j *Job) Counter(name string) *Counter {
	if name == "" {
		j.builder().Problem("a counter's name is empty: give it one")
	}
	p := j.builder().Program()
	if !slices.Contains(p.Counters, name) {
		p.Counters = append(p.Counters, name)
	}
	return &Counter{slices.Index(p.Counters, name)}
}

// Add adds to the counter, with no lock.
func (c *Counter) Add(scope Scope, n int64) { task(scope).Counters[c.number] += n }

// A Scope is a call to one of the job's functions: an [*Out] or a [*Context].
type Scope = operator.Scope

func task(s Scope) *runtime.Task { return operator.TaskOf(s) }
