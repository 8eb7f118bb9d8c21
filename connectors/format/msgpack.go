package format

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/tinylib/msgp/msgp"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/connectors/internal/packed"
)

// MessagePack is the format of one MessagePack value per message, and of values
// laid end to end in a file. A struct is a map of its fields, named by their
// msgpack tags or else their json tags. It follows vmihailenco/msgpack: a time
// keeps its instant but not its zone. An integer that its field cannot hold is refused.
func MessagePack[T any]() Format[T] { return messagePack[T]{packed.Compile(reflect.TypeFor[T]())} }

type messagePack[T any] struct{ plan *packed.Plan }

func (messagePack[T]) Append(dst []byte, v T) ([]byte, error) {
	out, e := bytes.NewBuffer(dst), msgpack.GetEncoder()
	defer msgpack.PutEncoder(e)
	e.Reset(out)
	e.SetCustomStructTag("json")
	e.SetSortMapKeys(true)
	e.UseCompactInts(true)
	if err := e.Encode(&v); err != nil {
		return dst, err
	}
	return out.Bytes(), nil
}

// Decode measures the value first, because the decoder allocates whatever a header claims.
func (m messagePack[T]) Decode(src []byte, v *T) error {
	rest, err := msgp.Skip(src)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%d bytes follow it", len(rest))
	}
	if err != nil {
		return fmt.Errorf("want one whole MessagePack value: %w", err)
	}
	return m.decodeWhole(src, v)
}

func (m messagePack[T]) decodeWhole(src []byte, v *T) (err error) {
	if msgp.IsNil(src) {
		return errors.New("nil is not a record")
	}
	if m.plan.DecodeFlat(src, reflect.ValueOf(v).Elem()) {
		return nil
	} else if err := m.plan.Check(src); err != nil {
		return err
	}
	*v = *new(T)
	defer func() { // the decoder panics on some values, such as a list for a map's key
		if cause := recover(); cause != nil {
			err = fmt.Errorf("msgpack: %v", cause)
		}
	}()
	d := msgpack.GetDecoder()
	defer msgpack.PutDecoder(d)
	d.Reset(bytes.NewReader(src))
	d.SetCustomStructTag("json")
	return d.Decode(v)
}

func (m messagePack[T]) Layout() framing.Layout[T] {
	return framing.Layout[T]{Ext: ".msgpack", Shape: "MessagePack", Body: framing.Body[T]{Cut: cutMessagePack, Decode: m.decodeWhole}}
}

func cutMessagePack(data []byte, end bool) (int, []byte, error) {
	rest, err := msgp.Skip(data)
	switch short := errors.Is(err, msgp.ErrShortBytes); {
	case short && !end:
		return 0, nil, nil
	case short:
		return 0, nil, errors.New("the input ends in the middle of a MessagePack value")
	case err != nil:
		return 0, nil, fmt.Errorf("the input is not MessagePack from here on: %w", err)
	}
	n := len(data) - len(rest)
	return n, data[:n], nil
}
