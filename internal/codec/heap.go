package codec

import (
	"reflect"
	"unsafe"
)

// A measurer adds up the heap behind one value.
type measurer struct {
	seen map[visit]bool // only what could be part of a cycle
	// depth stops a long chain, which cannot be stored anyway, from overflowing the stack.
	depth int
}

func (m *measurer) heap(l *layout, v unsafe.Pointer) (n int) {
	switch l.kind {
	case reflect.String:
		return len(*(*string)(v))
	case reflect.Struct:
		for _, p := range l.parts {
			if p.deep {
				n += m.heap(p.layout, unsafe.Add(v, p.offset))
			}
		}
	case reflect.Array:
		return m.elements(l.elem, v, l.len)
	case reflect.Interface:
		if target(v) != nil {
			return m.boxed(valueAt(l.typ, v).Elem())
		}
	case reflect.Pointer:
		if m.enter(l, v) {
			return int(l.elem.size) + m.elements(l.elem, target(v), 1)
		}
	case reflect.Slice:
		if s := (*sliceHeader)(v); m.enter(l, v) {
			return s.cap*int(l.elem.size) + m.elements(l.elem, s.data, s.len)
		}
	case reflect.Map:
		if m.enter(l, v) {
			return m.entries(l, v)
		}
	}
	return n
}

// enter reports whether the pointer, slice or map at v leads to something still to be counted.
func (m *measurer) enter(l *layout, v unsafe.Pointer) bool {
	if target(v) == nil || !l.cyclic {
		return target(v) != nil
	}
	at := l.visit(v)
	if m.seen[at] {
		return false
	}
	if m.seen == nil {
		m.seen = map[visit]bool{}
	}
	m.seen[at] = true
	return true
}

func (m *measurer) elements(l *layout, first unsafe.Pointer, count int) (n int) {
	if l.deep && m.depth <= MaxDepth {
		m.depth++
		for i := range count {
			n += m.heap(l, nth(first, i, l.size))
		}
		m.depth--
	}
	return n
}

func (m *measurer) boxed(v reflect.Value) int {
	l := layoutOf(v.Type())
	if !l.deep {
		return int(l.size)
	}
	c := newCell(l.typ)
	c.Set(v)
	return int(l.size) + m.heap(l, c.at)
}

// entries estimates Go's map: a header, then slots with a control byte each, at least 8 and about two thirds full.
func (m *measurer) entries(l *layout, v unsafe.Pointer) int {
	const header = 48
	count := mapLen(v)
	if count == 0 {
		return header
	}
	n := header + max(8, count*3/2)*int(l.key.size+l.elem.size+1)
	if !l.key.deep && !l.elem.deep {
		return n
	}
	key, elem := newCell(l.key.typ), newCell(l.elem.typ)
	for it := valueAt(l.typ, v).MapRange(); it.Next(); {
		key.SetIterKey(it)
		elem.SetIterValue(it)
		n += m.heap(l.key, key.at) + m.heap(l.elem, elem.at)
	}
	return n
}
