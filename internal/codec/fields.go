package codec

import (
	"fmt"
	"reflect"
	"unsafe"
)

// A Field is a part of struct S whose pointer implements I.
type Field[S, I any] struct {
	// Name is the dotted path to the field, with the names that msgpack tags give. It is empty for S itself.
	Name string
	// Of returns the field's address in one S, without allocating.
	Of func(*S) I
}

// Fields finds the fields of S whose pointer implements the interface I, in declared order: S itself, or
// else those of its nested and embedded structs, exported or not. A struct that embeds such a field is
// searched, not matched. It is an error for such a type to sit behind a pointer, slice, array or map.
func Fields[S, I any]() ([]Field[S, I], error) {
	iface := reflect.TypeFor[I]()
	if iface.Kind() != reflect.Interface {
		return nil, fmt.Errorf("%v is not an interface", iface)
	}
	var fields []Field[S, I]
	err := findFields(reflect.TypeFor[S](), iface, "", 0, func(name string, t reflect.Type, offset uintptr) {
		// An interface that holds a pointer is two words: the type's methods, and that pointer.
		template := reflect.Zero(reflect.PointerTo(t)).Interface().(I)
		fields = append(fields, Field[S, I]{Name: name, Of: func(s *S) I {
			i := template
			(*[2]unsafe.Pointer)(unsafe.Pointer(&i))[1] = unsafe.Add(unsafe.Pointer(s), offset)
			return i
		}})
	})
	if err != nil {
		return nil, fmt.Errorf("%v: %w", reflect.TypeFor[S](), err)
	}
	return fields, nil
}

func findFields(t, iface reflect.Type, path string, offset uintptr, found func(string, reflect.Type, uintptr)) error {
	if declares(t, iface) {
		found(path, t, offset)
		return nil
	}
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if err := findFields(f.Type, iface, joinPath(path, storedName(f)), offset+f.Offset, found); err != nil {
				return err
			}
		}
		return nil
	}
	var hidden reflect.Type
	if !reaches(t, func(part reflect.Type) bool { hidden = part; return declares(part, iface) }) {
		return nil
	}
	err := fmt.Errorf("%v is inside a %v; make it a plain field of a struct", hidden, t)
	if path != "" {
		err = inField(path, err)
	}
	return err
}

// reaches reports whether any type that t is made of, however indirectly, matches. It stops at the first.
func reaches(t reflect.Type, match func(reflect.Type) bool) bool {
	seen := map[reflect.Type]bool{}
	for todo := partsOf(t); len(todo) > 0; todo = todo[1:] {
		if part := todo[0]; !seen[part] {
			if match(part) {
				return true
			}
			seen[part] = true
			todo = append(todo, partsOf(part)...)
		}
	}
	return false
}

func partsOf(t reflect.Type) (parts []reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		parts = append(parts, t.Elem())
	case reflect.Map:
		parts = append(parts, t.Key(), t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			parts = append(parts, f.Type)
		}
	}
	return parts
}
