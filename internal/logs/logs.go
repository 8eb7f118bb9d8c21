// Package logs makes a process's structured log, and leads the logs of the
// libraries that the engine uses into it.
package logs

import (
	"errors"
	"io"
	"log/slog"
)

// A Format is how records are written. It is a command-line flag's value.
type Format string

// The formats. The zero value writes text.
const (
	Text Format = "text"
	JSON Format = "json"
)

// Usage describes the flag that sets a Format.
const Usage = "`format` of the log: text or json"

// Set takes a format's name.
func (f *Format) Set(name string) error {
	if *f = Format(name); *f != Text && *f != JSON {
		return errors.New("want text or json")
	}
	return nil
}

// String is the format's name.
func (f *Format) String() string { return string(*f) }

// Type names the kind of value, for help.
func (*Format) Type() string { return "format" }

// New returns a log that writes a line for each record of a level or above.
func (f *Format) New(w io.Writer, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if *f == JSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
