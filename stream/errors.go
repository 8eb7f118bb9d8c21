package stream

import (
	"time"

	"github.com/tideway/tideway/stream/driver"
)

// Reject marks an error of a function that does I/O as the record's fault. The
// record becomes a dead letter at once, and is not tried again. Nil stays nil.
func Reject(err error) error { return driver.Reject(err) }

// Fatal marks an error as the job's fault. It ends the attempt. Nil stays nil.
func Fatal(err error) error { return driver.Fatal(err) }

// RetryAfter asks that the next try after an error wait for some time. Nil stays nil.
func RetryAfter(err error, d time.Duration) error { return driver.RetryAfter(err, d) }
