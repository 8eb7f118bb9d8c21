// Package format turns records into bytes and back: JSON, CSV and TSV,
// MessagePack, text and raw bytes. Parquet is in a package of its own.
//
// A format serves both for single messages, as a broker carries them, and for
// files and pipes, where it also knows how one record follows another.
package format

import (
	"bufio"
	"bytes"

	"github.com/tideway/tideway/connectors/internal/framing"
)

// A Format encodes and decodes one record. Its methods must be safe to call at
// the same time. It may also have a method Validate() error, which connectors
// call when the job is built.
//
// In a file, a Format of your own has one record on each line. An upgrade takes
// it for the same format if its Go type has the same name or, if it has a method
// Shape() string, if that returns the same.
type Format[T any] interface {
	// Append appends v's bytes to dst, with no terminator.
	Append(dst []byte, v T) ([]byte, error)
	// Decode fills the zero value *v from one whole record. It neither changes
	// src nor keeps any part of it.
	Decode(src []byte, v *T) error
}

// Text is the format whose record is a message, or a line of a file without
// its "\n" or "\r\n". An empty line is a record.
func Text() Format[string] { return text{} }

type text struct{}

func (text) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }

func (text) Decode(src []byte, v *string) error {
	*v = string(src)
	return nil
}

func (t text) Layout() framing.Layout[string] {
	return framing.Lines("lines of text", ".txt", bufio.ScanLines, t.Decode)
}

// Bytes is the format whose record is a message, or a whole file, untouched.
// Written to a file, records run together with nothing between them.
func Bytes() Format[[]byte] { return raw{} }

type raw struct{}

func (raw) Append(dst, v []byte) ([]byte, error) { return append(dst, v...), nil }

func (raw) Decode(src []byte, v *[]byte) error {
	*v = bytes.Clone(src)
	return nil
}

func (r raw) Layout() framing.Layout[[]byte] {
	whole := func(data []byte, end bool) (int, []byte, error) {
		if !end {
			return 0, nil, nil
		}
		return len(data), data, nil
	}
	return framing.Layout[[]byte]{Ext: ".bin", Shape: "raw bytes", Body: framing.Body[[]byte]{Cut: whole, Decode: r.Decode}}
}
