package postgres

import (
	"cmp"
	sqldriver "database/sql/driver"
	"encoding"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A row says how a record becomes a line of COPY's text format, which the server
// reads as whatever type each column has.
type row []column

type column struct {
	name string
	// index leads to the field, and is empty if the record is its only field.
	index []int
	cell  cell
	key   bool
}

// A cell appends a value, which must be addressable, as text for COPY.
type cell func(dst []byte, v reflect.Value) ([]byte, error)

const null = `\N`

func rowOf(t reflect.Type, cfg *Config) (r row, err error) {
	if t.Kind() != reflect.Struct || ownCell(t) != nil {
		r = row{{cell: cellOf(t)}}
	} else {
		r = fieldsOf(t, nil)
	}
	if len(r) == 0 {
		return nil, fmt.Errorf("%v has no exported field to write", t)
	} else if len(cfg.Columns) != len(r) && (len(cfg.Columns) > 0 || r[0].name == "") {
		return nil, fmt.Errorf("a record of %v has %d fields, but Columns names %d", t, len(r), len(cfg.Columns))
	}
	for i, name := range cfg.Columns {
		r[i].name = name
	}
	names := r.names()
	for i, name := range names {
		if r[i].key = slices.Contains(cfg.Key, name); name == "" || slices.Index(names, name) != i {
			return nil, fmt.Errorf("the columns %q must each have a name of their own; set db tags", names)
		}
	}
	if i := slices.IndexFunc(cfg.Key, func(key string) bool { return !slices.Contains(names, key) }); i >= 0 {
		return nil, fmt.Errorf("the key %q is not among the record's columns %q", cfg.Key[i], names)
	}
	return r, nil
}

// wordEnd finds where words meet in a name such as HTTPStatusCode.
var wordEnd = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)

func fieldsOf(t reflect.Type, path []int) (r row) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(cmp.Or(f.Tag.Get("db"), f.Tag.Get("json")), ",")
		index := slices.Concat(path, f.Index)
		if f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct && ownCell(f.Type) == nil {
			r = append(r, fieldsOf(f.Type, index)...)
		} else if f.IsExported() && name != "-" {
			snake := strings.ToLower(wordEnd.ReplaceAllString(f.Name, "${1}${3}_${2}${4}"))
			r = append(r, column{name: cmp.Or(name, snake), index: index, cell: cellOf(f.Type)})
		}
	}
	return r
}

func (r row) names() (names []string) {
	for _, c := range r {
		names = append(names, c.name)
	}
	return names
}

func (r row) append(dst []byte, record reflect.Value) (_ []byte, err error) {
	for _, c := range r {
		v, at := record, len(dst)
		for _, i := range c.index {
			v = v.Field(i)
		}
		if dst, err = c.cell(dst, v); err == nil && c.key && string(dst[at:]) == null {
			err = errors.New("it is part of the key, so it cannot be null")
		}
		if err != nil {
			return dst, fmt.Errorf("column %s: %w", c.name, err)
		}
		dst = append(dst, '\t')
	}
	return dst[:len(dst)-1], nil
}

func cellOf(t reflect.Type) cell {
	if own := ownCell(t); own != nil {
		return own
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return func(dst []byte, v reflect.Value) ([]byte, error) { return appendText(dst, v.String()), nil }
	case t.Kind() == reflect.Bool:
		return func(dst []byte, v reflect.Value) ([]byte, error) { return strconv.AppendBool(dst, v.Bool()), nil }
	case zero.CanInt():
		return func(dst []byte, v reflect.Value) ([]byte, error) { return strconv.AppendInt(dst, v.Int(), 10), nil }
	case zero.CanUint():
		return func(dst []byte, v reflect.Value) ([]byte, error) { return strconv.AppendUint(dst, v.Uint(), 10), nil }
	case zero.CanFloat():
		return func(dst []byte, v reflect.Value) ([]byte, error) {
			return strconv.AppendFloat(dst, v.Float(), 'f', -1, t.Bits()), nil
		}
	case t.Kind() == reflect.Pointer:
		inner := cellOf(t.Elem())
		return orNull(func(dst []byte, v reflect.Value) ([]byte, error) { return inner(dst, v.Elem()) })
	case t.Kind() == reflect.Interface:
		return orNull(func(dst []byte, v reflect.Value) ([]byte, error) { return appendAny(dst, v.Interface()) })
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && t != reflect.TypeFor[json.RawMessage]():
		return orNull(func(dst []byte, v reflect.Value) ([]byte, error) {
			return hex.AppendEncode(append(dst, `\\x`...), v.Bytes()), nil
		})
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		return orNull(appendJSON)
	}
	return appendJSON
}

// ownCell returns the cell of a type that says for itself how it is written, or nil.
func ownCell(t reflect.Type) cell {
	switch reflect.New(t).Interface().(type) {
	case *time.Time:
		return as(appendTime)
	case *time.Duration:
		return as(func(dst []byte, v *time.Duration) ([]byte, error) {
			return append(strconv.AppendInt(dst, v.Microseconds(), 10), " microseconds"...), nil
		})
	case sqldriver.Valuer:
		return as(func(dst []byte, v sqldriver.Valuer) ([]byte, error) {
			value, err := v.Value()
			if err != nil || value == nil {
				return append(dst, null...), err
			}
			return appendAny(dst, value)
		})
	case encoding.TextMarshaler:
		return as(func(dst []byte, v encoding.TextMarshaler) ([]byte, error) {
			text, err := v.MarshalText()
			return appendText(dst, string(text)), err
		})
	}
	return nil
}

// as makes a cell of a function that takes a pointer to the value.
func as[P any](f func([]byte, P) ([]byte, error)) cell {
	return func(dst []byte, v reflect.Value) ([]byte, error) {
		pointer, _ := reflect.TypeAssert[P](v.Addr())
		return f(dst, pointer)
	}
}

func orNull(c cell) cell {
	return func(dst []byte, v reflect.Value) ([]byte, error) {
		if v.IsNil() {
			return append(dst, null...), nil
		}
		return c(dst, v)
	}
}

func appendAny(dst []byte, value any) ([]byte, error) {
	v := reflect.New(reflect.TypeOf(value)).Elem()
	v.Set(reflect.ValueOf(value))
	return cellOf(v.Type())(dst, v)
}

// appendTime spares the server the T and the Z of RFC 3339, which it looks up as words.
func appendTime(dst []byte, t *time.Time) ([]byte, error) {
	text, err := t.UTC().AppendText(dst)
	if err != nil {
		return dst, err
	}
	text[len(dst)+len(time.DateOnly)] = ' '
	return append(text[:len(text)-1], "+00"...), nil
}

func appendJSON(dst []byte, v reflect.Value) ([]byte, error) {
	text, err := json.Marshal(v.Addr().Interface())
	return appendText(dst, string(text)), err
}

var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendText(dst []byte, s string) []byte {
	from := 0
	for i := range len(s) {
		if e := escapes[s[i]]; e != 0 {
			dst, from = append(append(dst, s[from:i]...), '\\', e), i+1
		}
	}
	return append(dst, s[from:]...)
}
