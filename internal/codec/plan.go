package codec

import (
	"fmt"
	"reflect"
	"sync"
	"time"
	"unsafe"
)

// An op is one way to write and read a value.
type op uint8

const (
	opInvalid op = iota
	opInt64      // apart from the other signed integers, as the commonest field by far
	opInt
	opUint
	opBool
	opFloat32
	opFloat64
	opString
	opTime
	opBytes
	opByteArray
	opMarshal
	opPointer
	opSkip // a stored field that the type has lost

	// The ops from here on add a level of nesting.
	opStruct
	opArray
	opSlice
	opMap
	opBox // a pointer to what can itself be nil
)

// A plan says how to write and read the values of one type. The plans of a recursive type form a cycle.
type plan struct {
	op   op
	kind Kind
	typ  reflect.Type
	size uintptr
	min  int // no value is encoded in fewer bytes

	appendRun, decodeRun loop

	len       int // of an array
	key, elem *plan
	fields    []field
	marshaler *marshaler
	entries   *sync.Pool // of *entries, for a map
}

// A loop writes to b, or reads from it, the n consecutive values at first.
type loop func(p *plan, b []byte, first unsafe.Pointer, n, depth int) ([]byte, error)

func (o op) loops() (appendRun, decodeRun loop) {
	switch o {
	case opInt64:
		return (*plan).appendInt64s, (*plan).decodeInt64s
	case opStruct:
		return (*plan).appendStructs, (*plan).decodeStructs
	}
	return (*plan).appendOthers, (*plan).decodeOthers
}

// A field is a struct's member, with its plan.
type field struct {
	op     op // plan.op, a load nearer
	offset uintptr
	plan   *plan
	name   string
}

// A compiler holds the plans made so far, finished or not.
type compiler map[reflect.Type]*plan

// compile returns the plan for t. Errors call it path.
func (c compiler) compile(t reflect.Type, path string) (*plan, error) {
	if p := c[t]; p != nil {
		return p, nil
	}
	p := &plan{typ: t, size: t.Size(), min: 1, marshaler: marshalerOf(t)}
	p.op, p.kind = classify(t)
	p.appendRun, p.decodeRun = p.op.loops()
	c[t] = p
	var err error
	switch p.op {
	case opInvalid:
		err = fmt.Errorf("cannot encode %s: %s, or tag the field `msgpack:\"-\"` to leave it out", path, whyNot(t))
	case opByteArray:
		p.len = t.Len()
	case opArray:
		p.len = t.Len()
		p.elem, err = c.compile(t.Elem(), path+"[]")
	case opSlice:
		p.elem, err = c.compile(t.Elem(), path+"[]")
	case opPointer:
		if p.elem, err = c.compile(t.Elem(), path); err == nil && p.elem.kind.nullable() {
			p.op = opBox
		}
	case opMap:
		p.entries = &sync.Pool{New: func() any { return &entries{key: newCell(t.Key()), elem: newCell(t.Elem())} }}
		if p.key, err = c.compile(t.Key(), path+"[key]"); err == nil {
			p.elem, err = c.compile(t.Elem(), path+"[]")
		}
	case opStruct:
		p.fields, err = c.compileFields(t, path)
	}
	if err != nil {
		return nil, err
	}
	p.measure()
	return p, nil
}

func (c compiler) compileFields(t reflect.Type, path string) ([]field, error) {
	members, err := membersOf(t, path)
	if err != nil {
		return nil, err
	}
	fields := make([]field, len(members))
	for i, m := range members {
		p, err := c.compile(m.typ, path+"."+m.path)
		if err != nil {
			return nil, err
		}
		fields[i] = field{op: p.op, offset: m.offset, plan: p, name: m.name}
	}
	return fields, nil
}

// measure sets p.min. An unfinished part counts for one byte, which keeps it a lower bound.
func (p *plan) measure() {
	p.min = 1
	switch p.op {
	case opByteArray:
		p.min += p.len
	case opArray:
		p.min += p.len * p.elem.min
	case opStruct:
		for _, f := range p.fields {
			p.min += f.plan.min
		}
	}
}

func classify(t reflect.Type) (op, Kind) {
	if m := marshalerOf(t); m != nil && t != reflect.TypeFor[time.Time]() {
		return opMarshal, m.kind
	}
	switch k := t.Kind(); k {
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		if t.Size() == 8 {
			return opInt64, kindInt64
		}
		return opInt, Kind(fmt.Sprint("int", t.Bits()))
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return opUint, Kind(fmt.Sprint("uint", t.Bits()))
	case reflect.Bool:
		return opBool, kindBool
	case reflect.Float32:
		return opFloat32, kindFloat32
	case reflect.Float64:
		return opFloat64, kindFloat64
	case reflect.String:
		return opString, kindString
	case reflect.Pointer:
		return opPointer, kindPointer
	case reflect.Map:
		return opMap, kindMap
	case reflect.Slice:
		if isByte(t.Elem()) {
			return opBytes, kindBytes
		}
		return opSlice, kindSlice
	case reflect.Array:
		if isByte(t.Elem()) {
			return opByteArray, kindByteArray
		}
		return opArray, kindArray
	case reflect.Struct:
		if isTime(t) {
			return opTime, kindTime
		}
		return opStruct, kindStruct
	}
	return opInvalid, ""
}

func isByte(t reflect.Type) bool { return t.Kind() == reflect.Uint8 && marshalerOf(t) == nil }

// whyNot says what is wrong with a type that classify refused, and what to use instead.
func whyNot(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Interface:
		return fmt.Sprintf("%v is an interface; use a concrete type (json.RawMessage holds free-form data)", t)
	case reflect.Complex64, reflect.Complex128:
		return fmt.Sprintf("MessagePack has no %v; use two floats", t.Kind())
	}
	return fmt.Sprintf("a %v has no meaning outside its process; keep plain data instead", t.Kind())
}
