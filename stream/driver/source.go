// Package driver holds the contracts between the engine and its connectors.
// Job authors meet these types through their aliases in package stream.
package driver

import "context"

// A Source lists splits and reads each from a position. The engine owns the
// loop, the barriers and the watermarks. One value serves all of a process's
// tasks, so its methods must be safe to call at the same time.
//
// A Source may also be an io.Closer, a [Validator], a [Releaser] or a [Guarantor].
type Source[T any] interface {
	// Bounded reports whether the input has an end.
	Bounded() bool
	// Splits lists the input's parts, which must not depend on parallelism.
	// An unbounded source is polled. The first Start seen for an ID is kept.
	Splits(ctx context.Context) ([]Split, error)
	// Open reads a split from a Start or from a position that Read returned,
	// perhaps in another process. A position always replays the same records.
	Open(ctx context.Context, split, pos string) (Reader[T], error)
}

// A Split is a part of a source that is read in order, by one task.
type Split struct {
	// ID names the split in checkpoints and in messages to people.
	ID string
	// Start is a concrete first position: never "latest".
	Start string
	// Beginning, if set, takes Start's place for a split that appears after the
	// job's first listing, so that a source started at its end misses none of it.
	Beginning string
	// Size is a bounded split's length in the unit of its offsets, for showing
	// progress. Zero is unknown.
	Size int64
	// Version differs when a bounded split's content does, so that a direct
	// run does not resume over changed input unasked.
	Version string
}

// A Reader reads one split. It runs off the task's goroutine, so it may block
// until ctx ends.
type Reader[T any] interface {
	// Read adds up to b.Room() records and returns the position after them.
	// io.EOF keeps b and ends the split. Any other error drops b, and the
	// split is opened again at its last position, unless the error is [Fatal].
	Read(ctx context.Context, b *Batch[T]) (pos string, err error)
	Close() error
}

// A Validator is a source or sink that can check its settings without I/O.
// Its error is reported with the graph's other mistakes.
type Validator interface {
	Validate() error
}

// A Guarantor is a source that cannot promise to give each record exactly once.
type Guarantor interface {
	Guarantee() Guarantee
}

// A Local source or sink belongs to the process that a user started, so a cluster
// refuses a job that has one.
type Local interface {
	Local()
}

// A Releaser is a source that wants to know what will never be read again.
type Releaser interface {
	// Release is called after a commit for each split whose position moved.
	// Its error is logged, and a later commit calls it again.
	Release(ctx context.Context, split, pos string) error
}
