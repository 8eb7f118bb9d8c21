package format

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/goccy/go-json"
	jsonv2 "github.com/goccy/go-json/v2"

	"github.com/tideway/tideway/connectors/internal/cells"
	"github.com/tideway/tideway/connectors/internal/flatjson"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/internal/codec"
)

var (
	errNotUTF8    = errors.New("the text is not UTF-8; save the input as UTF-8")
	byteOrderMark = []byte("\uFEFF")
)

// JSON is the format of one JSON value per message, and of JSON Lines in a
// file. It follows encoding/json, tags included, except that:
//   - it refuses a bare null, and text that is not UTF-8;
//   - a number in an interface is a json.Number, which keeps its digits;
//   - a time may be any like 2006-01-02 15:04:05+0700, and is UTC if it names no zone.
func JSON[T any]() Format[T] {
	t := reflect.TypeFor[T]()
	return &jsonFormat[T]{flat: flatjson.Compile(t), untyped: holdsInterface(t, map[reflect.Type]bool{})}
}

type jsonFormat[T any] struct {
	flat    *flatjson.Codec // nil unless T is flat
	untyped bool
}

func (f *jsonFormat[T]) Append(dst []byte, v T) ([]byte, error) {
	if f.flat != nil {
		if out, ok := f.flat.Append(dst, codec.Borrow(&v)); ok {
			return out, nil
		}
	}
	return appendJSON(dst, v)
}

// appendJSON stands apart so that only its own copy of v moves to the heap.
func appendJSON[T any](dst []byte, v T) ([]byte, error) {
	// The pointer finds marshalers with either kind of receiver.
	encoded, err := json.MarshalWithOption(&v, json.DisableHTMLEscape())
	return append(dst, encoded...), err
}

func (f *jsonFormat[T]) Decode(src []byte, v *T) error {
	if f.flat != nil {
		if f.flat.Decode(src, reflect.ValueOf(v).Elem()) {
			return nil
		}
		*v = *new(T)
	}
	src = bytes.TrimPrefix(bytes.TrimSpace(src), byteOrderMark)
	switch {
	case !utf8.Valid(src):
		return errNotUTF8
	case string(src) == "null":
		return errors.New("null is not a record")
	}
	if !f.untyped && json.Unmarshal(src, v) == nil {
		return nil
	}
	*v = *new(T)
	err := jsonv2.Unmarshal(src, v, careful)
	if err != nil && bytes.HasPrefix(src, []byte("[")) && reflect.TypeFor[T]().Kind() == reflect.Struct {
		return errors.New("want an object per line or message, not an array; convert a file that is one array with jq -c '.[]'")
	} else if err != nil && bytes.Contains(src, []byte("}\r{")) {
		return errors.New("its lines end with a lone carriage return; save the input with LF or CRLF")
	} else if err != nil && !json.Valid(src) {
		return fmt.Errorf("want one whole JSON value per line or message: %w", err)
	}
	return err
}

// careful decodes with the rules for numbers and times that [JSON] lists. That is several
// times slower, so it is only for types with an interface, and for what was refused without.
var careful = jsonv2.JoinOptions(json.DefaultOptionsV1(), jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
	jsonv2.UnmarshalFunc(func(src []byte, v *any) error {
		d := json.NewDecoder(bytes.NewReader(src))
		d.UseNumber()
		return d.Decode(v)
	}),
	jsonv2.UnmarshalFunc(func(src []byte, t *time.Time) error {
		var text *string
		err := json.Unmarshal(src, &text)
		if err == nil && text != nil {
			*t, err = cells.ParseISO(*text, time.UTC)
		}
		if err != nil {
			return fmt.Errorf("%.40s is not a time like 2006-01-02T15:04:05Z; read any other form into a string or int64 field, and convert it", src)
		}
		return nil
	}),
)))

func (f *jsonFormat[T]) Layout() framing.Layout[T] {
	return framing.Lines("JSON Lines", ".jsonl", framing.CutFilledLine, f.Decode)
}

func holdsInterface(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return holdsInterface(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if (field.IsExported() || field.Anonymous) && holdsInterface(field.Type, seen) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Interface
}
