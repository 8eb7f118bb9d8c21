package codec

import (
	"reflect"
	"unsafe"
)

// A cloner turns one shallow copy into a deep one.
type cloner struct {
	copies map[visit]unsafe.Pointer // only what could be part of a cycle
	// What lies too deep for the stack is left for later.
	depth int
	later []run
}

// A run is some values side by side, on the heap.
type run struct {
	*layout
	first unsafe.Pointer
	count int
}

// fill detaches a new copy.
func (c *cloner) fill(r run) {
	if c.depth > MaxDepth {
		c.later = append(c.later, r)
		return
	}
	c.depth++
	c.elements(r.layout, r.first, r.count)
	for c.depth == 1 && len(c.later) > 0 {
		r, c.later = c.later[len(c.later)-1], c.later[:len(c.later)-1]
		c.elements(r.layout, r.first, r.count)
	}
	c.depth--
}

// detach replaces all that the value at v shares with copies.
func (c *cloner) detach(l *layout, v unsafe.Pointer) {
	if !l.shared {
		return
	}
	switch l.kind {
	case reflect.Struct:
		for _, p := range l.parts {
			c.detach(p.layout, unsafe.Add(v, p.offset))
		}
	case reflect.Array:
		c.elements(l.elem, v, l.len)
	case reflect.Interface:
		if target(v) != nil {
			c.boxed(valueAt(l.typ, v))
		}
	default:
		if target(v) != nil {
			c.reference(l, v)
		}
	}
}

func (c *cloner) elements(l *layout, first unsafe.Pointer, count int) {
	if l.shared {
		for i := range count {
			c.detach(l, nth(first, i, l.size))
		}
	}
}

func (c *cloner) boxed(iface reflect.Value) {
	if l := layoutOf(iface.Elem().Type()); l.shared {
		inner := newCell(l.typ)
		inner.Set(iface.Elem())
		c.detach(l, inner.at)
		iface.Set(inner.Value)
	}
}

// reference detaches a pointer, slice or map that is not nil. It notes each copy before filling it, so
// that a cycle closes on the copy.
func (c *cloner) reference(l *layout, v unsafe.Pointer) {
	at := l.visit(v)
	if to, ok := c.copies[at]; ok {
		l.point(v, to)
		return
	}
	switch l.kind {
	case reflect.Pointer:
		to := newCell(l.elem.typ)
		to.Set(valueAt(l.elem.typ, at.to))
		c.redirect(l, v, to.at)
		c.fill(run{l.elem, to.at, 1})
	case reflect.Slice:
		var fresh sliceHeader
		first := makeSlice(l.typ, borrow(&fresh), at.len)
		reflect.Copy(valueAt(l.typ, borrow(&fresh)), valueAt(l.typ, v))
		c.redirect(l, v, first)
		c.fill(run{l.elem, first, at.len})
	case reflect.Map:
		from := reflect.ValueOf(valueAt(l.typ, v).Interface()) // no longer tied to v
		to := reflect.MakeMapWithSize(l.typ, from.Len())
		c.redirect(l, v, to.UnsafePointer())
		key, elem := newCell(l.key.typ), newCell(l.elem.typ)
		for it := from.MapRange(); it.Next(); {
			key.SetIterKey(it)
			elem.SetIterValue(it)
			c.detach(l.key, key.at)
			c.detach(l.elem, elem.at)
			to.SetMapIndex(key.Value, elem.Value)
		}
	}
}

// redirect points the reference at v to its copy, and remembers that if a cycle could come back to it.
func (c *cloner) redirect(l *layout, v, to unsafe.Pointer) {
	if l.cyclic {
		if c.copies == nil {
			c.copies = map[visit]unsafe.Pointer{}
		}
		c.copies[l.visit(v)] = to
	}
	l.point(v, to)
}

// point makes the pointer, slice or map at v lead to a copy, which has no spare capacity.
func (l *layout) point(v, to unsafe.Pointer) {
	*(*unsafe.Pointer)(v) = to
	if l.kind == reflect.Slice {
		s := (*sliceHeader)(v)
		s.cap = s.len
	}
}
