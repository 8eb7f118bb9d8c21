package framing

import (
	"bytes"
	"errors"
	"io"
)

// ErrWait is the error of an input that has nothing more yet. Reading may go on later.
var ErrWait = errors.New("no more input yet")

// A window is the part of an input that has been read and not yet passed.
type window struct {
	in     io.Reader
	passed io.Writer // optional; sees every byte that is passed
	buf    []byte
	data   []byte // within buf
	offset int64  // of data[0]
	err    error  // met just after data
	// buf is of the usual size, but doubles up to limit to hold one record.
	usual, limit int
}

func (w *window) ended() bool { return w.err == io.EOF } //nolint:errorlint // a wrapped EOF is a failure
func (w *window) full() bool  { return len(w.data) >= w.limit }

func (w *window) pass(n int) {
	if w.passed != nil {
		_, _ = w.passed.Write(w.data[:n]) // a hash cannot fail
	}
	w.data = w.data[n:]
	w.offset += int64(n)
}

// fill reads more into a window that is not full. It returns an error only
// once the caller has seen all that came before it, and the end by ended.
func (w *window) fill() error {
	if err := w.err; err != nil {
		if errors.Is(err, ErrWait) {
			w.err = nil
		}
		return err
	}
	// It at least doubles, as a pipe adds only a little to a long record each time.
	if size := min(max(w.usual, 2*len(w.data)), w.limit); size > len(w.buf) {
		w.buf = make([]byte, min(max(size, 2*len(w.buf)), w.limit))
	} else if size == w.usual && size != len(w.buf) {
		w.buf = make([]byte, size)
	}
	n := copy(w.buf, w.data)
	for n < len(w.buf) && w.err == nil {
		var got int
		got, w.err = w.in.Read(w.buf[n:])
		n += got
	}
	w.data = w.buf[:n]
	return nil
}

// skipTo passes everything before an offset, or returns io.EOF.
func (w *window) skipTo(offset int64) error {
	if seeker, ok := w.in.(io.Seeker); ok && offset > w.offset+int64(len(w.data)) {
		w.data, w.offset, w.err = nil, offset, nil
		_, err := seeker.Seek(offset, io.SeekStart)
		return err
	}
	for w.offset < offset {
		if len(w.data) == 0 {
			if err := w.fill(); err != nil {
				return err
			}
		}
		w.pass(int(min(int64(len(w.data)), offset-w.offset)))
	}
	return nil
}

// skipLine passes everything up to and with the next "\n", or to the end. It gives
// up once it has passed an offset, and reports whether the line has ended.
func (w *window) skipLine(until int64) (ended bool, err error) {
	for {
		if i := bytes.IndexByte(w.data, '\n'); i >= 0 {
			w.pass(i + 1)
			return true, nil
		}
		if w.pass(len(w.data)); w.ended() || w.offset > until {
			return w.ended(), nil
		}
		if err := w.fill(); err != nil {
			return false, err
		}
	}
}
