package driver

import (
	"context"
	"errors"
)

// A Receiver is a source that cannot replay. The engine keeps what it receives in
// a journal in the job's storage, and reads that in place of its splits. Package
// connectors/journal makes one of a function.
type Receiver interface {
	// Receive runs in one of the job's processes until ctx ends, and may use the
	// intake until it returns. If it returns sooner it is called again, after a
	// pause, unless its error is [Fatal].
	Receive(ctx context.Context, in Intake) error
	// JournalSize is the bytes of unread records at which the journal is full.
	// Zero is 1 GiB.
	JournalSize() int64
}

// A Decoder is the half of a [Receiver] that knows its record type. An error
// makes a dead letter.
type Decoder[T any] interface {
	Decode(record []byte, v *T) error
}

// An Intake is the way into a journal. Its methods copy the records, keep their
// order, and are safe to call at the same time.
type Intake interface {
	// Append returns nil once its records, and all that were added before, are
	// durable. The job then reads each exactly once. After [ErrFull] it reads none
	// of them, and after any other error all or none. With no records, it only waits.
	Append(ctx context.Context, records ...[]byte) error
	// AppendOnce is Append, but passes over a repeat of the same key and records. It
	// knows the last 131,072 keys and, after a crash, those that may have gone
	// unanswered. The empty key is none.
	AppendOnce(ctx context.Context, key string, records ...[]byte) error
	// Add is for a sender that takes no acknowledgement. It waits while the journal
	// is full, but not for the record to be durable, so a crash may lose it.
	Add(ctx context.Context, record []byte) error
	// Count adds to the job's counter that is named for the step and for what.
	Count(what string, n int64)
	// Resumed reports whether the source ran before this attempt.
	Resumed() bool
}

// ErrFull is the refusal of a journal that holds all the unread records it may.
var ErrFull = errors.New("the journal is full: the job is behind its input")
