package stdio

import (
	"context"
	"io"
	"math"
	"time"

	"github.com/tideway/tideway/connectors/internal/framing"
)

const (
	// pause is the silence after which a pipe counts as caught up.
	pause   = time.Millisecond
	forever = time.Duration(math.MaxInt64)
)

// A pipe reads without blocking. A read of standard input cannot be
// interrupted, so one goroutine may stay in it until the process ends.
type pipe struct {
	in      io.Reader
	buf     [64 << 10]byte
	pending chan chunk // of the read under way, or nil
	chunk
}

type chunk struct {
	data []byte
	err  error
}

func (p *pipe) drained() bool { return len(p.data) == 0 && p.err == nil }

// Read returns framing.ErrWait until ready has found more.
func (p *pipe) Read(into []byte) (int, error) {
	if p.drained() {
		return 0, framing.ErrWait
	}
	n := copy(into, p.data)
	if p.data = p.data[n:]; len(p.data) > 0 {
		return n, nil
	}
	return n, p.err
}

// ready waits a while for input, or for its end.
func (p *pipe) ready(ctx context.Context, patience time.Duration) bool {
	if !p.drained() {
		return true
	}
	if p.pending == nil {
		p.pending = make(chan chunk, 1)
		go func(done chan<- chunk) {
			n, err := p.in.Read(p.buf[:])
			done <- chunk{p.buf[:n], err}
		}(p.pending)
	}
	select {
	case p.chunk = <-p.pending:
		p.pending = nil
		return true
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return false
}
