// Package journal makes a replayable source of something that only pushes, such as
// a socket or a subscription. What it receives is kept in the job's storage until
// the job has read it, through crashes, rescaling and savepoints.
package journal

import (
	"context"
	"errors"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

// An Intake takes a receiver's records. See [driver.Intake].
type Intake = driver.Intake

// ErrFull is the refusal of a journal that holds all the unread records it may.
var ErrFull = driver.ErrFull

// Config is a journal's settings. Its zero value is safe.
type Config struct {
	// Size is the bytes of unread records at which the journal is full. Zero is 1 GiB.
	Size int64
	// Guarantee is what the receiver can promise on the way in: at most once, say,
	// if nothing is sent again after a lost connection.
	Guarantee driver.Guarantee
	// Invalid, if set, is what is wrong with the receiver's own settings.
	Invalid error
}

// An Input is a source with a journal. Make one with [Source].
type Input[T any] struct {
	config  Config
	format  format.Format[T]
	receive func(context.Context, Intake) error
}

// Source returns the messages that a function receives, each decoded as one record.
// The function runs in one of the job's processes until ctx ends. If it returns
// sooner it is called again, after a pause, unless its error is marked Fatal.
func Source[T any](cfg Config, f format.Format[T], receive func(ctx context.Context, in Intake) error) Input[T] {
	return Input[T]{cfg, f, receive}
}

// Validate reports settings that cannot work.
func (in Input[T]) Validate() error {
	switch c := in.config; {
	case c.Invalid != nil:
		return c.Invalid
	case in.receive == nil:
		return errors.New("its function is nil: give it one")
	case c.Size < 0 || c.Guarantee < driver.ExactlyOnce || c.Guarantee > driver.AtMostOnce:
		return errors.New("its journal has a negative size or an unknown guarantee: use zero for the default")
	}
	return framing.ValidateFor("a message", in.format)
}

// Receive runs the function.
func (in Input[T]) Receive(ctx context.Context, to Intake) error { return in.receive(ctx, to) }

// Decode makes a record of a message.
func (in Input[T]) Decode(message []byte, v *T) error { return in.format.Decode(message, v) }

// JournalSize returns Config.Size.
func (in Input[T]) JournalSize() int64 { return in.config.Size }

// Guarantee returns Config.Guarantee.
func (in Input[T]) Guarantee() driver.Guarantee { return in.config.Guarantee }

// Bounded reports false: there may always be more.
func (in Input[T]) Bounded() bool { return false }

var errHidden = driver.Fatal(errors.New("a source with a journal is read by the engine: give it to stream.Read as it is, or embed it"))

// Splits fails, since the engine reads the journal itself.
func (in Input[T]) Splits(context.Context) ([]driver.Split, error) { return nil, errHidden }

// Open fails, as Splits does.
func (in Input[T]) Open(context.Context, string, string) (driver.Reader[T], error) {
	return nil, errHidden
}
