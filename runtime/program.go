// Package runtime runs tasks. A task is one goroutine that owns a chain of
// operators: it feeds them batches from a source or an inbox, aligns barriers,
// and tells the lead when an epoch's state is durable.
package runtime

import (
	"context"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/stream/driver"
)

// A Program is a job's graph with its code. Every process builds the same one.
type Program struct {
	Graph   graph.Graph
	Chains  []*Chain
	Sources map[string]Source
	Sinks   map[string]spool.Sink
	// Counters names the job's counters, by number.
	Counters []string
	// DeadShare is the share of dead letters above which the job fails.
	DeadShare float64
}

// A Source is the part of a driver.Source that does not depend on its record
// type, and how it keeps time.
type Source struct {
	Driver interface {
		Bounded() bool
		Splits(ctx context.Context) ([]driver.Split, error)
	}
	Policy watermark.Policy
}

// A Chain is steps that call each other directly. Each slot runs it as a task.
type Chain struct {
	Edges []*Edge
	// Open makes a task's operators.
	Open func(*Task)
	// Dead opens the way out for dead letters, if the job reads them itself.
	Dead func(*Task) Output[spool.DeadLetter]
}

// An Edge leads from the tasks of one chain to those of another.
type Edge struct {
	From, To int
	Route    graph.Route
}

// width is how many tasks of an edge each of its tasks is joined to.
func (e *Edge) width(parallelism int) int {
	if e.Route == graph.Forward {
		return 1
	}
	return parallelism
}

// firstInput returns where an edge's inputs start among its chain's. A nil edge
// starts after them all.
func (c *Chain) firstInput(edge *Edge, parallelism int) (n int) {
	for _, e := range c.Edges {
		if e == edge {
			break
		}
		n += e.width(parallelism)
	}
	return n
}
