// Package packed stands in front of vmihailenco/msgpack when it decodes. It refuses
// the integers that the library would wrap around without a word, and it is a short
// cut for flat structs.
package packed

import (
	"cmp"
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tinylib/msgp/msgp"
	"github.com/vmihailenco/msgpack/v5"
)

// A Plan is how the library maps values onto one type.
type Plan struct {
	typ reflect.Type
	// own is set for a type that decodes itself.
	own       bool
	key, elem *Plan
	// fields are a struct's in order, and names has every name that one answers to.
	fields []field
	names  map[string]*Plan
	flat   bool
}

type field struct {
	name  string
	index int
	*Plan
}

var timeType = reflect.TypeFor[time.Time]()

// Compile returns the plan of a type.
func Compile(t reflect.Type) *Plan { return compile(t, map[reflect.Type]*Plan{}) }

func compile(t reflect.Type, seen map[reflect.Type]*Plan) *Plan {
	if p := seen[t]; p != nil {
		return p
	}
	p := &Plan{typ: t, own: slices.ContainsFunc([]reflect.Type{
		reflect.TypeFor[msgpack.CustomDecoder](), reflect.TypeFor[msgpack.Unmarshaler](),
		reflect.TypeFor[encoding.BinaryUnmarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](),
	}, reflect.PointerTo(t).Implements)}
	switch seen[t] = p; {
	case p.own:
	case t.Kind() == reflect.Struct:
		p.addFields(seen)
	case t.Kind() == reflect.Map:
		p.key, p.elem = compile(t.Key(), seen), compile(t.Elem(), seen)
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		p.elem = compile(t.Elem(), seen)
	}
	return p
}

func (p *Plan) addFields(seen map[reflect.Type]*Plan) {
	p.names, p.flat = map[string]*Plan{}, true
	taken := func(f field) bool { return p.names[f.name] != nil }
	for f := range p.typ.Fields() {
		tag := strings.Split(strings.ReplaceAll(cmp.Or(f.Tag.Get("msgpack"), f.Tag.Get("json")), ", ", ","), ",")
		if tag[0] == "-" || !f.IsExported() && !f.Anonymous {
			continue
		}
		this, options := field{cmp.Or(tag[0], f.Name), f.Index[0], compile(f.Type, seen)}, tag[1:]
		p.flat = p.flat && !f.Anonymous && this.scalar() && !taken(this) && !strings.ContainsAny(this.name, "': ") &&
			!slices.ContainsFunc(options, func(o string) bool { return o != "omitempty" && o != "omitzero" })
		add, inner := []field{this}, this.target()
		if f.Anonymous && inner.names != nil && !slices.Contains(options, "noinline") &&
			(slices.Contains(options, "inline") || !slices.ContainsFunc(inner.fields, taken)) {
			add = slices.DeleteFunc(slices.Clone(inner.fields), taken)
		}
		for _, f := range add {
			p.fields, p.names[f.name] = append(p.fields, f), f.Plan
		}
		p.names[this.name] = this.Plan
		for _, option := range options {
			if alias, ok := strings.CutPrefix(option, "alias:"); ok {
				p.names[alias] = this.Plan
			}
		}
	}
}

// target looks through pointers.
func (p *Plan) target() *Plan {
	for p.typ.Kind() == reflect.Pointer && p.elem != nil {
		p = p.elem
	}
	return p
}

func (p *Plan) scalar() bool {
	k := p.typ.Kind()
	return p.typ == timeType || !p.own && (k >= reflect.Bool && k <= reflect.Uint64 || k == reflect.Float64 || k == reflect.String)
}

// Check refuses a well-formed value that has an integer which its place in the type
// cannot hold. It leaves every other mismatch to the library.
func (p *Plan) Check(src []byte) error {
	_, err := p.check(src)
	return err
}

func (p *Plan) check(src []byte) (rest []byte, err error) {
	if p == nil {
		return msgp.Skip(src)
	}
	var n uint32
	switch p = p.target(); {
	case p.own:
	case msgp.NextType(src) == msgp.IntType, msgp.NextType(src) == msgp.UintType:
		if err := p.holds(src); err != nil {
			return nil, err
		}
	case msgp.NextType(src) == msgp.ArrayType:
		n, src, err = msgp.ReadArrayHeaderBytes(src)
		for i := 0; i < int(n) && err == nil; i++ {
			if i < len(p.fields) {
				src, err = p.fields[i].checkAs(p.fields[i].name, src)
			} else {
				src, err = p.elem.check(src)
			}
		}
		return src, err
	case msgp.NextType(src) == msgp.MapType:
		n, src, err = msgp.ReadMapHeaderBytes(src)
		for ; n > 0 && err == nil; n-- {
			name, _, _ := msgp.ReadMapKeyZC(src) // A key that is no text names no field.
			if src, err = p.key.check(src); err == nil && p.names != nil {
				src, err = p.names[string(name)].checkAs(string(name), src)
			} else if err == nil {
				src, err = p.elem.check(src)
			}
		}
		return src, err
	}
	return msgp.Skip(src)
}

func (p *Plan) checkAs(name string, src []byte) ([]byte, error) {
	rest, err := p.check(src)
	if err != nil {
		return nil, fmt.Errorf("field %q: %w", name, err)
	}
	return rest, nil
}

func (p *Plan) holds(integer []byte) error {
	signed, _, notSigned := msgp.ReadInt64Bytes(integer)
	unsigned, _, notUnsigned := msgp.ReadUint64Bytes(integer)
	// The library reads an integer for a float as an int64.
	switch zero := reflect.Zero(p.typ); {
	case notSigned != nil && (zero.CanInt() || zero.CanFloat()), zero.CanUint() && unsigned > math.MaxInt64 && p.typ.OverflowUint(unsigned):
		return fmt.Errorf("%d does not fit %v; make the field a uint64", unsigned, p.typ)
	case zero.CanInt() && p.typ.OverflowInt(signed), zero.CanUint() && (notUnsigned != nil || p.typ.OverflowUint(unsigned)):
		return fmt.Errorf("%d does not fit %v; make the field an int64", signed, p.typ)
	}
	return nil
}
