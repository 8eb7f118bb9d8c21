// Package framing says how a format's records lie in a file or a pipe, and
// reads and writes them so.
package framing

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tideway/tideway/stream/driver"
)

// A Codec turns single records into bytes and back. It is format.Format.
type Codec[T any] interface {
	Append(dst []byte, v T) ([]byte, error)
	Decode(src []byte, v *T) error
}

// A Layout says how records follow one another in a file.
type Layout[T any] struct {
	// Ext ends the names of the files that a sink writes.
	Ext string
	// Shape says how records are encoded, for a sink's driver.Describer. It is
	// stored, so its words never change.
	Shape string
	// Text says that a byte-order mark may open the file, and may announce UTF-16.
	Text bool
	// Lines says that every "\n" ends a record, so reading can start anywhere.
	Lines bool
	// Body reads a file that has no header.
	Body Body[T]
	// ReadHeader, if set, finds the header in the first bytes of a file and
	// returns where it ends. It returns 0 to see more, unless that is all.
	ReadHeader func(head []byte, all bool) (n int, body Body[T], err error)
	// Header opens a written file, and Terminator follows each record.
	Header, Terminator []byte
	// Table, if set, stands in for all but Ext and Shape.
	Table Table[T]
}

// A Body reads the records after the header.
type Body[T any] struct {
	// Cut finds the first record. It passes over filler by returning nil, and
	// fails only if no later record can be found either.
	Cut    bufio.SplitFunc
	Decode func(src []byte, v *T) error
}

// A Table is a layout of row groups behind an index.
type Table[T any] interface {
	// Open reads the groups that begin in the bytes [from, to), less the rows
	// before the file's row number at.
	Open(file io.ReaderAt, size, from, to, at int64) (Cursor[T], error)
	// Write makes a file of records that the format's Append encoded.
	Write(w io.Writer, records Records) error
}

// A Cursor reads records in order.
type Cursor[T any] interface {
	// Read adds up to b.Room() records. It returns io.EOF after the last.
	Read(b *driver.Batch[T]) error
	// Offset is where a new cursor would carry on.
	Offset() int64
}

// Records calls f for each encoded record, and returns its first error.
type Records func(f func(i int, record []byte) error) error

// Of returns a format's layout. A format that names none gets a line per record.
func Of[T any](c Codec[T]) Layout[T] {
	if own, ok := c.(interface{ Layout() Layout[T] }); ok {
		return own.Layout()
	}
	shape := fmt.Sprintf("lines of %T", c)
	if own, ok := c.(interface{ Shape() string }); ok {
		shape = own.Shape()
	}
	return Lines(shape, ".txt", CutFilledLine, c.Decode)
}

// Validate reports a format that is missing or cannot work.
func Validate[T any](c Codec[T]) error {
	if c == nil {
		return errors.New("the format is nil; give one, such as format.JSON[T]()")
	}
	if v, ok := c.(driver.Validator); ok {
		return v.Validate()
	}
	return nil
}

// ValidateFor is [Validate] for a carrier other than a file, such as "a pipe" or
// "a message". It also refuses a [Table], whose single records nobody else could read.
func ValidateFor[T any](carrier string, c Codec[T]) error {
	if err := Validate(c); err != nil {
		return err
	}
	if layout := Of(c); layout.Table != nil {
		return fmt.Errorf("%s cannot carry %s; use a file", carrier, layout.Ext)
	}
	return nil
}

// Lines is the layout of text with one record on each line.
func Lines[T any](shape, ext string, cut bufio.SplitFunc, decode func([]byte, *T) error) Layout[T] {
	return Layout[T]{Ext: ext, Shape: shape, Text: true, Lines: true, Body: Body[T]{cut, decode}, Terminator: []byte("\n")}
}

// CutFilledLine is bufio.ScanLines, less the blank lines.
func CutFilledLine(data []byte, end bool) (int, []byte, error) {
	n, line, err := bufio.ScanLines(data, end)
	if len(line) == 0 || line[0] <= ' ' && len(bytes.TrimSpace(line)) == 0 {
		line = nil
	}
	return n, line, err
}

// Append encodes v, and refuses a record that would be read back as two.
func (l *Layout[T]) Append(c Codec[T], dst []byte, v T) ([]byte, error) {
	out, err := c.Append(dst, v)
	if err != nil {
		return dst, err
	}
	if l.Lines && bytes.IndexByte(out[len(dst):], '\n') >= 0 {
		return dst, errors.New("the record holds a line break, and this format has one record on each line; use JSON or MessagePack")
	}
	return out, nil
}

// Show renders an encoded record for a dead letter: as a file would have it or, if
// a file has no such thing as one record's bytes, as JSON.
func (l *Layout[T]) Show(c Codec[T], record []byte) string {
	if v := new(T); l.Table != nil && c.Decode(record, v) == nil {
		if text, err := json.Marshal(v); err == nil {
			return string(text)
		}
	}
	return string(record)
}

// Write writes the header and the records.
func (l *Layout[T]) Write(w io.Writer, records Records) error {
	if l.Table != nil {
		return l.Table.Write(w, records)
	}
	out := bufio.NewWriterSize(w, 256<<10)
	_, _ = out.Write(l.Header) // out keeps its first error
	err := records(func(_ int, record []byte) error {
		_, _ = out.Write(record)
		_, err := out.Write(l.Terminator)
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}
