package driver

import (
	"errors"
	"time"
)

type (
	rejected struct{ error }
	fatal    struct{ error }
	delayed  struct {
		error
		wait time.Duration
	}
)

func (e rejected) Unwrap() error { return e.error }
func (e fatal) Unwrap() error    { return e.error }
func (e delayed) Unwrap() error  { return e.error }

// Reject marks err as the record's fault: it becomes a dead letter at once. Nil stays nil.
func Reject(err error) error { return unlessNil(err, rejected{err}) }

// Fatal marks err as one that no retry can mend: it ends the attempt. Nil stays nil.
func Fatal(err error) error { return unlessNil(err, fatal{err}) }

// RetryAfter asks that the next try wait for d. Nil stays nil.
func RetryAfter(err error, d time.Duration) error { return unlessNil(err, delayed{err, d}) }

func unlessNil(err, marked error) error {
	if err == nil {
		return nil
	}
	return marked
}

// IsRejected reports whether err was marked by [Reject].
func IsRejected(err error) bool { return errors.As(err, new(rejected)) }

// IsFatal reports whether err was marked by [Fatal].
func IsFatal(err error) bool { return errors.As(err, new(fatal)) }

// Delay returns the wait that [RetryAfter] put on err.
func Delay(err error) (time.Duration, bool) {
	d, ok := errors.AsType[delayed](err)
	return d.wait, ok
}
