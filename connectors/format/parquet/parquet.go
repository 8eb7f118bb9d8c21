// Package parquet is the format of Apache Parquet files. It stands apart from
// package format so that only the jobs that use it link its library.
package parquet

import (
	"encoding/binary"
	"fmt"
	"io"
	"reflect"

	pq "github.com/parquet-go/parquet-go"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
)

// groupBytes bounds a row group, which is built in memory, before compression.
const groupBytes = 32 << 20

// Format is the format of a struct as a row of a Parquet file. Fields take the
// parquet tags of github.com/parquet-go/parquet-go, and match columns by exact
// name. Files are written with Snappy.
//
// It is for files only: the bytes that it makes of a single record are its own.
func Format[T any]() format.Format[T] {
	t := new(table[T])
	t.err = guard(func() error {
		if isRecursive(reflect.TypeFor[T](), nil) {
			return fmt.Errorf("%v contains itself, which no schema can describe", reflect.TypeFor[T]())
		}
		if typ := reflect.TypeFor[T](); typ.Kind() != reflect.Struct {
			return fmt.Errorf("a row of Parquet is a struct, and %v is not one", typ)
		}
		if t.schema = pq.SchemaOf(new(T)); len(t.schema.Columns()) == 0 {
			return fmt.Errorf("%v has no exported field", reflect.TypeFor[T]())
		}
		t.times = timeCheckOf(reflect.TypeFor[T](), "")
		return nil
	})
	return t
}

type table[T any] struct {
	schema *pq.Schema
	times  timeCheck
	err    error
}

// guard makes errors of the panics with which the library meets bad types and bad files.
func guard(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("parquet: %v", cause)
		}
	}()
	return f()
}

func (t *table[T]) Validate() error { return t.err }

func (t *table[T]) Layout() framing.Layout[T] { return framing.Layout[T]{Ext: ".parquet", Table: t} }

// Append shreds v now, so that a value Parquet cannot hold is one dead letter
// and not a file that can never be written. Each leaf value is:
//
//	kind+1, or 0 if null | repetition | definition | column: 2 bytes | length: 4 bytes | bytes
func (t *table[T]) Append(dst []byte, v T) ([]byte, error) {
	var row pq.Row
	err := guard(func() error {
		row = t.schema.Deconstruct(make(pq.Row, 0, len(t.schema.Columns())), &v)
		return t.times.check(reflect.ValueOf(&v).Elem())
	})
	if err != nil {
		return dst, err
	}
	for _, leaf := range row {
		dst = append(dst, byte(leaf.Kind()+1), byte(leaf.RepetitionLevel()), byte(leaf.DefinitionLevel()))
		dst = binary.BigEndian.AppendUint16(dst, uint16(leaf.Column()))
		at := len(dst)
		dst = leaf.AppendBytes(append(dst, 0, 0, 0, 0))
		binary.BigEndian.PutUint32(dst[at:], uint32(len(dst)-at-4))
	}
	return dst, nil
}

// leaves undoes Append. The row shares src's memory. It panics on other bytes.
func leaves(row pq.Row, src []byte) pq.Row {
	const head = 9
	for len(src) > 0 {
		var leaf pq.Value
		end := head + int(binary.BigEndian.Uint32(src[5:]))
		if src[0] != 0 {
			leaf = pq.Kind(src[0] - 1).Value(src[head:end])
		}
		row = append(row, leaf.Level(int(src[1]), int(src[2]), int(binary.BigEndian.Uint16(src[3:]))))
		src = src[end:]
	}
	return row
}

func (t *table[T]) Decode(src []byte, v *T) error {
	return guard(func() error { return t.schema.Reconstruct(v, leaves(nil, src).Clone()) })
}

func (t *table[T]) Write(w io.Writer, records framing.Records) error {
	return guard(func() error {
		out := pq.NewWriter(w, t.schema, pq.Compression(&pq.Snappy))
		rows, pending := make([]pq.Row, 1), 0
		err := records(func(_ int, record []byte) error {
			rows[0] = leaves(rows[0][:0], record)
			_, err := out.WriteRows(rows)
			if pending += len(record); err != nil || pending < groupBytes {
				return err
			}
			pending = 0
			return out.Flush()
		})
		if err != nil {
			return err
		}
		return out.Close()
	})
}
