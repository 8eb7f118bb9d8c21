package codec

import (
	"reflect"
	"unsafe"
)

// escape is never on. It exists to be seen by escape analysis.
var escape struct {
	on   bool
	sink any
}

// borrow returns v's address without forcing *v onto the heap, which would cost callers an allocation
// per record. The address may be on a stack, so it must never be stored or handed to user code.
// What *v points to does escape, so *v may be copied to the heap.
func borrow[T any](v *T) unsafe.Pointer {
	if escape.on {
		escape.sink = *v
	}
	return hide(unsafe.Pointer(v))
}

// hide returns p by a route that escape analysis cannot follow. The stack must not move meanwhile.
//
//go:nosplit
//go:nocheckptr
func hide(p unsafe.Pointer) unsafe.Pointer {
	x := uintptr(p)
	return *(*unsafe.Pointer)(unsafe.Pointer(&x))
}

// sliceHeader is the layout of every slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// nothing is what an empty slice points to, so that it is not nil.
var nothing [0]uint64

// makeSlice turns the nil slice of type t at p into n zero elements, and returns the first's address.
// It allocates once, where reflect.MakeSlice allocates twice.
func makeSlice(t reflect.Type, p unsafe.Pointer, n int) unsafe.Pointer {
	s := (*sliceHeader)(p)
	if n == 0 {
		s.data = unsafe.Pointer(&nothing)
	} else {
		valueAt(t, p).Grow(n)
		s.len = n
	}
	return s.data
}

// mapLen is the length of the map at p, which every map type keeps in the same place.
func mapLen(p unsafe.Pointer) int { return len(*(*map[int]int)(p)) }

// target reads the pointer, or the map's identity, at p.
func target(p unsafe.Pointer) unsafe.Pointer { return *(*unsafe.Pointer)(p) }

// nth is the address of element i of the array at p.
func nth(p unsafe.Pointer, i int, size uintptr) unsafe.Pointer { return unsafe.Add(p, uintptr(i)*size) }

// valueAt is the settable value of type t at p, even if it is an unexported field.
func valueAt(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }

// A cell is a variable on the heap, seen both ways.
type cell struct {
	reflect.Value
	at unsafe.Pointer
}

func newCell(t reflect.Type) cell {
	v := reflect.New(t)
	return cell{v.Elem(), v.UnsafePointer()}
}

// loadInt reads the signed integer of the given size at p.
func loadInt(p unsafe.Pointer, size uintptr) int64 {
	switch size {
	case 8:
		return *(*int64)(p)
	case 4:
		return int64(*(*int32)(p))
	case 2:
		return int64(*(*int16)(p))
	}
	return int64(*(*int8)(p))
}

// loadUint reads the unsigned integer of the given size at p.
func loadUint(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(p)
	case 4:
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	}
	return uint64(*(*uint8)(p))
}

// storeUint writes the low bytes of u to the integer of the given size at p.
func storeUint(p unsafe.Pointer, size uintptr, u uint64) {
	switch size {
	case 8:
		*(*uint64)(p) = u
	case 4:
		*(*uint32)(p) = uint32(u)
	case 2:
		*(*uint16)(p) = uint16(u)
	default:
		*(*uint8)(p) = uint8(u)
	}
}
