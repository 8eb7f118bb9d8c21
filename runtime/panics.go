package runtime

import (
	"fmt"
	"runtime/debug"
	"strconv"
	"sync"

	"github.com/tideway/tideway/shuffle"
)

// A Panic is what some code panicked with.
type Panic struct {
	Value string
	Stack []byte
	err   error
}

func (p *Panic) Error() string { return "panic: " + p.Value }
func (p *Panic) Unwrap() error { return p.err }

// Catch calls f, and turns its panic into a *Panic.
func Catch(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			p := &Panic{Value: fmt.Sprint(v), Stack: debug.Stack()}
			p.err, _ = v.(error)
			err = p
		}
	}()
	return f()
}

// Panicked reports whether an error is a panic just as Catch gave it, to which no step
// has yet put its name.
func Panicked(err error) bool {
	_, ok := err.(*Panic) //nolint:errorlint // a wrapped one has been named
	return ok
}

// Each runs a loop over n records that may fail or panic at any one, at the cost
// of one recovery per failure and none per record. The loop starts from *at and
// keeps it current; it is started again after each record that failed is told of.
func Each(n int, loop func(at *int) error, failed func(i int, err error) error) error {
	c := cursors.Get().(*cursor)
	defer cursors.Put(c)
	at := &c.at
	for *at = 0; *at < n; *at++ {
		err := Catch(func() error { return loop(at) })
		if err == nil {
			break
		}
		if err := failed(*at, err); err != nil {
			return err
		}
	}
	return nil
}

// cursors spares a batch an allocation, which counts when batches are small.
var cursors = sync.Pool{New: func() any { return new(cursor) }}

// A cursor is written for each record, so it has a cache line to itself.
type cursor struct {
	at int
	_  [56]byte
}

// Origin says where a batch's record was read, if that is known.
func Origin[T any](b *shuffle.Batch[T], i int) string {
	if len(b.Offsets) == 0 {
		return ""
	}
	return At(b.Split, b.Offsets[i])
}

// At names a place in a split.
func At(split string, offset int64) string { return split + " at " + strconv.FormatInt(offset, 10) }
