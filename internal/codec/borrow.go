package codec

import (
	"reflect"
	"unsafe"
)

// Borrow returns *v as an addressable value, and lets it stay on the caller's stack.
// The value, and any pointer into it, must go nowhere but down that stack.
func Borrow[T any](v *T) reflect.Value { return reflect.ValueOf((*T)(borrow(v))).Elem() }

// Pointer returns the address of an addressable value of type T, as v.Addr().Interface()
// would at several times the cost.
func Pointer[T any](v reflect.Value) *T {
	if v.Type() != reflect.TypeFor[T]() {
		panic("codec.Pointer: the value is a " + v.Type().String())
	}
	return (*T)(unsafe.Pointer(v.UnsafeAddr()))
}
