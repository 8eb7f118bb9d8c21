package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unsafe"
)

// MaxNesting is how deeply the structs, arrays, slices and maps of a record may nest.
const MaxNesting = 1000

// A Limit bounds the nesting of values, and the bytes behind them, without encoding them.
//
// Strings and slices count by their length, and what is reached twice counts twice, as it
// would be written. Two things would cost too much to look into, and are left out: a type
// with its own marshaler, and what the entries of a map point to, unless they can nest.
type Limit[T any] struct {
	layout *layout
	to     audience
	what   string
	bytes  int
}

// An audience is a set of encoders, which differ in what they leave out.
type audience uint8

const (
	stored audience = 1 << iota
	shown
)

// Stored returns a limit on what a [Codec] writes. Its errors call a value what.
func Stored[T any](what string, bytes int) Limit[T] {
	return Limit[T]{ShapeOf[T]().layout, stored, what, bytes}
}

// Shown is Stored for JSON, and for the formats that follow its tags.
func Shown[T any](what string, bytes int) Limit[T] {
	return Limit[T]{ShapeOf[T]().layout, shown, what, bytes}
}

// Nests reports whether a T could nest to any depth, or be cyclic.
func (l Limit[T]) Nests() bool { return l.layout.nests }

// CheckAll fails if some values pass the limit together. So nil clears each of them, at
// the cost of a short loop for each string field, and of nothing for a flat type.
func (l Limit[T]) CheckAll(vs []T) error {
	if !l.layout.deep {
		return nil
	}
	r := ruler{l.to, l.bytes}
	return tooLarge(r.measure(l.layout, unsafe.Pointer(unsafe.SliceData(vs)), l.layout.size, len(vs), 0), l.what, l.bytes)
}

var (
	errLarge   = errors.New("too large")
	errNesting = fmt.Errorf("is cyclic, or nests deeper than the limit of %d", MaxNesting)
)

func tooLarge(err error, what string, bytes int) error {
	if errors.Is(err, errLarge) {
		return fmt.Errorf("%s is larger than the limit of %d MiB", what, bytes>>20)
	} else if err != nil {
		return fmt.Errorf("%s %w", what, err)
	}
	return nil
}

// A ruler counts down the bytes that are allowed, which bounds its own work too.
type ruler struct {
	to   audience
	left int
}

func (r *ruler) take(bytes int) error {
	if r.left -= bytes; r.left < 0 {
		return errLarge
	}
	return nil
}

// measure takes n values that lie stride apart, inside depth others. It goes through
// structs a field at a time, so each field is one loop over the batch.
func (r *ruler) measure(l *layout, first unsafe.Pointer, stride uintptr, n, depth int) (err error) {
	switch {
	case !l.deep || l.hiddenFrom&r.to != 0:
	case l.kind == reflect.String:
		r.left -= textBytes(first, stride, n)
	case l.kind == reflect.Struct:
		if depth >= MaxNesting {
			return errNesting
		}
		for i := 0; i < len(l.parts) && n > 0 && err == nil; i++ {
			if p := &l.parts[i]; !p.deep || (p.leftOutFor|p.hiddenFrom)&r.to != 0 {
				continue
			} else if p.kind == reflect.String {
				r.left -= textBytes(unsafe.Add(first, p.offset), stride, n)
			} else {
				err = r.measure(p.layout, unsafe.Add(first, p.offset), stride, n, depth+1)
			}
		}
	// The commonest cases have loops of their own, which spare each value the calls of inside.
	case l.kind == reflect.Map && !l.nests && depth < MaxNesting:
		for i := range n {
			r.left -= mapLen(nth(first, i, stride)) * int(l.key.size+l.elem.size)
		}
	case l.kind == reflect.Slice && l.elem.size > 0 && (!l.elem.deep || l.elem.typ == stringType) && depth < MaxNesting:
		for i := 0; i < n && r.left >= 0; i++ {
			s := (*sliceHeader)(nth(first, i, stride))
			if r.left -= s.len * int(l.elem.size); l.elem.deep {
				r.left -= textBytes(s.data, l.elem.size, s.len)
			}
		}
	case l.kind == reflect.Pointer && l.elem.kind == reflect.Struct:
		for i := 0; i < n && err == nil; i++ {
			if to := target(nth(first, i, stride)); to != nil {
				r.left -= int(l.elem.size)
				err = r.measure(l.elem, to, 0, 1, depth)
			}
		}
	default:
		for i := 0; i < n && err == nil; i++ {
			if v := nth(first, i, stride); l.kind == reflect.Array || target(v) != nil {
				err = r.inside(l, v, depth)
			}
		}
	}
	if err != nil {
		return err
	}
	return r.take(0)
}

var stringType = reflect.TypeFor[string]()

func textBytes(first unsafe.Pointer, stride uintptr, n int) (bytes int) {
	for i := range n {
		bytes += len(*(*string)(nth(first, i, stride)))
	}
	return bytes
}

// inside takes an array, or what a pointer, slice, map or interface leads to.
func (r *ruler) inside(l *layout, v unsafe.Pointer, depth int) error {
	switch {
	case l.kind == reflect.Interface:
		return r.boxed(valueAt(l.typ, v).Elem(), depth)
	case depth >= MaxNesting:
		return errNesting
	case l.kind == reflect.Pointer:
		return r.run(l.elem, target(v), 1, depth+1)
	case l.kind == reflect.Array:
		return r.measure(l.elem, v, l.elem.size, l.len, depth+1)
	case l.kind == reflect.Slice:
		return r.run(l.elem, target(v), (*sliceHeader)(v).len, depth+1)
	}
	if err := r.take(mapLen(v) * int(l.key.size+l.elem.size)); err != nil || !l.nests {
		return err
	}
	return r.entries(l, v, depth+1)
}

func (r *ruler) run(l *layout, first unsafe.Pointer, n, depth int) error {
	if err := r.take(n * max(1, int(l.size))); err != nil || !l.deep || n == 0 {
		return err
	}
	return r.measure(l, first, l.size, n, depth)
}

func (r *ruler) entries(l *layout, v unsafe.Pointer, depth int) error {
	if l.typ == reflect.TypeFor[map[string]any]() { // Free-form JSON is spared reflection's iterator.
		for key, elem := range *(*map[string]any)(v) {
			r.left -= len(key)
			if err := r.boxed(reflect.ValueOf(elem), depth); err != nil {
				return err
			}
		}
		return nil
	}
	key, elem := newCell(l.key.typ), newCell(l.elem.typ)
	for it := valueAt(l.typ, v).MapRange(); it.Next(); {
		key.SetIterKey(it)
		elem.SetIterValue(it)
		if err := r.measure(l.key, key.at, 0, 1, depth); err != nil {
			return err
		} else if err := r.measure(l.elem, elem.at, 0, 1, depth); err != nil {
			return err
		}
	}
	return nil
}

func (r *ruler) boxed(v reflect.Value, depth int) error {
	if v.Kind() == reflect.String {
		return r.take(v.Len())
	} else if v.Kind() <= reflect.Complex128 {
		return r.take(0)
	}
	c := newCell(v.Type())
	c.Set(v)
	return r.run(layoutOf(v.Type()), c.at, 1, depth)
}

func hiddenFrom(t reflect.Type) audience {
	if marshalerOf(t) != nil {
		return stored | shown
	} else if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return shown
	}
	return 0
}

func leftOutFor(t reflect.Type, f reflect.StructField) audience {
	if !f.IsExported() && !f.Anonymous && !isPrivate(t) {
		return stored | shown
	} else if f.Tag.Get("json") == "-" {
		return shown
	}
	return 0
}

// nests reports whether t is or holds an interface, or a type that holds itself.
func nests(t reflect.Type) bool {
	open := func(t reflect.Type) bool {
		return t.Kind() == reflect.Interface || reaches(t, func(part reflect.Type) bool { return part == t })
	}
	return open(t) || reaches(t, open)
}
