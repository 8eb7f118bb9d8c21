package codec

import (
	"math"
	"time"
	"unsafe"
)

// append writes the n consecutive values at first, which lie inside depth others.
func (p *plan) append(dst []byte, first unsafe.Pointer, n, depth int) ([]byte, error) {
	return p.appendRun(p, dst, first, n, depth)
}

func (*plan) appendInt64s(dst []byte, first unsafe.Pointer, n, _ int) ([]byte, error) {
	for k := range n {
		if i := *(*int64)(nth(first, k, 8)); i >= 0 {
			dst = appendUint(dst, uint64(i))
		} else {
			dst = appendNegative(dst, i)
		}
	}
	return dst, nil
}

// appendOthers is append for the ops that have no loop of their own.
func (p *plan) appendOthers(dst []byte, first unsafe.Pointer, n, depth int) (_ []byte, err error) {
	for i := range n {
		switch v := nth(first, i, p.size); p.op {
		case opInt:
			dst = appendInt(dst, loadInt(v, p.size))
		case opUint:
			dst = appendUint(dst, loadUint(v, p.size))
		case opBool:
			dst = appendBool(dst, *(*bool)(v))
		case opFloat32:
			dst = be.AppendUint32(append(dst, codeFloat32), math.Float32bits(*(*float32)(v)))
		case opFloat64:
			dst = appendFloat64(dst, *(*float64)(v))
		case opString:
			dst, err = appendBlob(dst, strs, *(*string)(v))
		case opTime:
			dst, err = appendTime(dst, *(*time.Time)(v))
		case opByteArray:
			dst, err = appendBlob(dst, bins, unsafe.Slice((*byte)(v), p.len))
		case opMarshal:
			dst, err = p.appendMarshaled(dst, v, depth)
		case opArray:
			dst, err = p.elem.appendArray(dst, v, p.len, depth)
		default:
			dst, err = p.appendNullable(dst, v, depth)
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// appendStructs is append for structs. It repeats the commonest cases, to spare those fields a call.
func (p *plan) appendStructs(dst []byte, first unsafe.Pointer, n, depth int) (_ []byte, err error) {
	if depth >= MaxDepth && n > 0 {
		return nil, errDepth
	}
	fields := p.fields
	for i := range n {
		if len(fields) < 16 {
			dst = append(dst, codeFixArray+byte(len(fields)))
		} else if dst, err = arrays.appendLen(dst, len(fields)); err != nil {
			return nil, err
		}
		base := nth(first, i, p.size)
		for j := range fields {
			f := &fields[j]
			switch v := unsafe.Add(base, f.offset); {
			case f.op == opInt64 && *(*int64)(v) >= 0:
				dst = appendUint(dst, *(*uint64)(v))
			case f.op == opString && len(*(*string)(v)) < 32:
				s := *(*string)(v)
				dst = append(append(dst, codeFixStr+byte(len(s))), s...)
			case f.op == opFloat64:
				dst = appendFloat64(dst, *(*float64)(v))
			case f.op == opTime && (*time.Time)(v).Location() == time.UTC:
				dst = appendTimestamp(dst, *(*time.Time)(v))
			default:
				if dst, err = f.plan.append(dst, v, 1, depth+1); err != nil {
					return nil, inField(f.name, err)
				}
			}
		}
	}
	return dst, nil
}

// appendArray writes an array of the n values at first.
func (p *plan) appendArray(dst []byte, first unsafe.Pointer, n, depth int) ([]byte, error) {
	if depth >= MaxDepth {
		return nil, errDepth
	}
	dst, err := arrays.appendLen(dst, n)
	if err != nil {
		return nil, err
	}
	return p.append(dst, first, n, depth+1)
}

// appendNullable writes a slice, map or pointer. Each is nil if its first word is.
func (p *plan) appendNullable(dst []byte, v unsafe.Pointer, depth int) ([]byte, error) {
	to := target(v)
	if to == nil {
		return append(dst, codeNil), nil
	}
	switch p.op {
	case opBytes:
		return appendBlob(dst, bins, *(*[]byte)(v))
	case opSlice:
		return p.elem.appendArray(dst, to, (*sliceHeader)(v).len, depth)
	case opMap:
		return p.appendMap(dst, v, depth)
	case opBox:
		return p.elem.appendArray(dst, to, 1, depth)
	}
	return p.elem.append(dst, to, 1, depth)
}
