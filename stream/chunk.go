package stream

import (
	"time"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
	"github.com/tideway/tideway/runtime/plan"
)

// Chunk gathers each task's records into slices of some size. A slice leaves
// sooner when its first record has waited for some time, or at the end of input.
// It has the latest of its records' times.
func Chunk[T any](in Stream[T], name string, size int, wait time.Duration) Stream[[]T] {
	n := in.builder().Named("chunk", name)
	if size < 1 || wait <= 0 {
		n.Problem("its size is %d and its wait %v: both must be above zero", size, wait)
	}
	addHeldTable[T](n)
	return then(in, n, func(t *runtime.Task, out runtime.Output[[]T]) runtime.Output[T] {
		return operator.Chunk(t, name, size, wait, out)
	})
}

// addHeldTable gives a step the table in which checkpoints save the records that it holds.
func addHeldTable[T any](n *plan.Node) {
	if _, err := codec.For[T](); n.Check("its input cannot be saved", err) {
		n.Tables = []graph.Table{operator.HeldTable[T]()}
	}
}
