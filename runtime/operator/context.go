package operator

import (
	"errors"
	"time"

	"github.com/tideway/tideway/runtime/window"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
	"github.com/tideway/tideway/stream/driver"
)

// A Timer is a time at which a key wants to be called. Equal timers are one.
type Timer struct {
	At time.Time
	// Clock makes it a time on the wall clock, not in event time.
	Clock bool
}

// A Context is a handler's view of its key. It lasts only for the call.
type Context[K comparable, O any] struct {
	Out[O]
	key  K
	hash uint64

	event, clock *state.Timers[K]
	timed        bool
	ending       bool
	// zero empties the key's state, and cleared says that the call did so.
	zero    func()
	cleared bool
}

// A Handler is called with a key's state for one of its records or timers.
type Handler[S any, K comparable, T, O any] = func(*S, *Context[K, O], T) error

// Key returns the key being handled.
func (c *Context[K, O]) Key() K { return c.key }

// Now returns the wall clock, which tests can drive by hand.
func (c *Context[K, O]) Now() time.Time { return c.task.Now() }

// Ending reports whether the input has ended, so that every timer is being fired.
// A timer that sets the next one must stop at some point after that.
func (c *Context[K, O]) Ending() bool { return c.ending }

var errNoTime = driver.Fatal(errors.New("an event-time timer was set on a stream without time: give its source EventTime, or set Timer.Clock"))

// SetTimer asks for a call when the watermark, or the clock, reaches a time. In
// order, it comes before any record of that time. Once the input has ended, no
// more clock timers are taken.
func (c *Context[K, O]) SetTimer(t Timer) {
	if !t.Clock && !c.timed {
		panic(errNoTime)
	}
	if !t.Clock || !c.ending {
		c.timers(t).Set(c.key, c.hash, clamp(t.At))
	}
}

// StopTimer undoes SetTimer.
func (c *Context[K, O]) StopTimer(t Timer) { c.timers(t).Stop(c.key, c.hash, clamp(t.At)) }

func (c *Context[K, O]) timers(t Timer) *state.Timers[K] {
	if t.Clock {
		return c.clock
	}
	return c.event
}

// Clear zeroes the key's state and stops its timers and its expiry. The key then
// takes no room, unless the call sets any of them again.
func (c *Context[K, O]) Clear() {
	c.zero()
	c.event.Clear(c.key, c.hash)
	c.clock.Clear(c.key, c.hash)
	c.cleared = true
}

// ExpireAfter clears the key that long after Time or, on a stream without time,
// after Now. It replaces the key's last expiry.
func (c *Context[K, O]) ExpireAfter(d time.Duration) {
	d = min(max(d, 0), time.Duration(window.MaxSize))
	if c.at == shuffle.NoTime {
		c.clock.Expire(c.key, c.hash, c.Now().UnixNano()+int64(d))
	} else {
		c.event.Expire(c.key, c.hash, min(c.at, window.MaxTime)+int64(d))
	}
}

// lastTimer comes after every record and every other timer, at the end of input.
const lastTimer = window.MaxTime + window.MaxSize + 1

// nanos converts a time, if it is one that records may have.
func nanos(t time.Time) (int64, bool) {
	const second = int64(time.Second)
	s := t.Unix()
	return s*second + int64(t.Nanosecond()), s > window.MinTime/second && s < window.MaxTime/second
}

func clamp(t time.Time) int64 {
	if n, ok := nanos(t); ok {
		return n
	} else if t.Unix() < 0 {
		return window.MinTime
	}
	return window.MaxTime
}
