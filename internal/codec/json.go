package codec

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"time"
)

// AppendJSON adds the first value of src, which was written under s, to dst as JSON, and returns what
// follows it. On error it returns dst unextended.
//
// Integers are exact, times are RFC 3339, bytes are base64, and NaN and the infinities are strings.
// A map is an object, unless its keys are composite: then it is an array of [key, value] pairs.
func (s *Schema) AppendJSON(dst, src []byte) (out, rest []byte, err error) {
	if err := s.check(); err != nil {
		return dst, nil, err
	}
	r := renderer{nodes: s.Nodes, out: dst, src: src}
	if err := r.value(0, 0); err != nil {
		return dst, nil, err
	}
	return r.out, r.src, nil
}

// A renderer moves values from src to out. After an error both are useless.
type renderer struct {
	nodes    []Node
	out, src []byte
}

func (r *renderer) put(s string) { r.out = append(r.out, s...) }

func (r *renderer) value(node, depth int) error {
	n := r.nodes[node]
	if depth > MaxDepth {
		return errDepth
	}
	if n.Kind.nullable() && startsWith(r.src, codeNil) {
		return r.untyped(depth)
	}
	elem := func(int) error { return r.value(n.Elem, depth+1) }
	var err error
	switch n.Kind {
	case kindMsgpack:
		return r.untyped(depth)
	case kindStruct:
		return r.members(n.Members, depth)
	case kindMap:
		return r.entries(n, depth)
	case kindSlice, kindArray:
		return r.items(arrays, "[", "]", elem)
	case kindPointer:
		if !r.nodes[n.Elem].Kind.nullable() {
			return r.value(n.Elem, depth)
		}
		if r.src, err = readTuple(r.src, 1); err != nil {
			return err
		}
		return elem(0)
	}
	return r.scalar(n.Kind)
}

// items renders each item of an array or map, with commas between.
func (r *renderer) items(f *family, open, shut string, item func(i int) error) (err error) {
	var n int
	if n, r.src, err = f.readLen(r.src); err != nil {
		return err
	}
	r.put(open)
	for i := range n {
		if i > 0 {
			r.put(",")
		}
		if err := item(i); err != nil {
			return err
		}
	}
	r.put(shut)
	return nil
}

func (r *renderer) members(members []Member, depth int) error {
	if _, err := readTuple(r.src, len(members)); err != nil {
		return err
	}
	return r.items(arrays, "{", "}", func(i int) error {
		m := members[i]
		r.out = append(appendQuoted(r.out, m.Name), ':')
		if err := r.value(m.Node, depth+1); err != nil {
			return inField(m.Name, err)
		}
		return nil
	})
}

func (r *renderer) entries(n Node, depth int) error {
	if key := r.nodes[n.Key].Kind; key != kindStruct && key != kindMsgpack && !key.hasElem() {
		return r.items(maps, "{", "}", func(int) error {
			if err := r.name(key); err != nil {
				return err
			}
			return r.value(n.Elem, depth+1)
		})
	}
	return r.items(maps, "[", "]", func(int) error {
		r.put("[")
		if err := r.value(n.Key, depth+1); err != nil {
			return err
		}
		r.put(",")
		err := r.value(n.Elem, depth+1)
		r.put("]")
		return err
	})
}

// name renders a scalar as the name of an object's member, with its colon.
func (r *renderer) name(k Kind) error {
	start := len(r.out)
	if err := r.scalar(k); err != nil {
		return err
	}
	if r.out[start] != '"' {
		r.out = appendQuoted(r.out[:start], string(r.out[start:]))
	}
	r.put(":")
	return nil
}

// untyped renders what a type's own msgpack marshaler wrote.
func (r *renderer) untyped(depth int) error {
	switch {
	case depth > MaxDepth+1:
		return errDepth
	case len(r.src) == 0:
		return errShort
	case r.src[0] == codeNil:
		r.put("null")
		r.src = r.src[1:]
		return nil
	case arrays.starts(r.src[0]):
		return r.items(arrays, "[", "]", func(int) error { return r.untyped(depth + 1) })
	case maps.starts(r.src[0]):
		return r.items(maps, "{", "}", func(int) error {
			if err := r.name(guessKind(r.src)); err != nil {
				return err
			}
			return r.untyped(depth + 1)
		})
	}
	return r.scalar(guessKind(r.src))
}

// guessKind returns the kind of scalar that src starts with, or kindMsgpack if there is none.
func guessKind(src []byte) Kind {
	if len(src) == 0 {
		return kindMsgpack
	}
	switch c := src[0]; {
	case c == codeUint64:
		return "uint64"
	case c < codeFixMap, c >= codeNegative, c >= codeUint8 && c <= codeInt64:
		return kindInt64
	case c == codeFalse, c == codeTrue:
		return kindBool
	case c == codeFloat32:
		return kindFloat32
	case c == codeFloat64:
		return kindFloat64
	case strs.starts(c):
		return kindString
	case bins.starts(c):
		return kindBytes
	}
	if _, err := readTime(src, new(time.Time)); err == nil {
		return kindTime
	}
	return kindMsgpack
}

func (r *renderer) scalar(k Kind) (err error) {
	var b []byte
	switch in, isInteger := integers[k]; {
	case isInteger && in.signed:
		var i int64
		i, r.src, err = readInt(r.src, in.size)
		r.out = strconv.AppendInt(r.out, i, 10)
	case isInteger:
		var u uint64
		u, r.src, err = readUint(r.src, in.size)
		r.out = strconv.AppendUint(r.out, u, 10)
	case k == kindBool:
		var v bool
		v, r.src, err = readBool(r.src)
		r.out = strconv.AppendBool(r.out, v)
	case k == kindFloat32:
		var f float32
		f, r.src, err = readFloat32(r.src)
		r.out = appendJSONFloat(r.out, float64(f), 32)
	case k == kindFloat64:
		var f float64
		f, r.src, err = readFloat64(r.src)
		r.out = appendJSONFloat(r.out, f, 64)
	case k == kindTime:
		var t time.Time
		r.src, err = readTime(r.src, &t)
		r.out = appendJSONTime(r.out, t)
	case k == kindString, k == kindText:
		b, r.src, err = strs.readBlob(r.src)
		r.out = appendQuoted(r.out, string(b))
	case k == kindBytes, k == kindByteArray, k == kindBinary:
		b, r.src, err = bins.readBlob(r.src)
		r.out = appendBase64(r.out, b)
	case k == kindMsgpack: // JSON has no form for it, so show its bytes
		b = r.src
		r.src, err = Skip(b)
		r.out = appendBase64(r.out, b[:len(b)-len(r.src)])
	default:
		err = fmt.Errorf("the schema has the unknown kind %q; a newer version may have written it", k)
	}
	return err
}

func appendJSONFloat(dst []byte, f float64, bits int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return appendQuoted(dst, strconv.FormatFloat(f, 'g', -1, bits))
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

func appendJSONTime(dst []byte, t time.Time) []byte {
	const day = 24 * 60 * 60
	if _, offset := t.Zone(); offset%60 != 0 || offset <= -day || offset >= day {
		t = t.UTC() // RFC 3339 cannot say this offset, and rounding it would move the instant
	}
	return append(t.AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
}

func appendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}

// appendQuoted writes a JSON string. Invalid UTF-8 becomes U+FFFD, and no control character reaches a terminal.
func appendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, c := range s {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', byte(c))
		case c < ' ' || c >= 0x7f && c < 0xa0:
			dst = fmt.Appendf(dst, `\u%04x`, c)
		default:
			dst = append(dst, string(c)...)
		}
	}
	return append(dst, '"')
}
