package codec

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"
)

// A marshaler is a pair of methods by which a type writes and reads itself.
type marshaler struct {
	kind           Kind
	frame          *family // nil if the methods speak MessagePack themselves
	writer, reader reflect.Type
	marshal        func(v any) ([]byte, error)
	unmarshal      func(v any, b []byte) error
}

func newMarshaler[W, R any](kind Kind, frame *family, w func(W) ([]byte, error), r func(R, []byte) error) *marshaler {
	return &marshaler{
		kind: kind, frame: frame, writer: reflect.TypeFor[W](), reader: reflect.TypeFor[R](),
		marshal:   func(v any) ([]byte, error) { return w(v.(W)) },
		unmarshal: func(v any, b []byte) error { return r(v.(R), b) },
	}
}

// marshalers are in order of preference, which is that of vmihailenco/msgpack.
var marshalers = []*marshaler{
	newMarshaler(kindMsgpack, nil, encodeCustom, decodeCustom),
	newMarshaler(kindMsgpack, nil, msgpack.Marshaler.MarshalMsgpack, msgpack.Unmarshaler.UnmarshalMsgpack),
	newMarshaler(kindBinary, bins, encoding.BinaryMarshaler.MarshalBinary, encoding.BinaryUnmarshaler.UnmarshalBinary),
	newMarshaler(kindText, strs, encoding.TextMarshaler.MarshalText, encoding.TextUnmarshaler.UnmarshalText),
}

func encodeCustom(v msgpack.CustomEncoder) ([]byte, error) {
	var buf bytes.Buffer
	err := v.EncodeMsgpack(msgpack.NewEncoder(&buf))
	return buf.Bytes(), err
}

func decodeCustom(v msgpack.CustomDecoder, b []byte) error {
	return v.DecodeMsgpack(msgpack.NewDecoder(bytes.NewReader(b)))
}

// marshalerOf returns t's own marshaler, or nil.
func marshalerOf(t reflect.Type) *marshaler {
	for _, m := range marshalers {
		if declares(t, m.writer) && declares(t, m.reader) {
			return m
		}
	}
	return nil
}

// appendMarshaled calls the method on a copy, since v may be borrowed.
func (p *plan) appendMarshaled(dst []byte, v unsafe.Pointer, depth int) ([]byte, error) {
	c := reflect.New(p.typ)
	c.Elem().Set(valueAt(p.typ, v))
	b, err := p.marshaler.marshal(c.Interface())
	if err != nil {
		return nil, fmt.Errorf("marshal %v: %w", p.typ, err)
	}
	if frame := p.marshaler.frame; frame != nil {
		return appendBlob(dst, frame, b)
	}
	rest, err := skip(b, depth)
	if err == nil && len(rest) > 0 {
		err = errors.New("more follows the first")
	}
	if err != nil {
		return nil, fmt.Errorf("marshal %v: want exactly one MessagePack value: %w", p.typ, err)
	}
	return append(dst, b...), nil
}

// decodeMarshaled gives the method a copy of its bytes, which it may keep, and survives its panic.
func (p *plan) decodeMarshaled(src []byte, v unsafe.Pointer, depth int) (rest []byte, err error) {
	var b []byte
	if frame := p.marshaler.frame; frame != nil {
		b, rest, err = frame.readBlob(src)
	} else {
		rest, err = skip(src, depth)
		b = src[:len(src)-len(rest)]
	}
	if err != nil {
		return nil, err
	}
	defer func() {
		if r := recover(); r != nil {
			rest, err = nil, fmt.Errorf("unmarshal %v: panic: %v", p.typ, r)
		}
	}()
	c := reflect.New(p.typ)
	if err := p.marshaler.unmarshal(c.Interface(), bytes.Clone(b)); err != nil {
		return nil, fmt.Errorf("unmarshal %v: %w", p.typ, err)
	}
	valueAt(p.typ, v).Set(c.Elem())
	return rest, nil
}
