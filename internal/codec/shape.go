package codec

import (
	"reflect"
	"sync"
	"time"
	"unsafe"
)

// A Shape measures, copies and tests values of any type T, encodable or not. It follows unexported fields
// and interfaces, and survives cycles. It does not look at fields tagged `msgpack:"-"`, nor behind
// channels, functions and handles whose identity matters, such as a *time.Location or an *os.File.
type Shape[T any] struct{ layout *layout }

// ShapeOf returns the shape of T.
func ShapeOf[T any]() *Shape[T] { return &Shape[T]{layoutOf(reflect.TypeFor[T]())} }

// Size is the size of a T itself, in bytes.
func (s *Shape[T]) Size() int { return int(s.layout.size) }

// Flat reports whether a T has no heap memory behind it. A time.Time has none.
func (s *Shape[T]) Flat() bool { return !s.layout.deep }

// Shared reports whether copies of a T can change each other, through a map, slice, pointer or interface.
func (s *Shape[T]) Shared() bool { return s.layout.shared }

// Heap estimates the bytes of heap behind *v. Slices count by capacity, and one of flat elements takes
// constant time. Memory that is reached twice may count twice.
func (s *Shape[T]) Heap(v *T) int {
	if !s.layout.deep {
		return 0
	}
	var m measurer
	return m.heap(s.layout, borrow(v))
}

// Touch reads the start of each string and slice in some values, which brings it into the processor's
// cache. The caller must use the result, which means nothing.
func (s *Shape[T]) Touch(vs []*T) uint64 {
	return s.layout.touch(unsafe.Slice((*unsafe.Pointer)(unsafe.Pointer(unsafe.SliceData(vs))), len(vs)))
}

// Clone returns a deep copy of *v. What the shape does not look at is copied as by assignment.
func (s *Shape[T]) Clone(v *T) T {
	out := *v
	if s.layout.shared {
		var c cloner
		c.detach(s.layout, borrow(&out))
	}
	return out
}

// IsZero reports whether *v is zero, counting an empty slice or map as zero.
func (s *Shape[T]) IsZero(v *T) bool { return s.layout.isZero(unsafe.Pointer(v)) }

// A layout is where a type keeps its memory.
type layout struct {
	kind   reflect.Kind // Invalid for bytes that lead nowhere
	typ    reflect.Type
	size   uintptr
	time   bool
	deep   bool // has heap memory behind it
	shared bool // and some of that can be changed
	cyclic bool // a pointer, slice or map that can lead back to itself
	nests  bool // it holds such a one, or an interface

	hiddenFrom audience // by a marshaler of its own

	len       int // of an array
	key, elem *layout
	parts     []part
	leads     []uintptr // where its strings and slices are, but for those in arrays
}

// A part is a struct's field.
type part struct {
	offset uintptr
	*layout
	leftOutFor audience
}

var layouts sync.Map // reflect.Type → *layout

func layoutOf(t reflect.Type) *layout {
	l, ok := layouts.Load(t)
	if !ok {
		l, _ = layouts.LoadOrStore(t, surveyor{}.survey(t))
	}
	return l.(*layout)
}

// A surveyor holds the layouts made so far, finished or not.
type surveyor map[reflect.Type]*layout

func (s surveyor) survey(t reflect.Type) *layout {
	if l := s[t]; l != nil {
		return l
	}
	l := &layout{kind: followedKind(t), typ: t, size: t.Size(), time: isTime(t), nests: nests(t), hiddenFrom: hiddenFrom(t)}
	l.deep, l.shared = holds(t)
	if s[t] = l; l.kind == reflect.String || l.kind == reflect.Slice && t.Elem().Size() > 0 {
		l.leads = []uintptr{0}
	}
	switch l.kind {
	case reflect.Array:
		l.len, l.elem = t.Len(), s.survey(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if followed(f) {
				p := part{f.Offset, s.survey(f.Type), leftOutFor(t, f)}
				l.parts = append(l.parts, p)
				for _, lead := range p.leads {
					l.leads = append(l.leads, p.offset+lead)
				}
			}
		}
	case reflect.Map:
		l.key = s.survey(t.Key())
		fallthrough
	case reflect.Pointer, reflect.Slice:
		l.elem = s.survey(t.Elem())
		l.cyclic = reaches(t, func(part reflect.Type) bool { return part == t || part.Kind() == reflect.Interface })
	}
	return l
}

// holds works from the type, since in a recursive one the layouts of its parts are unfinished.
func holds(t reflect.Type) (deep, shared bool) {
	switch followedKind(t) {
	case reflect.String:
		return true, false
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return true, true
	case reflect.Array:
		return holds(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if followed(f) {
				d, s := holds(f.Type)
				deep, shared = deep || d, shared || s
			}
		}
	}
	return deep, shared
}

func followed(f reflect.StructField) bool { return f.Name != "_" && f.Type.Size() > 0 && !omitted(f) }

// followedKind is t's kind if a shape looks inside it, else Invalid.
func followedKind(t reflect.Type) reflect.Kind {
	switch k := t.Kind(); {
	case isTime(t), isHandle(t):
	case k == reflect.Array, k == reflect.Struct, k == reflect.String,
		k == reflect.Pointer, k == reflect.Slice, k == reflect.Map, k == reflect.Interface:
		return k
	}
	return reflect.Invalid
}

// isHandle reports whether a deep copy would break t: a netip.Addr would no longer equal its original,
// nor an error io.EOF, and a copied reflect.Type or timer would crash the runtime.
func isHandle(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		return t.PkgPath() == "unique"
	case reflect.Pointer:
		switch t.Elem().PkgPath() {
		case "context", "errors", "internal/abi", "internal/poll", "os", "reflect", "runtime", "time":
			return t.Elem().Kind() == reflect.Struct && !isTime(t.Elem())
		}
	}
	return false
}

func (l *layout) touch(vs []unsafe.Pointer) (sum uint64) {
	for _, lead := range l.leads {
		for _, v := range vs {
			// A slice begins as a string does.
			if s := *(*string)(unsafe.Add(v, lead)); len(s) > 0 {
				sum += uint64(s[0])
			}
		}
	}
	return sum
}

func (l *layout) isZero(v unsafe.Pointer) bool {
	switch l.kind {
	case reflect.String:
		return *(*string)(v) == ""
	case reflect.Slice:
		return (*sliceHeader)(v).len == 0
	case reflect.Map:
		return mapLen(v) == 0
	case reflect.Pointer, reflect.Interface:
		return target(v) == nil
	case reflect.Struct:
		for _, p := range l.parts {
			if !p.isZero(unsafe.Add(v, p.offset)) {
				return false
			}
		}
	case reflect.Array:
		for i := range l.len {
			if !l.elem.isZero(nth(v, i, l.elem.size)) {
				return false
			}
		}
	default:
		if l.time {
			return (*time.Time)(v).IsZero()
		}
		if l.size == 8 {
			return *(*[8]byte)(v) == [8]byte{}
		}
		for _, b := range unsafe.Slice((*byte)(v), l.size) {
			if b != 0 {
				return false
			}
		}
	}
	return true
}

// A visit identifies what a pointer, slice or map leads to.
type visit struct {
	typ reflect.Type
	to  unsafe.Pointer
	len int
}

func (l *layout) visit(v unsafe.Pointer) visit {
	at := visit{typ: l.typ, to: target(v)}
	if l.kind == reflect.Slice {
		at.len = (*sliceHeader)(v).len
	}
	return at
}
