package codec

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"time"
	"unsafe"
)

// decode fills the n consecutive values at first, which are zero and lie inside depth others.
func (p *plan) decode(src []byte, first unsafe.Pointer, n, depth int) ([]byte, error) {
	return p.decodeRun(p, src, first, n, depth)
}

func (*plan) decodeInt64s(src []byte, first unsafe.Pointer, n, _ int) (_ []byte, err error) {
	for i := range n {
		v := (*int64)(nth(first, i, 8))
		if u, size := peekNatural(src); size > 0 {
			*v, src = int64(u), src[size:]
		} else if *v, src, err = readInt(src, 8); err != nil {
			return nil, err
		}
	}
	return src, nil
}

// decodeOthers is decode for the ops that have no loop of their own.
func (p *plan) decodeOthers(src []byte, first unsafe.Pointer, n, depth int) (_ []byte, err error) {
	for i := range n {
		switch v := nth(first, i, p.size); p.op {
		case opInt:
			var x int64
			x, src, err = readInt(src, p.size)
			storeUint(v, p.size, uint64(x))
		case opUint:
			var x uint64
			x, src, err = readUint(src, p.size)
			storeUint(v, p.size, x)
		case opBool:
			*(*bool)(v), src, err = readBool(src)
		case opFloat32:
			*(*float32)(v), src, err = readFloat32(src)
		case opFloat64:
			*(*float64)(v), src, err = readFloat64(src)
		case opString:
			var b []byte
			b, src, err = strs.readBlob(src)
			*(*string)(v) = string(b)
		case opTime:
			src, err = readTime(src, (*time.Time)(v))
		case opByteArray:
			src, err = readByteArray(src, unsafe.Slice((*byte)(v), p.len))
		case opMarshal:
			src, err = p.decodeMarshaled(src, v, depth)
		case opArray:
			src, err = p.decodeArray(src, v, depth)
		case opSkip:
			src, err = skip(src, depth)
		default:
			src, err = p.decodeNullable(src, v, depth)
		}
		if err != nil {
			return nil, err
		}
	}
	return src, nil
}

// decodeStructs is decode for structs. It repeats the commonest cases, to spare those fields a call.
func (p *plan) decodeStructs(src []byte, first unsafe.Pointer, n, depth int) (_ []byte, err error) {
	if depth >= MaxDepth && n > 0 {
		return nil, errDepth
	}
	fields := p.fields
	for i := range n {
		if len(fields) < 16 && startsWith(src, codeFixArray+byte(len(fields))) {
			src = src[1:]
		} else if src, err = readTuple(src, len(fields)); err != nil {
			return nil, err
		}
		base := nth(first, i, p.size)
		for j := range fields {
			f := &fields[j]
			v := unsafe.Add(base, f.offset)
			switch {
			case f.op == opInt64:
				if u, size := peekNatural(src); size > 0 {
					*(*uint64)(v), src = u, src[size:]
					continue
				}
			case f.op == opString && len(src) > 0:
				if size := int(src[0] - codeFixStr); size < 32 && size < len(src) {
					*(*string)(v), src = string(src[1:1+size]), src[1+size:]
					continue
				}
			case f.op == opFloat64 && len(src) > 8 && src[0] == codeFloat64:
				*(*float64)(v), src = math.Float64frombits(be.Uint64(src[1:])), src[9:]
				continue
			case f.op == opTime:
				if rest, err := readTime(src, (*time.Time)(v)); err == nil {
					src = rest
					continue
				}
			}
			if src, err = f.plan.decode(src, v, 1, depth+1); err != nil {
				return nil, inField(f.name, err)
			}
		}
	}
	return src, nil
}

func readByteArray(src, into []byte) ([]byte, error) {
	b, src, err := bins.readBlob(src)
	if err == nil && len(b) != len(into) {
		return nil, fmt.Errorf("want %d bytes, found %d", len(into), len(b))
	}
	copy(into, b)
	return src, err
}

func (p *plan) decodeArray(src []byte, v unsafe.Pointer, depth int) ([]byte, error) {
	if depth >= MaxDepth {
		return nil, errDepth
	}
	src, err := readTuple(src, p.len)
	if err != nil {
		return nil, err
	}
	return p.elem.decode(src, v, p.len, depth+1)
}

// decodeNullable reads a slice, map or pointer.
func (p *plan) decodeNullable(src []byte, v unsafe.Pointer, depth int) (_ []byte, err error) {
	if startsWith(src, codeNil) {
		return src[1:], nil
	}
	if p.op >= opStruct && depth >= MaxDepth {
		return nil, errDepth
	}
	switch p.op {
	case opBytes:
		b, src, err := bins.readBlob(src)
		*(*[]byte)(v) = bytes.Clone(b)
		return src, err
	case opSlice:
		return p.decodeSlice(src, v, depth+1)
	case opMap:
		return p.decodeMap(src, v, depth+1)
	case opBox:
		if src, err = readTuple(src, 1); err != nil {
			return nil, err
		}
		depth++
	}
	if len(src) < p.elem.min {
		return nil, errShort
	}
	to := reflect.New(p.elem.typ).UnsafePointer()
	*(*unsafe.Pointer)(v) = to
	return p.elem.decode(src, to, 1, depth)
}

func (p *plan) decodeSlice(src []byte, v unsafe.Pointer, depth int) ([]byte, error) {
	n, src, err := arrays.readLen(src)
	if err != nil {
		return nil, err
	}
	elem := p.elem
	if n > len(src)/elem.min {
		return nil, errShort
	}
	first := makeSlice(p.typ, v, n)
	if elem.op < opPointer {
		return elem.decode(src, first, n, depth)
	}
	for i := range n {
		if src, err = elem.decodeLeaving((n-1-i)*elem.min, src, nth(first, i, elem.size), depth); err != nil {
			return nil, err
		}
	}
	return src, nil
}

// decodeLeaving reads one value without showing it the last owed bytes of src, which later items need.
// Otherwise every level of a nested value could claim the whole input, and allocate to match.
func (p *plan) decodeLeaving(owed int, src []byte, v unsafe.Pointer, depth int) ([]byte, error) {
	end := len(src) - owed
	if end < 0 {
		return nil, errShort
	}
	rest, err := p.decode(src[:end], v, 1, depth)
	if err != nil {
		return nil, err
	}
	return src[end-len(rest):], nil
}
