package flatjson

import (
	"encoding"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	gojson "github.com/goccy/go-json"

	"github.com/tideway/tideway/connectors/internal/utc"
	"github.com/tideway/tideway/internal/codec"
)

func encodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) ||
		p.Implements(reflect.TypeFor[gojson.MarshalerContext]())
}

// Append reports whether it could write the struct, which must be addressable. If
// not, it may have written past the end of dst.
func (d *Codec) Append(dst []byte, from reflect.Value) ([]byte, bool) {
	start, ok := len(dst), !d.readOnly
	for i := 0; i < len(d.fields) && ok; i++ {
		f := &d.fields[i]
		v := from.Field(f.index)
		if f.option == "omitempty" && f.kind != reflect.Struct && v.IsZero() {
			continue
		}
		switch dst = append(dst, f.label...); {
		case f.kind == reflect.String:
			dst, ok = appendString(dst, v.String())
		case f.kind == reflect.Struct:
			dst, ok = appendTime(dst, *codec.Pointer[time.Time](v))
		case f.kind == reflect.Bool:
			dst = strconv.AppendBool(dst, v.Bool())
		case v.CanInt():
			dst = strconv.AppendInt(dst, v.Int(), 10)
		case v.CanUint():
			dst = strconv.AppendUint(dst, v.Uint(), 10)
		default:
			dst, ok = appendFloat(dst, v.Float(), f.kind)
		}
	}
	if !ok || len(dst) == start {
		return nil, false
	}
	dst[start] = '{'
	return append(dst, '}'), true
}

// appendString declines what needs an escape.
func appendString(dst []byte, s string) ([]byte, bool) {
	at := len(dst) + 1
	dst = append(append(append(dst, '"'), s...), `"       `...) // asciiEnd needs eight bytes.
	end := at + len(s)
	for at = asciiEnd(dst, at); at < end; {
		r, size := utf8.DecodeRune(dst[at:])
		if size == 1 || r == '\u2028' || r == '\u2029' {
			return nil, false
		}
		at = asciiEnd(dst, at+size)
	}
	return dst[:end+1], true
}

func appendTime(dst []byte, t time.Time) ([]byte, bool) {
	dst, ok := utc.Append(append(dst, '"'), t)
	if !ok {
		var err error
		if dst, err = t.AppendText(dst); err != nil {
			return nil, false
		}
	}
	return append(dst, '"'), true
}

// appendFloat declines what needs an exponent, and what is no number.
func appendFloat(dst []byte, x float64, kind reflect.Kind) ([]byte, bool) {
	bits := 64
	if kind == reflect.Float32 {
		bits = 32
	}
	if abs := math.Abs(x); x == 0 || abs > 1e-5 && abs < 1e20 {
		return strconv.AppendFloat(dst, x, 'f', -1, bits), true
	}
	return nil, false
}
