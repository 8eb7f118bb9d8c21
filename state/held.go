package state

import (
	"context"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/graph"
)

// Held checkpoints a few values that have no key, such as calls in flight. They
// stay with the operator, and are written whole whenever they have changed.
type Held[V any] struct {
	space  *Space
	values Type[V]
	block  []byte
}

// DescribeHeld describes the table that NewHeld makes.
func DescribeHeld[V any](name string) graph.Table {
	return describe(name, graph.Records, nil, own[V]())
}

// NewHeld returns a holder of values. V must be a Type.
func NewHeld[V any](space *Space) *Held[V] { return &Held[V]{space: space, values: own[V]()} }

// Checkpoint replaces the logged values.
func (h *Held[V]) Checkpoint(values []V) (err error) {
	h.block, err = h.values.Codec.AppendAll(h.block[:0], values)
	h.space.drop(0)
	h.space.append(0, h.block)
	return h.space.fail(err)
}

// Restore returns this task's share of the stored values.
func (h *Held[V]) Restore(ctx context.Context) ([]V, error) {
	home := h.space.home
	return h.restore(ctx, func(task *checkpoint.TaskState, _ int64) bool { return task.Index%home.Parallelism == home.Index })
}

// RestoreAll returns the stored values of every task.
func (h *Held[V]) RestoreAll(ctx context.Context) ([]V, error) {
	return h.restore(ctx, func(*checkpoint.TaskState, int64) bool { return true })
}

func (h *Held[V]) restore(ctx context.Context, selected Selection) (all []V, err error) {
	err = restoreEach(ctx, h.space, h.values, selected, func(v *V) error { all = append(all, *v); return nil })
	return all, err
}
