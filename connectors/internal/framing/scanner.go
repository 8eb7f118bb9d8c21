package framing

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"golang.org/x/text/encoding/unicode"

	"github.com/tideway/tideway/stream/driver"
)

const (
	// MaxRecord is the most bytes that a record may take, with its terminator.
	MaxRecord = 64 << 20
	// A line past MaxRecord leaves its first excerpt bytes in the dead letter.
	excerpt = 4 << 10
	// maxLine is how far a line is followed in input that may have no end.
	maxLine = 1 << 30
	// batchBytes ends a batch of large records early.
	batchBytes = 4 << 20
	bufferSize = 64 << 10
)

// ErrShort says that the input ends before the offset to start at.
var ErrShort = errors.New("it is shorter than what was already read of it")

// A Range selects the records that begin in [At, To). Offsets count bytes of
// the input, or of its UTF-8 form if it is UTF-16.
type Range struct {
	// From is where this part of the input began; At, how far it has come.
	From, At int64
	// To is 0 for the end. Only a layout of Lines may be read in parts.
	To int64
}

// A Scanner is the cursor over a stream of bytes. Its own errors are
// driver.Fatal; those of the input come back unchanged. Only after [ErrWait]
// may it be read again.
type Scanner[T any] struct {
	// Endless says that the input may go on and on, as a pipe or a compressed file can.
	Endless bool

	window
	layout Layout[T]
	body   Body[T]
	span   Range
	// steps are what remains to be done before the first record. One that
	// meets ErrWait is run again.
	steps []func() error
	long  *driver.Rejected // the overlong line that is being passed
	// uncut is the offset up to which the window is known to hold no whole record.
	uncut int64
}

// NewScanner reads a range of in, which stands at its start and is sought if it can be.
func NewScanner[T any](layout Layout[T], in io.Reader, span Range) *Scanner[T] {
	if span.To == 0 {
		span.To = math.MaxInt64
	}
	s := &Scanner[T]{in: in, usual: bufferSize, limit: MaxRecord, layout: layout, body: layout.Body, span: span}
	s.steps = []func() error{s.readMark, s.readHeader, s.seek, s.align}
	return s
}

// Hash has h see every byte that is passed. The input must not be an io.Seeker.
func (s *Scanner[T]) Hash(h io.Writer) { s.passed = h }

// Settled reports whether the bytes passed are exactly those before Offset.
func (s *Scanner[T]) Settled() bool { return len(s.steps) == 0 && s.long == nil }

// Start moves to the first record of the range. Read calls it if need be.
func (s *Scanner[T]) Start() error {
	for ; len(s.steps) > 0; s.steps = s.steps[1:] {
		if err := s.steps[0](); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scanner[T]) readMark() error {
	const utf8, little, big = "\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"
	if !s.layout.Text {
		return nil
	}
	for !s.ended() && len(s.data) < len(utf8) && (len(s.data) == 0 || s.data[0] >= utf8[0]) {
		if err := s.fill(); err != nil {
			return err
		}
	}
	switch {
	case bytes.HasPrefix(s.data, []byte(utf8)):
		s.pass(len(utf8))
	case bytes.HasPrefix(s.data, []byte(little)), bytes.HasPrefix(s.data, []byte(big)):
		if s.span.From > 0 {
			return io.EOF // UTF-16 has no parts: the first reads it all
		}
		s.in = &transcoder{raw: s.window, decoder: unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder()}
		s.buf, s.data, s.err, s.span.To = nil, nil, nil, math.MaxInt64
	}
	return nil
}

func (s *Scanner[T]) readHeader() error {
	for s.layout.ReadHeader != nil {
		n, body, err := s.layout.ReadHeader(s.data, s.ended() || s.full())
		switch {
		case err != nil:
			return driver.Fatal(err)
		case n > 0:
			s.body = body
			s.pass(n)
			return nil
		case s.ended() || s.full():
			return io.EOF
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
	return nil
}

// unaligned reports whether the range may begin in the middle of a line.
func (s *Scanner[T]) unaligned() bool { return s.span.From > 0 && s.span.At == s.span.From }

func (s *Scanner[T]) seek() error {
	at := s.span.At
	if s.unaligned() {
		if at <= s.offset {
			s.span.From = 0 // the header ends past it, and at the end of a line
			return nil
		}
		at--
	}
	err := s.skipTo(at)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		return driver.Fatal(ErrShort)
	}
	return err
}

func (s *Scanner[T]) align() error {
	if !s.unaligned() {
		return nil
	}
	// A line that runs through the range leaves it no record, however far it goes on.
	_, err := s.skipLine(s.span.To)
	return err
}

// skipLong passes the rest of an overlong line.
func (s *Scanner[T]) skipLong() error {
	until := int64(math.MaxInt64)
	if s.Endless {
		until = s.long.Offset + maxLine
	}
	if ended, err := s.skipLine(until); ended || err != nil {
		return err
	}
	return driver.Fatal(fmt.Errorf("byte %d: a line has no end within the limit of %d GiB; check that the input is text with a record on each line", s.long.Offset, maxLine>>30))
}

// Offset implements [Cursor].
func (s *Scanner[T]) Offset() int64 {
	switch {
	case len(s.steps) > 0:
		return s.span.At
	case s.long != nil:
		return s.long.Offset
	}
	return s.offset
}

// Read implements [Cursor]. On any error, b holds the whole records before it.
func (s *Scanner[T]) Read(b *driver.Batch[T]) error {
	if err := s.Start(); err != nil {
		return err
	}
	for stop := s.offset + batchBytes; b.Room() > 0 && s.offset < stop; {
		if s.long != nil {
			if err := s.skipLong(); err != nil {
				return err
			}
			b.Reject(s.long.Raw, s.long.Offset, s.long.Err)
			s.long = nil
			continue
		}
		if s.offset >= s.span.To || len(s.data) == 0 && s.ended() {
			return io.EOF
		}
		n, record, err := s.cut()
		if err != nil {
			return driver.Fatal(fmt.Errorf("byte %d: %w", s.offset, err))
		}
		if record != nil {
			b.Decode(record, s.offset, s.body.Decode)
		}
		if n > 0 {
			s.pass(n)
		} else if err := s.more(); err != nil {
			return err
		}
	}
	return nil
}

// cut spares a long line that comes in pieces from being searched from its start for each.
func (s *Scanner[T]) cut() (n int, record []byte, err error) {
	if seen := s.uncut - s.offset; seen <= 0 || !s.layout.Lines || s.ended() || bytes.IndexByte(s.data[seen:], '\n') >= 0 {
		n, record, err = s.body.Cut(s.data, s.ended())
	}
	if n == 0 {
		s.uncut = s.offset + int64(len(s.data))
	}
	return n, record, err
}

// more deals with a record that does not end within the window.
func (s *Scanner[T]) more() error {
	if !s.full() {
		return s.fill()
	}
	err := fmt.Errorf("the record is longer than the limit of %d MiB", s.limit>>20)
	if !s.layout.Text {
		return driver.Fatal(fmt.Errorf("byte %d: %w", s.offset, err))
	}
	s.long = &driver.Rejected{
		Raw:    bytes.Clone(s.data[:min(excerpt, len(s.data))]),
		Offset: s.offset,
		Err:    fmt.Errorf("%w; only its start is kept here", err),
	}
	return nil
}
