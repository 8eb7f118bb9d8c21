// Package stdio reads standard input and writes standard output. It is for
// jobs that are run directly: on a cluster, neither leads to the user.
package stdio

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"sync"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

const (
	splitID = "standard input"
	// A position is a count of bytes and their checksum.
	positionForm = "%d bytes, CRC %x"
)

var errOtherInput = errors.New("standard input does not begin with what this run has already read; give it the same input again, or start over with --fresh")

// Source reads standard input to its end. To resume, a run must be given the
// same input from its start: it passes what it has read, and checks that it is the same.
func Source[T any](f format.Format[T]) driver.Source[T] { return newSource(f, os.Stdin) }

type source[T any] struct {
	format  format.Format[T]
	in      io.Reader
	version string

	mu     sync.Mutex
	reader *reader[T] // the only one, since the input can be read only once
}

// newSource makes up a version, since nothing says that a pipe's content is that of the last run.
func newSource[T any](f format.Format[T], in io.Reader) *source[T] {
	return &source[T]{format: f, in: in, version: rand.Text()}
}

func (s *source[T]) Validate() error { return framing.ValidateFor("a pipe", s.format) }
func (s *source[T]) Local()          {}
func (s *source[T]) Bounded() bool   { return true }

func (s *source[T]) Splits(context.Context) ([]driver.Split, error) {
	return []driver.Split{{ID: splitID, Start: fmt.Sprintf(positionForm, 0, 0), Version: s.version}}, nil
}

func (s *source[T]) Open(_ context.Context, _, pos string) (driver.Reader[T], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader != nil {
		if s.reader.pos != pos {
			return nil, driver.Fatal(errors.New("standard input cannot be read twice; run the command again with the same input and --resume"))
		}
		return s.reader, nil
	}
	r := &reader[T]{pipe: &pipe{in: s.in}, sum: crc32.NewIEEE(), pos: pos}
	if _, err := fmt.Sscanf(pos, positionForm, &r.resumeAt, new(uint32)); err != nil {
		return nil, driver.Fatal(fmt.Errorf("the saved position %q is from another kind of source; give this step a new name", pos))
	}
	r.scanner = framing.NewScanner(framing.Of(s.format), r.pipe, framing.Range{At: r.resumeAt})
	r.scanner.Endless = true
	r.scanner.Hash(r.sum)
	s.reader = r
	return r, nil
}

type reader[T any] struct {
	pipe     *pipe
	scanner  *framing.Scanner[T]
	sum      hash.Hash32
	pos      string
	resumeAt int64 // 0 once checked
	caughtUp bool
}

func (r *reader[T]) Read(ctx context.Context, b *driver.Batch[T]) (string, error) {
	for room := b.Room(); ; {
		err := r.scan(b)
		switch waiting := errors.Is(err, framing.ErrWait); {
		case err == nil, err == io.EOF: //nolint:errorlint // a wrapped EOF is a failure
			r.caughtUp = false
			return r.pos, err
		case !waiting:
			return "", driver.Fatal(fmt.Errorf("%s: %w", splitID, err))
		case r.pipe.ready(ctx, pause) && b.Room() == room:
		case b.Room() < room || !r.caughtUp:
			if r.caughtUp = r.pipe.drained(); r.caughtUp {
				b.CaughtUp()
			}
			return r.pos, nil
		case !r.pipe.ready(ctx, forever):
			return "", ctx.Err()
		}
	}
}

func (r *reader[T]) scan(b *driver.Batch[T]) error {
	if r.resumeAt > 0 {
		err := r.scanner.Start()
		if errors.Is(err, framing.ErrShort) || errors.Is(err, io.EOF) || err == nil && r.position() != r.pos {
			return errOtherInput
		} else if err != nil {
			return err
		}
		r.resumeAt = 0
	}
	err := r.scanner.Read(b)
	if r.scanner.Settled() {
		r.pos = r.position()
	}
	return err
}

func (r *reader[T]) position() string {
	return fmt.Sprintf(positionForm, r.scanner.Offset(), r.sum.Sum32())
}

// Close leaves the input open, for the next Open to go on with.
func (r *reader[T]) Close() error { return nil }
