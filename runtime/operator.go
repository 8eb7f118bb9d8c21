package runtime

import (
	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/shuffle"
)

// An Output is where a step sends its records.
type Output[T any] interface {
	// Push consumes b, and does not change it. The caller reuses b afterwards,
	// but not what its records point to.
	Push(b *shuffle.Batch[T]) error
	// Advance says that any later record below a time has a stamp at or above
	// it. A watermark may be repeated, or be less than one restored.
	Advance(watermark int64) error
}

// An Operator is a step that holds something between batches. The task calls
// each before those that it feeds.
type Operator interface {
	// Restore loads its state, before any record comes.
	Restore() error
	// Flush passes on what it holds only for the sake of batching, and does what
	// the clock asks. It comes when the task has nothing to do, at a time asked
	// for with WakeIn, every few milliseconds under load, and before Checkpoint.
	Flush() error
	// Checkpoint passes on or saves all that it holds.
	Checkpoint(*Ack) error
}

// A Reporter is an operator with something to show.
type Reporter interface{ Report(*report.Task) }

// A Feed is the operator that reads a source.
type Feed interface {
	// Obey takes the lead's orders for the source.
	Obey(*SourceOrder) error
	// Next passes on one batch. If it has none it says whether one is about to
	// come, and pokes the task when one does.
	Next() (worked, soon bool, err error)
}

// A Port is a step's output in a program: the steps of its chain that it feeds.
type Port[T any] struct {
	readers []func(*Task) Output[T]
}

// Attach adds a reader, given as the function that makes it in a task.
func (p *Port[T]) Attach(open func(*Task) Output[T]) { p.readers = append(p.readers, open) }

// Used reports whether the port has a reader.
func (p *Port[T]) Used() bool { return p != nil && len(p.readers) > 0 }

// Open makes the port's readers in a task.
func (p *Port[T]) Open(t *Task) Output[T] {
	if len(p.readers) == 1 {
		return p.readers[0](t)
	}
	f := &fan[T]{shape: codec.ShapeOf[T]()}
	for _, open := range p.readers {
		f.outputs = append(f.outputs, open(t))
	}
	return f
}

// A fan gives each of its outputs every record. Each gets its own copy of one
// that holds a map, a slice or a pointer, as it would across a network.
type fan[T any] struct {
	outputs []Output[T]
	shape   *codec.Shape[T]
	copies  []T
	batch   shuffle.Batch[T]
}

func (f *fan[T]) Push(b *shuffle.Batch[T]) error {
	for i, out := range f.outputs {
		own := b
		if f.shape.Shared() && i < len(f.outputs)-1 {
			f.copies = f.copies[:0]
			for i := range b.Items {
				f.copies = append(f.copies, f.shape.Clone(&b.Items[i]))
			}
			f.batch = *b
			f.batch.Items, own = f.copies, &f.batch
		}
		if err := out.Push(own); err != nil {
			return err
		}
	}
	return nil
}

func (f *fan[T]) Advance(watermark int64) error {
	for _, out := range f.outputs {
		if err := out.Advance(watermark); err != nil {
			return err
		}
	}
	return nil
}
