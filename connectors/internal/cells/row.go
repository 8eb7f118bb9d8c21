// Package cells reads and writes the text of CSV: rows, quotes, numbers and times.
package cells

import (
	"bufio"
	"bytes"
	"errors"
	"slices"
)

// A Dialect is CSV with this separator.
//
// It is not read with encoding/csv, which cannot say that a row is still
// incomplete, and which loses the rows after a quote that is never closed.
type Dialect byte

type quoting int

const (
	bare quoting = iota
	quoted
	unclosed
	misquoted // text follows the closing quote
)

// cell measures the first cell of data, up to its separator or line break.
func (d Dialect) cell(data []byte) (int, quoting) {
	if at := spaces(data, 0); at < len(data) && data[at] == '"' {
		for at < len(data) && data[at] == '"' {
			n := bytes.IndexByte(data[at+1:], '"')
			if n < 0 {
				return len(data), unclosed
			}
			at += n + 2
		}
		if at = spaces(data, at); at == len(data) || d.ends(data[at]) {
			return at, quoted
		} else if d != '\t' { // most writers of TSV never quote, so there it is just text
			return at, misquoted
		}
	}
	for at, c := range data {
		if d.ends(c) {
			return at, bare
		}
	}
	return len(data), bare
}

func (d Dialect) ends(c byte) bool { return c == byte(d) || c == '\n' || c == '\r' }

func spaces(data []byte, at int) int {
	for at < len(data) && data[at] == ' ' {
		at++
	}
	return at
}

// LineLength counts the bytes before the first "\n" or "\r".
func LineLength(data []byte) int {
	if n := bytes.IndexAny(data, "\r\n"); n >= 0 {
		return n
	}
	return len(data)
}

// CutRow is a bufio.SplitFunc for rows, less the empty ones. A row with a
// stray quote ends with that line, so that it takes no other row with it.
func (d Dialect) CutRow(data []byte, end bool) (int, []byte, error) {
	if n := bytes.IndexByte(data, '\n'); n >= 0 {
		if line := bytes.TrimSuffix(data[:n], []byte("\r")); isPlain(line) {
			return n + 1, d.unlessEmpty(line), nil
		}
	}
	for at := 0; ; at++ {
		n, q := d.cell(data[at:])
		if q == misquoted || q == unclosed && end {
			n = LineLength(data[at:])
		}
		switch at += n; {
		case at == len(data) && !end:
			return 0, nil, nil
		case at == len(data):
			return at, d.unlessEmpty(data), nil
		case data[at] != byte(d):
			return at + 1, d.unlessEmpty(data[:at]), nil
		}
	}
}

// isPlain reports whether only separators matter in a line, as in most.
func isPlain(line []byte) bool {
	return bytes.IndexByte(line, '"') < 0 && bytes.IndexByte(line, '\r') < 0
}

// CutLine is CutRow for rows that never span lines.
func (d Dialect) CutLine(data []byte, end bool) (int, []byte, error) {
	n, line, err := bufio.ScanLines(data, end)
	return n, d.unlessEmpty(line), err
}

func (d Dialect) unlessEmpty(row []byte) []byte {
	const endOfFile = 0x1A // as DOS marked it
	if slices.ContainsFunc(row, func(c byte) bool { return c != byte(d) && c != ' ' && c != '\t' && c != endOfFile }) {
		return row
	}
	return nil
}

// Each calls f with the text of each cell of one row: without its quotes, or
// else without the spaces around it.
func (d Dialect) Each(row []byte, f func(cell []byte) error) error {
	for plain := isPlain(row) && bytes.IndexByte(row, '\n') < 0; ; {
		n, q := len(row), bare
		if !plain {
			n, q = d.cell(row)
		} else if at := bytes.IndexByte(row, byte(d)); at >= 0 {
			n = at
		}
		cell := row[spaces(row[:n], 0):n]
		for len(cell) > 0 && cell[len(cell)-1] == ' ' {
			cell = cell[:len(cell)-1]
		}
		switch q {
		case unclosed, misquoted:
			return errors.New(`a quoted cell does not end with a quote; write a quote inside a cell as ""`)
		case quoted:
			if cell = cell[1 : len(cell)-1]; bytes.IndexByte(cell, '"') >= 0 {
				cell = bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`))
			}
		case bare:
		}
		switch err := f(cell); {
		case err != nil:
			return err
		case n < len(row) && row[n] == byte(d):
			row = row[n+1:]
		case len(bytes.TrimRight(row[n:], "\r\n")) > 0:
			return errors.New("there is more than one row")
		default:
			return nil
		}
	}
}

// IsNull reports whether a cell is how some program writes "no value".
func IsNull(cell []byte) bool {
	switch string(cell) {
	case "NULL", "null", "NA", "N/A", "n/a", "#N/A", "None", `\N`:
		return true
	}
	return false
}
