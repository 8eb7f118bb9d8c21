package format

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tideway/tideway/connectors/internal/cells"
	"github.com/tideway/tideway/connectors/internal/framing"
)

// headerRows is how far down a header is looked for.
const headerRows = 100

// A binding says which column each cell of a row belongs to.
type binding struct {
	columns []*column // nil for a cell that no field wants
	width   int
	needed  int // a row with fewer cells is cut short
}

func (b *binding) bind(cell int, c *column) {
	if b.columns[cell] = c; !c.optional {
		b.needed = max(b.needed, cell+1)
	}
}

// A candidate is a row, read with one separator, that might be the header.
type candidate struct {
	binding
	dialect  cells.Dialect
	row      []byte
	end      int
	names    []string
	found    int
	missing  []string
	repeated string
}

func (c *candidate) isHeader() bool { return c.found > 0 && len(c.missing) == 0 }

func (c *candidate) beats(other *candidate) bool {
	if c.isHeader() != other.isHeader() {
		return c.isHeader()
	}
	return c.found > other.found || c.found == other.found && c.width > other.width
}

// readHeader is the layout's ReadHeader. It tries each row with each separator, and
// stops at the first row that has every column.
func (d *Delimited[T]) readHeader(head []byte, all bool) (int, framing.Body[T], error) {
	tried := separators
	if d.separator != 0 {
		tried = string(d.separator)
	}
	best := new(candidate)
	for at, rows := 0, 0; rows < headerRows && (at < len(head) || !all) && !best.isHeader(); {
		for _, separator := range []byte(tried) {
			n, row, _ := d.cut(cells.Dialect(separator))(head[at:], all)
			if n == 0 {
				return 0, framing.Body[T]{}, nil
			}
			if c := d.candidate(cells.Dialect(separator), row, at+n); row != nil && c.beats(best) {
				best = c
			}
		}
		line := cells.LineLength(head[at:])
		if at += line + 1; line > 0 {
			rows++
		}
		at = min(at, len(head))
	}
	switch {
	case best.row == nil:
		return 0, framing.Body[T]{}, nil
	case !best.isHeader():
		return 0, framing.Body[T]{}, fmt.Errorf("the header lacks the columns %q; the closest row has %.40q. Name a field's column with a tag "+
			`such as csv:"Order date", or mark it csv:",optional"; if there is no header, use NoHeader()`,
			best.missing, best.names[:min(len(best.names), 50)])
	case best.repeated != "":
		return 0, framing.Body[T]{}, fmt.Errorf("the header has more than one column %q; rename all but one", best.repeated)
	}
	return best.end, d.body(best.dialect, &best.binding, bytes.Clone(best.row)), nil
}

func (d *Delimited[T]) candidate(dialect cells.Dialect, row []byte, end int) *candidate {
	c := &candidate{dialect: dialect, row: row, end: end}
	if text, err := d.toUTF8(row); err == nil {
		row = text
	}
	_ = dialect.Each(row, func(name []byte) error { // a malformed row just has fewer names
		c.names = append(c.names, string(cells.Unguard(name)))
		return nil
	})
	c.width, c.columns = len(c.names), make([]*column, len(c.names))
	for i := range d.columns {
		col := &d.columns[i]
		same := func(name string) bool { return name == col.name }
		if !slices.ContainsFunc(c.names, same) {
			same = func(name string) bool { return fold(name) == fold(col.name) }
		}
		at := slices.IndexFunc(c.names, same)
		if at < 0 {
			if !col.optional {
				c.missing = append(c.missing, col.name)
			}
			continue
		}
		if slices.ContainsFunc(c.names[at+1:], same) {
			c.repeated = col.name
		}
		c.bind(at, col)
		c.found++
	}
	return c
}

// fold keeps what tells one column's name from another's.
func fold(name string) string {
	folded := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	return cmp.Or(folded, name)
}

func (d *Delimited[T]) cut(dialect cells.Dialect) bufio.SplitFunc {
	if d.oneLine {
		return dialect.CutLine
	}
	return dialect.CutRow
}

// body passes over repeats of the header, which files that were joined have.
// In a file of one column, such a row is as likely a value.
func (d *Delimited[T]) body(dialect cells.Dialect, b *binding, header []byte) framing.Body[T] {
	cut := d.cut(dialect)
	return framing.Body[T]{
		Cut: func(data []byte, end bool) (int, []byte, error) {
			n, row, err := cut(data, end)
			if b.width > 1 && bytes.Equal(bytes.TrimPrefix(row, byteOrderMark), header) {
				row = nil
			}
			return n, row, err
		},
		Decode: func(src []byte, v *T) error { return d.decode(dialect, b, src, v) },
	}
}
