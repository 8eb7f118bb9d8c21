package codec

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// A Key gives keys of type K their canonical bytes, and hashes those with 64-bit xxh3, seed 0.
// The hash places stored state, so this format is frozen for ever:
//
//	integer          | 8 bytes, big-endian; a signed one is sign-extended |
//	bool             | 00 or 01 |
//	[n]byte          | its n bytes |
//	string, alone    | its bytes |
//	string, inside   | length, as a uvarint | its bytes |
//	struct, array    | first part | second part | ... |    in declared order; struct{} is no bytes
//
// So renaming a field or widening an integer keeps a key's bytes, and reordering fields does not.
type Key[K comparable] struct {
	form  keyForm
	parts []keyPart
}

// A keyForm is a kind of key with a loop of its own.
type keyForm uint8

const (
	formParts keyForm = iota
	formWord          // just one 64-bit integer
	formString
	formEmpty
)

// A keyPart is one scalar in a key. Bools are byte arrays of one.
type keyPart struct {
	op           op
	offset, size uintptr
}

// KeyFor returns the key format of K, or an error that names the part that cannot be in a key and the fix.
func KeyFor[K comparable]() (*Key[K], error) {
	t := reflect.TypeFor[K]()
	parts, err := appendKeyParts(nil, t, 0, t.String())
	if err != nil {
		return nil, err
	}
	k := &Key[K]{parts: parts}
	switch {
	case len(parts) == 0:
		k.form = formEmpty
	case t.Kind() == reflect.String:
		k.form = formString
	case t.Size() == 8 && parts[0].size == 8 && (parts[0].op == opInt || parts[0].op == opUint):
		k.form = formWord
	}
	return k, nil
}

func appendKeyParts(parts []keyPart, t reflect.Type, offset uintptr, path string) (_ []keyPart, err error) {
	part := keyPart{offset: offset, size: t.Size()}
	switch k := t.Kind(); {
	case k >= reflect.Int && k <= reflect.Int64:
		part.op = opInt
	case k >= reflect.Uint && k <= reflect.Uintptr:
		part.op = opUint
	case k == reflect.String:
		part.op = opString
	case k == reflect.Bool, k == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		part.op = opByteArray
	case k == reflect.Array:
		for i := 0; i < t.Len() && err == nil; i++ {
			parts, err = appendKeyParts(parts, t.Elem(), offset+uintptr(i)*t.Elem().Size(), path+"[]")
		}
		return parts, err
	case k == reflect.Struct && !isTime(t):
		return appendKeyFields(parts, t, offset, path)
	default:
		return nil, fmt.Errorf("cannot use %s in a key: %s", path, whyNoKey(t))
	}
	return append(parts, part), nil
}

func appendKeyFields(parts []keyPart, t reflect.Type, offset uintptr, path string) (_ []keyPart, err error) {
	for f := range t.Fields() {
		path := path + "." + f.Name
		switch {
		case f.Name == "_" || f.Type.Size() == 0:
			continue
		case omitted(f):
			return nil, fmt.Errorf("cannot use %s in a key: it tells keys apart but is not stored; remove its `msgpack:\"-\"` tag", path)
		case !f.IsExported() && !f.Anonymous && !isPrivate(t):
			return nil, fmt.Errorf("cannot use %s in a key: it is unexported; export it, or key by a string or integer made from the %v", path, t)
		}
		if parts, err = appendKeyParts(parts, f.Type, offset+f.Offset, path); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func whyNoKey(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct:
		return "one instant has many time.Time values; use its Unix() or UnixNano()"
	case reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128:
		return "floats that are equal can differ in their bits, and NaN equals nothing; round to an integer"
	case reflect.Interface:
		return "an interface can hold anything; use a concrete type"
	case reflect.Pointer:
		return "a pointer is compared by address; use the value it points to"
	}
	return fmt.Sprintf("a %v has no meaning outside its process; use a string or an integer", t.Kind())
}

// Append adds key's canonical bytes to dst.
func (k *Key[K]) Append(dst []byte, key K) []byte {
	p := unsafe.Pointer(&key)
	switch k.form {
	case formWord:
		return be.AppendUint64(dst, *(*uint64)(p))
	case formString:
		return append(dst, *(*string)(p)...)
	}
	return appendKey(dst, k.parts, p)
}

// Hash returns the hash of key's canonical bytes, without allocating.
func (k *Key[K]) Hash(key K) uint64 {
	var hash [1]uint64
	hashKeys(k.form, k.parts, unsafe.Pointer(&key), unsafe.Sizeof(key), hash[:])
	return hash[0]
}

// HashAll sets hashes[i] to the hash of keys[i]. hashes must be at least as long as keys.
func (k *Key[K]) HashAll(keys []K, hashes []uint64) {
	hashKeys(k.form, k.parts, unsafe.Pointer(unsafe.SliceData(keys)), unsafe.Sizeof(keys[0]), hashes[:len(keys)])
}

var emptyHash = xxh3.Hash(nil)

// hashKeys hashes the len(hashes) keys at first.
func hashKeys(form keyForm, parts []keyPart, first unsafe.Pointer, size uintptr, hashes []uint64) {
	switch form {
	case formWord:
		var b [8]byte
		for i, u := range unsafe.Slice((*uint64)(first), len(hashes)) {
			be.PutUint64(b[:], u)
			hashes[i] = xxh3.Hash(b[:])
		}
	case formString:
		for i, s := range unsafe.Slice((*string)(first), len(hashes)) {
			hashes[i] = xxh3.HashString(s)
		}
	case formEmpty:
		for i := range hashes {
			hashes[i] = emptyHash
		}
	case formParts:
		var b [128]byte
		for i := range hashes {
			if p := nth(first, i, size); keyBound(parts, p) <= len(b) {
				hashes[i] = xxh3.Hash(appendKey(b[:0], parts, p))
			} else {
				hashes[i] = hashLongKey(parts, p)
			}
		}
	}
}

var longKeys = sync.Pool{New: func() any { return new([]byte) }}

func hashLongKey(parts []keyPart, p unsafe.Pointer) uint64 {
	b := longKeys.Get().(*[]byte)
	defer longKeys.Put(b)
	*b = appendKey((*b)[:0], parts, p)
	return xxh3.Hash(*b)
}

// keyBound is at least the length of the key at p.
func keyBound(parts []keyPart, p unsafe.Pointer) (n int) {
	for _, part := range parts {
		n += max(8, int(part.size))
		if part.op == opString {
			n += len(*(*string)(unsafe.Add(p, part.offset)))
		}
	}
	return n
}

func appendKey(dst []byte, parts []keyPart, p unsafe.Pointer) []byte {
	for _, part := range parts {
		switch v := unsafe.Add(p, part.offset); part.op {
		case opInt:
			dst = be.AppendUint64(dst, uint64(loadInt(v, part.size)))
		case opUint:
			dst = be.AppendUint64(dst, loadUint(v, part.size))
		case opString:
			s := *(*string)(v)
			dst = append(binary.AppendUvarint(dst, uint64(len(s))), s...)
		default:
			dst = append(dst, unsafe.Slice((*byte)(v), part.size)...)
		}
	}
	return dst
}
