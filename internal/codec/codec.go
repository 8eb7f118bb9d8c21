// Package codec turns Go values into bytes and back, and answers the engine's other questions about a
// type that it knows only as a type parameter. Each answer comes from a plan compiled once per type.
// It is the project's only home of unsafe.
//
//   - [Codec] writes and reads standard MessagePack; [Schema] describes what it wrote.
//   - [Key] gives a key its canonical bytes and its hash.
//   - [Shape] measures, copies and tests any value.
//   - [Fields] finds the parts of a struct that implement an interface.
//
// All of them are safe for concurrent use. Values are written like this:
//
//	integer           the shortest form that holds the value, whatever the width of its type
//	[]byte, [n]byte   bin
//	struct            array of its fields in order, those of embedded structs in line
//	slice, map        nil if nil; map entries in the order of their encoded bytes
//	pointer           nil, or its target; [target] if the target can itself be nil
//	time.Time         timestamp in UTC, else [timestamp, seconds east of UTC]
//	own marshalers    msgpack as it is, else binary as bin, else text as str
//
// The tag `msgpack:"name"` renames a field in the schema, and `msgpack:"-"` leaves it out.
package codec

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// MaxDepth is how deeply structs, arrays, slices and maps may nest. It also stops a cyclic value.
// It leaves room for the engine to wrap a record of [MaxNesting] in structs of its own.
const MaxDepth = 1024

// Private, as a field `_ codec.Private`, has its struct's unexported fields encoded too.
// Put it first: Go pads a struct that ends in an empty field.
type Private struct{}

// A Codec writes and reads values of type T. A *T given to it may stay on the caller's stack; the byte
// slices escape, so reuse them.
type Codec[T any] struct {
	write, read *plan // the same, unless the codec came from Reading
	schema      *Schema
}

var codecs sync.Map // reflect.Type → *compiled

type compiled struct {
	plan   *plan
	schema *Schema
}

func compiledFor(t reflect.Type) (*compiled, error) {
	c, ok := codecs.Load(t)
	if !ok {
		p, err := compiler{}.compile(t, t.String())
		if err != nil {
			return nil, err
		}
		c, _ = codecs.LoadOrStore(t, &compiled{p, describe(p)})
	}
	return c.(*compiled), nil
}

// For returns the codec of T, or an error that names the field that cannot be encoded and the fix.
func For[T any]() (*Codec[T], error) {
	c, err := compiledFor(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return &Codec[T]{write: c.plan, read: c.plan, schema: c.schema}, nil
}

// Append adds *v to dst as exactly one MessagePack value. On error it returns dst unextended.
func (c *Codec[T]) Append(dst []byte, v *T) ([]byte, error) {
	out, err := c.write.append(dst, borrow(v), 1, 0)
	if err != nil {
		return dst, err
	}
	return out, nil
}

// AppendAll adds the values one after another, with no header. On error it returns dst unextended.
func (c *Codec[T]) AppendAll(dst []byte, vs []T) ([]byte, error) {
	out, err := c.write.append(dst, unsafe.Pointer(unsafe.SliceData(vs)), len(vs), 0)
	if err != nil {
		return dst, err
	}
	return out, nil
}

// Decode overwrites *v with the first value of src, and returns what follows it. The result shares no
// memory with src or with the old *v. After an error *v is partly filled.
func (c *Codec[T]) Decode(src []byte, v *T) (rest []byte, err error) {
	var zero T
	*v = zero
	return c.read.decode(src, borrow(v), 1, 0)
}

// DecodeAll is Decode for exactly len(vs) values.
func (c *Codec[T]) DecodeAll(src []byte, vs []T) (rest []byte, err error) {
	clear(vs)
	return c.read.decode(src, unsafe.Pointer(unsafe.SliceData(vs)), len(vs), 0)
}

// Schema describes what Append writes. The caller must not change it.
func (c *Codec[T]) Schema() *Schema { return c.schema }

// Reading returns a codec that decodes data written under stored, by the rules of [Schema.Reads].
// Fields that stored lacks are left zero. The codec still writes under T's own schema.
func (c *Codec[T]) Reading(stored *Schema) (*Codec[T], error) {
	if c.read == c.write && c.schema.Equal(stored) {
		return c, nil
	}
	if err := c.schema.Reads(stored); err != nil {
		return nil, fmt.Errorf("%v: %w", c.write.typ, err)
	}
	a := adapter{stored: stored, done: map[adaptation]*plan{}}
	return &Codec[T]{write: c.write, read: a.adapt(c.write, 0), schema: c.schema}, nil
}
