// Package pause waits between the tries of a call, or the rounds of a loop.
package pause

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tideway/tideway/stream/driver"
)

// Retries paces the tries of a call to an outside system. The zero value has had no failure.
type Retries struct{ pace *backoff.ExponentialBackOff }

// After returns how long to wait after a failure: as long as it asks, or else longer each time.
func (r *Retries) After(err error) time.Duration {
	if wait, told := driver.Delay(err); told {
		return wait
	}
	if r.pace == nil {
		r.pace = backoff.NewExponentialBackOff()
		r.pace.InitialInterval, r.pace.Multiplier, r.pace.MaxInterval = 20*time.Millisecond, 2, 5*time.Second
	}
	return r.pace.NextBackOff()
}

// Reset forgets the failures.
func (r *Retries) Reset() { r.pace = nil }

// For waits for a time to pass, and reports whether ctx outlasted it.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
