package main

import (
	"time"

	"golang.org/x/sys/unix"
)

const nap = 150 * time.Microsecond

// doze sleeps in the kernel. Go's own timers would round a nap up to a millisecond,
// which the events would then wait for outside the engine.
func doze() { _ = unix.Nanosleep(new(unix.NsecToTimespec(int64(nap))), nil) }
