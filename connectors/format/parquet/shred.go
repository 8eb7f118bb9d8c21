package parquet

import (
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/tideway/tideway/internal/codec"
)

// A record is stored as its leaf values, column by column, each:
//
//	kind+1, or 0 if null | repetition | definition | length uvarint | bytes
//
// Every column has at least one, and only its first has no repetition.
func appendHead(dst []byte, kind pq.Kind, repetition, definition, length int) []byte {
	return binary.AppendUvarint(append(dst, byte(kind+1), byte(repetition), byte(definition)), uint64(length))
}

// appendLeaves stores a row.
func appendLeaves(dst []byte, row pq.Row) []byte {
	for _, leaf := range row {
		value := leaf.Bytes()
		dst = append(appendHead(dst, leaf.Kind(), leaf.RepetitionLevel(), leaf.DefinitionLevel(), len(value)), value...)
	}
	return dst
}

// gather adds the leaves of stored records to their columns. They share src's
// memory, and need not know their column. It panics on other bytes.
func gather(columns [][]pq.Value, src []byte) {
	for column := -1; len(src) > 0; {
		if src[1] == 0 {
			if column++; column == len(columns) {
				column = 0
			}
		}
		length, n := binary.Uvarint(src[3:])
		value := src[3+n:][:length]
		var leaf pq.Value
		switch kind := pq.Kind(src[0]) - 1; {
		case kind == pq.Int64:
			leaf = pq.Int64Value(int64(binary.LittleEndian.Uint64(value)))
		case kind == pq.ByteArray:
			leaf = pq.ByteArrayValue(value)
		case src[0] != 0:
			leaf = kind.Value(value)
		}
		if src[1]|src[2] != 0 {
			leaf = leaf.Level(int(src[1]), int(src[2]), column)
		}
		columns[column], src = append(columns[column], leaf), src[3+n+len(value):]
	}
}

// A flat is a struct whose fields are each one required column of the field's own
// kind. It is shredded several times faster than the library does it.
type flat []flatField

type flatField struct {
	index int
	kind  pq.Kind
	// perSecond is set for a time.
	perSecond int64
}

var plainKinds = map[reflect.Kind]pq.Kind{
	reflect.Bool: pq.Boolean, reflect.Int32: pq.Int32, reflect.Int64: pq.Int64, reflect.Int: pq.Int64,
	reflect.Float64: pq.Double, reflect.String: pq.ByteArray, reflect.Struct: pq.Int64,
}

// flatOf returns nil for any other struct.
func flatOf(t reflect.Type, s *pq.Schema) (fields flat) {
	for f := range t.Fields() {
		if !isStored(f) {
			continue
		} else if f.Anonymous || len(fields) == len(s.Fields()) {
			return nil
		}
		column := s.Fields()[len(fields)]
		kind, plain := plainKinds[f.Type.Kind()]
		if !plain || !column.Leaf() || !column.Required() || column.Type().Kind() != kind {
			return nil
		}
		field := flatField{index: f.Index[0], kind: kind}
		switch name := column.Type().String(); {
		case f.Type == timeType && strings.HasPrefix(name, "TIMESTAMP"):
			field.perSecond = perSecond(column.Type())
		case f.Type.Kind() == reflect.Struct, kind == pq.ByteArray && name != "STRING", strings.HasPrefix(name, "TIME("):
			return nil
		}
		fields = append(fields, field)
	}
	return fields
}

// append declines a time that may be too far off for its column.
func (fields flat) append(dst []byte, record reflect.Value) ([]byte, bool) {
	for _, f := range fields {
		var bits uint64
		size := 8
		switch v := record.Field(f.index); {
		case f.kind == pq.ByteArray:
			s := v.String()
			dst = append(appendHead(dst, f.kind, 0, 0, len(s)), s...)
			continue
		case f.perSecond != 0:
			t := codec.Pointer[time.Time](v)
			if max(t.Unix(), -t.Unix()) >= math.MaxInt64/int64(1e9) {
				return nil, false
			} else if bits = uint64(t.UnixNano()); f.perSecond != 1e9 {
				bits = uint64(t.Unix()*f.perSecond + int64(t.Nanosecond())*f.perSecond/1e9)
			}
		case f.kind == pq.Double:
			bits = math.Float64bits(v.Float())
		case f.kind == pq.Boolean:
			if size = 1; v.Bool() {
				bits = 1
			}
		case f.kind == pq.Int32:
			bits, size = uint64(v.Int()), 4
		default:
			bits = uint64(v.Int())
		}
		dst = binary.LittleEndian.AppendUint64(appendHead(dst, f.kind, 0, 0, size), bits)
		dst = dst[:len(dst)-8+size]
	}
	return dst, fields != nil
}
