package parquet

import (
	"reflect"
	"slices"
)

func isStored(f reflect.StructField) bool {
	return (f.IsExported() || f.Anonymous) && f.Tag.Get("parquet") != "-"
}

// isRecursive finds the types on which the library would overflow the stack.
func isRecursive(t reflect.Type, outer []reflect.Type) bool {
	if slices.Contains(outer, t) {
		return true
	}
	switch outer = append(outer, t); t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return isRecursive(t.Elem(), outer)
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return isStored(f) && isRecursive(f.Type, outer) })
	default:
		return false
	}
}
