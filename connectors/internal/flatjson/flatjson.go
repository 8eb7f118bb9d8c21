// Package flatjson is the short cut for the commonest record: one object of
// strings, numbers, booleans and times, with no escapes and nothing nested.
// Decoding and encoding are most of the cost of a job on JSON.
//
// It judges nothing. It either gives what encoding/json would, or declines,
// and leaves every other input and every error to a full library.
package flatjson

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	gojson "github.com/goccy/go-json"

	"github.com/tideway/tideway/connectors/internal/utc"
	"github.com/tideway/tideway/internal/codec"
)

// A Codec reads and writes structs of one type.
type Codec struct {
	fields []field
	// readOnly is set if a type has its own way to be written.
	readOnly bool
}

type field struct {
	name  []byte
	index int
	kind  reflect.Kind // Struct is time.Time
	// label is the name as it is written, after a comma: ,"name":
	label  string
	option string
}

var plainName = regexp.MustCompile(`^[\w@$.-]+$`)

// Compile returns nil unless t is a struct of plain fields with plain tags.
func Compile(t reflect.Type) *Codec {
	if t.Kind() != reflect.Struct || decodesItself(t) {
		return nil
	}
	d := &Codec{readOnly: encodesItself(t)}
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		if !f.Anonymous && (!f.IsExported() || tag == "-") {
			continue
		}
		name, options, _ := strings.Cut(tag, ",")
		if name == "" {
			name = f.Name
		}
		zero := reflect.Zero(f.Type)
		plain := zero.CanInt() || zero.CanUint() || zero.CanFloat() || zero.Kind() == reflect.Bool || zero.Kind() == reflect.String
		if f.Type != reflect.TypeFor[time.Time]() && (!plain || decodesItself(f.Type)) ||
			f.Anonymous || !plainName.MatchString(name) || !slices.Contains([]string{"", "omitempty", "omitzero"}, options) ||
			d.find([]byte(name)) != nil {
			return nil
		}
		d.fields = append(d.fields, field{[]byte(name), f.Index[0], zero.Kind(), `,"` + name + `":`, options})
		d.readOnly = d.readOnly || plain && encodesItself(f.Type) || options == "omitzero"
	}
	return d
}

func decodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) ||
		p.Implements(reflect.TypeFor[gojson.UnmarshalerContext]()) || t == reflect.TypeFor[json.Number]()
}

// find takes an ASCII key.
func (d *Codec) find(key []byte) *field {
	for i := range d.fields {
		if f := &d.fields[i]; len(f.name) == len(key) && (bytes.Equal(f.name, key) || bytes.EqualFold(f.name, key)) {
			return f
		}
	}
	return nil
}

// Decode reports whether it could fill the struct. If not, it may have set some fields.
func (d *Codec) Decode(src []byte, into reflect.Value) bool {
	if len(src) < 8 || src[0] != '{' || src[len(src)-1] != '}' {
		return false
	}
	// The closing brace stops every scan that is not inside a string.
	for at := 1; ; at++ {
		if at = spaces(src, at); src[at] != '"' {
			return false
		}
		end := asciiEnd(src, at+1)
		if end == len(src) || src[end] != '"' || src[end+1] != ':' {
			return false
		}
		f := d.find(src[at+1 : end])
		at = spaces(src, end+2)
		if end = valueEnd(src, at); end == 0 || f != nil && !f.set(into.Field(f.index), src[at:end]) {
			return false
		}
		if at = end; src[at] != ',' {
			return at == len(src)-1
		}
	}
}

// set takes one well-formed value.
func (f *field) set(to reflect.Value, value []byte) bool {
	switch isString := value[0] == '"'; {
	case value[0] == 'n':
		return true
	case isString && f.kind == reflect.String:
		to.SetString(string(value[1 : len(value)-1]))
		return true
	case isString && f.kind == reflect.Struct:
		t := codec.Pointer[time.Time](to)
		return utc.Parse(value[1:len(value)-1], t) || t.UnmarshalJSON(value) == nil
	case f.kind == reflect.Bool:
		to.SetBool(value[0] == 't')
		return value[0] == 't' || value[0] == 'f'
	case to.CanInt():
		n, err := strconv.ParseInt(string(value), 10, 64)
		to.SetInt(n)
		return err == nil && to.Int() == n
	case to.CanUint():
		n, err := strconv.ParseUint(string(value), 10, 64)
		to.SetUint(n)
		return err == nil && to.Uint() == n
	case to.CanFloat():
		n, err := strconv.ParseFloat(string(value), to.Type().Bits())
		to.SetFloat(n)
		return err == nil
	}
	return false
}
