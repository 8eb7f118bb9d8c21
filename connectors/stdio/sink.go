package stdio

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

// writing keeps the records of all tasks and sinks from running into each other.
var writing sync.Mutex

// Sink writes to standard output, without waiting for a checkpoint. It is at
// least once: a run that resumes after a crash may print records again.
func Sink[T any](f format.Format[T]) driver.Sink[T] { return newSink(f, os.Stdout) }

type sink[T any] struct {
	format framing.Codec[T]
	layout framing.Layout[T]
	out    io.Writer
	err    error
}

func newSink[T any](f format.Format[T], out io.Writer) *sink[T] {
	s := &sink[T]{format: f, out: out, err: framing.ValidateFor("a pipe", f)}
	if s.err == nil {
		s.layout = framing.Of(f)
	}
	return s
}

func (s *sink[T]) Local() {}

func (s *sink[T]) Validate() error { return s.err }

func (s *sink[T]) Config() driver.SinkConfig { return driver.SinkConfig{Guarantee: driver.AtLeastOnce} }

func (s *sink[T]) Encode(dst []byte, v T) ([]byte, error) { return s.layout.Append(s.format, dst, v) }

func (s *sink[T]) Shape() string { return s.layout.Shape }

func (s *sink[T]) Show(record []byte) string { return s.layout.Show(s.format, record) }

// Deliver never retries, which would print half a record and then all of it.
func (s *sink[T]) Deliver(_ context.Context, p *driver.Parcel[[]byte]) error {
	writing.Lock()
	defer writing.Unlock()
	if err := s.layout.Write(s.out, p.Each); err != nil {
		return driver.Fatal(fmt.Errorf("standard output: %w", err))
	}
	s.layout.Header = nil
	return nil
}
