// Package parquet is the format of Apache Parquet files. It stands apart from
// package format so that only the jobs that use it link its library.
package parquet

import (
	"bytes"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/klauspost/compress/s2"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/internal/codec"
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
		t.times = fieldsPreparer(reflect.TypeFor[T]())
		t.flat = flatOf(reflect.TypeFor[T](), t.schema)
		return nil
	})
	return t
}

type table[T any] struct {
	schema *pq.Schema
	flat   flat
	times  preparer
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

func (t *table[T]) Layout() framing.Layout[T] {
	layout := framing.Layout[T]{Ext: ".parquet", Table: t}
	if t.err == nil {
		// The schema's name is that of the Go type, which is free to change.
		_, columns, _ := strings.Cut(t.schema.String(), "{")
		layout.Shape = "Parquet with the columns {" + strings.Join(strings.Fields(columns), " ")
	}
	return layout
}

// Append shreds v now, so that a value Parquet cannot hold is one dead letter
// and not a file that can never be written.
func (t *table[T]) Append(dst []byte, v T) ([]byte, error) {
	if out, ok := t.flat.append(dst, codec.Borrow(&v)); ok {
		return out, nil
	}
	return t.shred(dst, v)
}

func (t *table[T]) shred(dst []byte, v T) ([]byte, error) {
	err := guard(func() error {
		err := t.times.prepare(reflect.ValueOf(&v).Elem())
		if err == nil {
			dst = appendLeaves(dst, t.schema.Deconstruct(make(pq.Row, 0, len(t.schema.Columns())), &v))
		}
		return err
	})
	return dst, err
}

func (t *table[T]) Decode(src []byte, v *T) error {
	return guard(func() error {
		columns := make([][]pq.Value, len(t.schema.Columns()))
		gather(columns, bytes.Clone(src))
		var row pq.Row
		for i, column := range columns {
			for _, leaf := range column {
				row = append(row, leaf.Level(leaf.RepetitionLevel(), leaf.DefinitionLevel(), i))
			}
		}
		return t.schema.Reconstruct(v, row)
	})
}

// quickSnappy is Snappy at its usual effort. The library's searches harder, which
// took a third of the sink's time.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

// Write hands the library a column of many records at a time.
func (t *table[T]) Write(w io.Writer, records framing.Records) error {
	const batchBytes = 16 << 10
	return guard(func() error {
		out := pq.NewWriter(w, t.schema, pq.Compression(quickSnappy{&pq.Snappy}))
		columns := make([][]pq.Value, len(t.schema.Columns()))
		var batch []byte
		var inGroup int
		flush := func() error {
			gather(columns, batch)
			for i, column := range out.ColumnWriters() {
				if _, err := column.WriteRowValues(columns[i]); err != nil {
					return err
				}
				columns[i] = columns[i][:0]
			}
			if inGroup, batch = inGroup+len(batch), batch[:0]; inGroup < groupBytes {
				return nil
			}
			inGroup = 0
			return out.Flush()
		}
		err := records(func(_ int, record []byte) error {
			if batch = append(batch, record...); len(batch) < batchBytes {
				return nil
			}
			return flush()
		})
		if err == nil && len(batch) > 0 {
			err = flush()
		}
		if err != nil {
			return err
		}
		return out.Close()
	})
}
