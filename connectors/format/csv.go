package format

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/tideway/tideway/connectors/internal/cells"
	"github.com/tideway/tideway/connectors/internal/framing"
)

// separators are those that a header is tried with, unless one is declared.
const separators = ",;\t|"

// Delimited is the format of CSV and TSV. Make one with [CSV] or [TSV].
type Delimited[T any] struct {
	columns   []column
	inOrder   binding // of a row that has the fields in order
	separator byte    // 0 if the header is to tell
	locale    cells.Locale
	charset   *charmap.Charmap
	noHeader  bool
	oneLine   bool
	err       error
}

// CSV is the format of a struct as a row of comma-separated values.
//
// A field's column is named by its csv tag, else its json tag, else the field.
// A file's header is its first row, of the first 100, that has every column,
// whatever their order, case, spacing and punctuation. Commas, semicolons, tabs
// or bars may separate it. A message has no header: its cells are in field order.
//
//	At    time.Time `csv:"visited"`                  // ISO 8601, with or without a zone
//	Born  time.Time `layout:"02/01/2006"`            // any other form must be declared,
//	Seen  time.Time `unit:"ms"`                      // as must s, ms, us or ns since 1970
//	Price *float64                                   // nil if the cell is empty
//	Note  string    `csv:",optional"`                // zero if the column is missing or the cell empty
//	Cache []byte    `csv:"-"`
//
// Text that a spreadsheet would run as a formula is written with a "'" before
// it, which reading takes off again.
func CSV[T any]() Delimited[T] {
	var d Delimited[T]
	d.columns, d.err = columnsOf(reflect.TypeFor[T]())
	d.inOrder = binding{width: len(d.columns), columns: make([]*column, len(d.columns))}
	for i := range d.columns {
		d.inOrder.bind(i, &d.columns[i])
	}
	return d
}

// TSV is [CSV] with tabs.
func TSV[T any]() Delimited[T] { return CSV[T]().Separator('\t') }

// Separator declares what separates cells, for reading and writing.
func (d Delimited[T]) Separator(r rune) Delimited[T] {
	if d.separator = byte(r); r <= 0 || r >= utf8.RuneSelf || strings.ContainsRune("\"\r\n ", r) {
		d.err = fmt.Errorf("%q cannot separate cells; use an ASCII character other than a quote, space or line break", r)
	}
	return d
}

// Decimal declares the decimal mark, '.' or ','. Without it, a number that
// could be read in two ways, such as 1,234, is refused.
func (d Delimited[T]) Decimal(mark rune) Delimited[T] {
	if d.locale.Decimal = byte(mark); mark != '.' && mark != ',' {
		d.err = fmt.Errorf("the decimal mark is %q; want '.' or ','", mark)
	}
	return d
}

// In declares the zone of times that name none. The default is UTC.
func (d Delimited[T]) In(zone *time.Location) Delimited[T] {
	d.locale.Zone = zone
	return d
}

// Charset declares that the input is in an older encoding that extends ASCII,
// such as charmap.Windows1252. Output is always UTF-8.
func (d Delimited[T]) Charset(c *charmap.Charmap) Delimited[T] {
	d.charset = c
	return d
}

// NoHeader declares that files have no header, and their cells in field order.
func (d Delimited[T]) NoHeader() Delimited[T] {
	d.noHeader = true
	return d
}

// OneLine declares that no cell holds a line break, which lets a large file be
// read in parallel.
func (d Delimited[T]) OneLine() Delimited[T] {
	d.oneLine = true
	return d
}

// Validate reports a type or a setting that cannot work.
func (d Delimited[T]) Validate() error { return d.err }

func (d *Delimited[T]) dialect() cells.Dialect { return cells.Dialect(cmp.Or(d.separator, ',')) }

// Append appends v's row.
func (d Delimited[T]) Append(dst []byte, v T) ([]byte, error) {
	if d.err != nil {
		return dst, d.err
	}
	row, record := d.dialect().NewRow(dst), reflect.ValueOf(&v).Elem()
	for i := range d.columns {
		c := &d.columns[i]
		cell, err := c.append(row.Next(), record.FieldByIndex(c.index), d.locale)
		if err != nil {
			return dst, fmt.Errorf("column %q: %w", c.name, err)
		}
		row.Add(cell, c.text)
	}
	return row.End(), nil
}

// Decode reads a row whose cells are in field order.
func (d Delimited[T]) Decode(src []byte, v *T) error {
	if d.err != nil {
		return d.err
	}
	return d.decode(d.dialect(), &d.inOrder, src, v)
}

func (d *Delimited[T]) decode(dialect cells.Dialect, b *binding, src []byte, v *T) error {
	src, err := d.toUTF8(src)
	if err != nil {
		return err
	}
	locale, record, n := d.locale, reflect.ValueOf(v).Elem(), 0
	locale.Continental = dialect == ';'
	err = dialect.Each(src, func(cell []byte) error {
		switch n++; {
		case n > b.width && len(cell) > 0:
			return fmt.Errorf("the row has more than the %d cells expected; quote a cell that holds %q", b.width, rune(dialect))
		case n > b.width || b.columns[n-1] == nil:
			return nil
		}
		c := b.columns[n-1]
		if err := c.read(cell, record.FieldByIndex(c.index), locale); err != nil {
			return fmt.Errorf("column %q: %w", c.name, err)
		}
		return nil
	})
	if err == nil && n < b.needed {
		return fmt.Errorf("the row has %d of %d cells, and ends before column %q", n, b.width, b.columns[b.needed-1].name)
	}
	return err
}

func (d *Delimited[T]) toUTF8(src []byte) ([]byte, error) {
	switch {
	case d.charset != nil:
		return d.charset.NewDecoder().Bytes(src)
	case !utf8.Valid(src):
		return nil, fmt.Errorf("%w, or declare its encoding, as with Charset(charmap.Windows1252)", errNotUTF8)
	}
	return src, nil
}

// Layout tells Tideway's own connectors how rows lie in a file.
func (d Delimited[T]) Layout() framing.Layout[T] {
	layout := framing.Layout[T]{Ext: ".csv", Text: true, Lines: d.oneLine, Terminator: []byte("\n")}
	if d.separator == '\t' {
		layout.Ext = ".tsv"
	}
	header := d.dialect().NewRow(nil)
	for _, c := range d.columns {
		header.Add(append(header.Next(), c.name...), true)
	}
	if layout.Shape = "CSV with the columns " + string(header.End()); d.locale.Decimal == ',' {
		layout.Shape += " and a decimal comma"
	}
	if d.noHeader {
		layout.Shape += " and no header"
		layout.Body = d.body(d.dialect(), &d.inOrder, nil)
		return layout
	}
	layout.Header, layout.ReadHeader = append(header.End(), '\n'), d.readHeader
	return layout
}
