package cells

import (
	"bytes"
	"slices"
	"strings"
)

// A Row is one that is being written: Next and Add for each cell, and then End.
type Row struct {
	dialect Dialect
	buf     []byte
	start   int
	cells   int
}

// NewRow starts a row at the end of dst.
func (d Dialect) NewRow(dst []byte) Row { return Row{dialect: d, buf: dst, start: len(dst)} }

// Next returns the buffer to append a cell's text to, and to give to Add.
func (r *Row) Next() []byte {
	if r.cells++; r.cells > 1 {
		r.buf = append(r.buf, byte(r.dialect))
	}
	return r.buf
}

// Add quotes the cell if need be. Free text is also kept from being a formula.
func (r *Row) Add(buf []byte, freeText bool) {
	at := len(r.buf)
	if freeText && isFormula(buf[at:]) {
		buf = slices.Insert(buf, at, '\'')
	}
	if cell := buf[at:]; r.dialect.needsQuotes(cell, freeText) {
		cell = bytes.ReplaceAll(cell, []byte(`"`), []byte(`""`)) // always a copy
		buf = append(append(append(buf[:at], '"'), cell...), '"')
	}
	r.buf = buf
}

// A byte may break any row. A spreadsheet also splits at some, whatever the separator is.
const breaks, splits = 1, 2

var hazards = func() [256]byte {
	hazards := [256]byte{'"': breaks, ';': splits, ',': splits}
	for c := range ' ' {
		hazards[c] = breaks
	}
	return hazards
}()

func (d Dialect) needsQuotes(cell []byte, freeText bool) bool {
	var found byte
	for _, c := range cell {
		found |= hazards[c]
	}
	if found&breaks != 0 || freeText && found&splits != 0 || bytes.IndexByte(cell, byte(d)) >= 0 {
		return true
	}
	return len(cell) > 0 && (cell[0] == ' ' || cell[len(cell)-1] == ' ' || bytes.HasPrefix(cell, []byte("\uFEFF")))
}

// End returns the buffer. A row of empty cells is made to differ from an empty row.
func (r *Row) End() []byte {
	if r.dialect.unlessEmpty(r.buf[r.start:]) == nil {
		return slices.Insert(r.buf, r.start, '"', '"')
	}
	return r.buf
}

// isFormula looks past earlier guards, so that Unguard undoes exactly one.
func isFormula(cell []byte) bool {
	cell = bytes.TrimLeft(cell, "' ")
	return len(cell) > 0 && strings.IndexByte("=+-@\t\r\n", cell[0]) >= 0
}

// Unguard takes off the "'" that keeps a spreadsheet from running a cell.
func Unguard(cell []byte) []byte {
	if len(cell) > 0 && cell[0] == '\'' && isFormula(cell) {
		return cell[1:]
	}
	return cell
}
