package format

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tideway/tideway/connectors/internal/cells"
	"github.com/tideway/tideway/connectors/internal/utc"
	"github.com/tideway/tideway/internal/codec"
)

// A column is a field of a struct, seen as cells.
type column struct {
	name     string
	index    []int
	optional bool
	converter
}

// A converter turns the values of one type into cells and back.
type converter struct {
	text   bool // a cell may hold anything, a formula too
	iso    bool // it is a time.Time, in no declared form
	parse  func(cell string, into reflect.Value, l cells.Locale) error
	format func(dst []byte, v reflect.Value, l cells.Locale) ([]byte, error)
}

func columnsOf(t reflect.Type) ([]column, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("a row of CSV is a struct, and %v is not one", t)
	}
	columns, err := appendColumns(nil, t, nil)
	if err == nil && len(columns) == 0 {
		err = errors.New("it has no exported field")
	}
	if err != nil {
		return nil, fmt.Errorf("%v cannot be a row of CSV: %w", t, err)
	}
	return columns, nil
}

func appendColumns(columns []column, t reflect.Type, index []int) ([]column, error) {
	for f := range t.Fields() {
		tag, tagged := f.Tag.Lookup("csv")
		name, option, _ := strings.Cut(tag, ",")
		jsonName, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if tagged && jsonName == "-" {
			jsonName = ""
		}
		c := column{name: cmp.Or(name, jsonName, f.Name), index: slices.Concat(index, f.Index), optional: option == "optional"}
		var err error
		switch c.converter, err = converterOf(f.Type, f.Tag); {
		case c.name == "-", !f.IsExported() && !f.Anonymous:
		case err != nil && f.Anonymous && f.Type.Kind() == reflect.Struct:
			if columns, err = appendColumns(columns, f.Type, c.index); err != nil {
				return nil, err
			}
		case err != nil:
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		case !f.IsExported():
		case option != "" && !c.optional:
			return nil, fmt.Errorf(`field %s: the csv tag has the option %q; there is only "optional"`, f.Name, option)
		case slices.ContainsFunc(columns, func(other column) bool { return fold(other.name) == fold(c.name) }):
			return nil, fmt.Errorf("field %s: another field also has the column %q", f.Name, c.name)
		default:
			columns = append(columns, c)
		}
	}
	return columns, nil
}

func (c *column) read(cell []byte, field reflect.Value, l cells.Locale) error {
	if c.iso && field.Kind() == reflect.Struct && utc.Parse(cell, codec.Pointer[time.Time](field)) {
		return nil
	}
	if c.text {
		cell = cells.Unguard(cell)
	} else {
		cell = bytes.TrimSpace(cell)
	}
	nullable, absent := field.Kind() == reflect.Pointer, len(cell) == 0 || !c.text && cells.IsNull(cell)
	switch {
	case absent && (nullable || c.optional):
		return nil
	case absent && !c.text:
		return fmt.Errorf(`the cell has no value (%q); if that is allowed, make the field a pointer or mark it csv:",optional"`, cell)
	case nullable:
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	return c.parse(string(cell), field, l)
}

func (c *column) append(dst []byte, field reflect.Value, l cells.Locale) ([]byte, error) {
	if field = reflect.Indirect(field); !field.IsValid() {
		return dst, nil
	}
	return c.format(dst, field, l)
}

type textual interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

func converterOf(t reflect.Type, tag reflect.StructTag) (converter, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch v := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		form, err := cells.NewTimeForm(tag.Get("layout"), tag.Get("unit"))
		c := typed(form.Parse, form.Append)
		c.iso = form == cells.TimeForm{}
		return c, err
	case tag.Get("layout") != "" || tag.Get("unit") != "":
		return converter{}, errors.New("only a time.Time takes a layout or unit tag")
	case t == reflect.TypeFor[time.Duration]():
		return typed(
			func(s string, _ cells.Locale) (time.Duration, error) { return time.ParseDuration(s) },
			func(dst []byte, d time.Duration, _ cells.Locale) ([]byte, error) {
				return append(dst, d.String()...), nil
			}), nil
	case reflect.PointerTo(t).Implements(reflect.TypeFor[textual]()):
		return marshaled, nil
	case t.Kind() == reflect.String:
		return converter{text: true, parse: parseString, format: formatString}, nil
	case t.Kind() == reflect.Bool:
		return converter{parse: parseBool, format: formatBool}, nil
	case v.CanInt(), v.CanUint(), v.CanFloat():
		return converter{parse: parseNumber, format: formatNumber}, nil
	}
	return converter{}, fmt.Errorf(`a cell cannot hold %v; give the type MarshalText and UnmarshalText, or tag the field csv:"-"`, t)
}

func pointerTo[P any](v reflect.Value) P {
	p, _ := reflect.TypeAssert[P](v.Addr())
	return p
}

func typed[V any](parse func(string, cells.Locale) (V, error), format func([]byte, V, cells.Locale) ([]byte, error)) converter {
	return converter{
		parse: func(cell string, into reflect.Value, l cells.Locale) (err error) {
			*codec.Pointer[V](into), err = parse(cell, l)
			return err
		},
		format: func(dst []byte, v reflect.Value, l cells.Locale) ([]byte, error) {
			return format(dst, *codec.Pointer[V](v), l)
		},
	}
}

var marshaled = converter{
	text: true,
	parse: func(cell string, into reflect.Value, _ cells.Locale) error {
		return pointerTo[textual](into).UnmarshalText([]byte(cell))
	},
	format: func(dst []byte, v reflect.Value, _ cells.Locale) ([]byte, error) {
		text, err := pointerTo[textual](v).MarshalText()
		return append(dst, text...), err
	},
}

func parseString(cell string, into reflect.Value, _ cells.Locale) error {
	into.SetString(cell)
	return nil
}

func formatString(dst []byte, v reflect.Value, _ cells.Locale) ([]byte, error) {
	return append(dst, v.String()...), nil
}

func parseBool(cell string, into reflect.Value, _ cells.Locale) error {
	switch strings.ToLower(cell) {
	case "true", "t", "yes", "y", "1":
		into.SetBool(true)
	case "false", "f", "no", "n", "0":
	default:
		return fmt.Errorf("%.40q is not true or false, yes or no, 1 or 0", cell)
	}
	return nil
}

func formatBool(dst []byte, v reflect.Value, _ cells.Locale) ([]byte, error) {
	return strconv.AppendBool(dst, v.Bool()), nil
}

func parseNumber(cell string, into reflect.Value, l cells.Locale) error {
	l.Continental = l.Continental || !into.CanFloat() // nobody writes the count 45 as 45.000
	plain, err := l.PlainNumber(cell)
	if err != nil {
		return err
	}
	switch bits := into.Type().Bits(); {
	case into.CanFloat():
		var f float64
		f, err = strconv.ParseFloat(plain, bits)
		into.SetFloat(f)
	case into.CanInt():
		var i int64
		i, err = strconv.ParseInt(cells.Whole(plain), 10, bits)
		into.SetInt(i)
	default:
		var u uint64
		u, err = strconv.ParseUint(strings.TrimPrefix(cells.Whole(plain), "+"), 10, bits)
		into.SetUint(u)
	}
	if err != nil {
		return fmt.Errorf("%.40q is not a number that fits %v; save the column as plain numbers, or change the field's type", cell, into.Kind())
	}
	return nil
}

func formatNumber(dst []byte, v reflect.Value, l cells.Locale) ([]byte, error) {
	switch {
	case v.CanFloat():
		return l.AppendFloat(dst, v.Float(), v.Type().Bits()), nil
	case v.CanInt():
		return strconv.AppendInt(dst, v.Int(), 10), nil
	}
	return strconv.AppendUint(dst, v.Uint(), 10), nil
}
