package packed

import (
	"reflect"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/tideway/tideway/internal/codec"
)

// DecodeFlat fills a struct of strings, numbers, booleans and times from a map, as
// the library would, or declines. It may then have set some fields.
func (p *Plan) DecodeFlat(src []byte, into reflect.Value) bool {
	if !p.flat {
		return false
	}
	n, src, err := msgp.ReadMapHeaderBytes(src)
	for ; n > 0 && err == nil; n-- {
		var name []byte
		var ok bool
		if name, src, err = msgp.ReadStringZC(src); err != nil {
			return false
		} else if f := p.find(name); f == nil {
			src, err = msgp.Skip(src)
		} else if src, ok = set(into.Field(f.index), src); !ok {
			return false
		}
	}
	return err == nil
}

func (p *Plan) find(name []byte) *field {
	for i := range p.fields {
		if p.fields[i].name == string(name) {
			return &p.fields[i]
		}
	}
	return nil
}

func set(to reflect.Value, src []byte) (rest []byte, ok bool) {
	switch {
	case to.Kind() == reflect.String:
		s, rest, err := msgp.ReadStringBytes(src)
		to.SetString(s)
		return rest, err == nil
	case to.Kind() == reflect.Struct:
		const fixExt4, fixExt8, timestamp = 0xd6, 0xd7, 0xff
		if len(src) < 2 || src[0] != fixExt4 && src[0] != fixExt8 || src[1] != timestamp {
			return nil, false
		}
		t, rest, err := msgp.ReadTimeBytes(src)
		*codec.Pointer[time.Time](to) = t
		return rest, err == nil
	case to.CanInt():
		n, rest, err := msgp.ReadInt64Bytes(src)
		to.SetInt(n)
		return rest, err == nil && to.Int() == n
	case to.CanUint():
		n, rest, err := msgp.ReadUint64Bytes(src)
		to.SetUint(n)
		return rest, err == nil && to.Uint() == n
	case to.CanFloat():
		x, rest, err := msgp.ReadFloat64Bytes(src)
		to.SetFloat(x)
		return rest, err == nil
	}
	b, rest, err := msgp.ReadBoolBytes(src)
	to.SetBool(b)
	return rest, err == nil
}
