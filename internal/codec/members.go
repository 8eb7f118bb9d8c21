package codec

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
)

// A member is a field that is stored, of a struct or of one embedded in it.
type member struct {
	name   string // in the schema
	path   string // in Go, through embedded structs
	typ    reflect.Type
	offset uintptr
}

// membersOf lists the stored fields of struct t. Those of an embedded struct take its place, so that the
// embedded type's name is no part of the schema. Only a field that shares its name keeps its whole path.
func membersOf(t reflect.Type, path string) ([]member, error) {
	members, err := flatten(t, path)
	if err != nil {
		return nil, err
	}
	uses := map[string]int{}
	for _, m := range members {
		uses[m.name]++
	}
	owners := map[string]string{}
	for i := range members {
		m := &members[i]
		if uses[m.name] > 1 {
			m.name = m.path[:strings.LastIndexByte(m.path, '.')+1] + m.name
		}
		if other, ok := owners[m.name]; ok {
			return nil, fmt.Errorf("cannot encode %s: fields %s and %s are both stored as %q; change a msgpack tag",
				path, other, m.path, m.name)
		}
		owners[m.name] = m.path
	}
	return members, nil
}

func flatten(t reflect.Type, path string) ([]member, error) {
	var members []member
	for f := range t.Fields() {
		op, _ := classify(f.Type)
		switch {
		case f.Name == "_" || omitted(f):
		case f.Anonymous && op == opStruct && tagName(f) == "":
			inner, err := flatten(f.Type, path+"."+f.Name)
			if err != nil {
				return nil, err
			}
			for _, m := range inner {
				members = append(members, member{m.name, f.Name + "." + m.path, m.typ, f.Offset + m.offset})
			}
		case f.IsExported() || f.Anonymous || isPrivate(t):
			members = append(members, member{storedName(f), f.Name, f.Type, f.Offset})
		case f.Type.Size() > 0:
			return nil, fmt.Errorf("cannot encode %s.%s: it is unexported and would be lost; "+
				"export it, tag it `msgpack:\"-\"` to leave it out, or give %v a binary or text marshaler "+
				"and unmarshaler that no embedded field has", path, f.Name, t)
		}
	}
	return members, nil
}

func tagName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("msgpack"), ",")
	return name
}

func omitted(f reflect.StructField) bool { return tagName(f) == "-" }

func storedName(f reflect.StructField) string {
	if omitted(f) {
		return f.Name
	}
	return cmp.Or(tagName(f), f.Name)
}

func isPrivate(t reflect.Type) bool {
	for f := range t.Fields() {
		if f.Type == reflect.TypeFor[Private]() {
			return true
		}
	}
	return false
}

// declares reports whether *t implements iface, and cannot merely have inherited that from an embedded
// field. An inherited method knows nothing of the struct's other fields.
func declares(t, iface reflect.Type) bool {
	if !reflect.PointerTo(t).Implements(iface) {
		return false
	}
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(iface) || reflect.PointerTo(f.Type).Implements(iface)) {
				return false
			}
		}
	}
	return true
}
