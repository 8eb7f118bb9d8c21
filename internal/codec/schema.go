package codec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Schema describes stored values without their Go type. It is plain data, fit for JSON and MessagePack.
type Schema struct {
	// Nodes starts with the value's own type. Nodes refer to each other by index, so a type can hold itself.
	Nodes []Node `json:"nodes" msgpack:"nodes"`
}

// A Node is one type in a schema.
type Node struct {
	Kind    Kind     `json:"kind" msgpack:"kind"`
	Len     int      `json:"len,omitempty" msgpack:"len,omitempty"`         // of an array
	Key     int      `json:"key,omitempty" msgpack:"key,omitempty"`         // of a map
	Elem    int      `json:"elem,omitempty" msgpack:"elem,omitempty"`       // of an array, slice, map or pointer
	Members []Member `json:"members,omitempty" msgpack:"members,omitempty"` // of a struct, in stored order
}

// A Member is a struct's field in a schema.
type Member struct {
	Name string `json:"name" msgpack:"name"`
	Node int    `json:"node" msgpack:"node"`
}

// A Kind says how a node's values are written. Kinds are stored, so they are never renamed.
type Kind string

const (
	kindBool      Kind = "bool"
	kindInt64     Kind = "int64" // the other integers are in the table below
	kindFloat32   Kind = "float32"
	kindFloat64   Kind = "float64"
	kindString    Kind = "string"
	kindTime      Kind = "time"
	kindBytes     Kind = "bytes"
	kindByteArray Kind = "bytearray"
	kindMsgpack   Kind = "msgpack"
	kindBinary    Kind = "binary"
	kindText      Kind = "text"
	kindStruct    Kind = "struct"
	kindArray     Kind = "array"
	kindSlice     Kind = "slice"
	kindMap       Kind = "map"
	kindPointer   Kind = "pointer"
)

type integer struct {
	signed bool
	size   uintptr
}

var integers = map[Kind]integer{
	"int8": {true, 1}, "int16": {true, 2}, "int32": {true, 4}, kindInt64: {true, 8},
	"uint8": {false, 1}, "uint16": {false, 2}, "uint32": {false, 4}, "uint64": {false, 8},
}

func (k Kind) nullable() bool {
	return k == kindPointer || k == kindSlice || k == kindBytes || k == kindMap || k == kindMsgpack
}

func (k Kind) hasElem() bool {
	return k == kindPointer || k == kindSlice || k == kindArray || k == kindMap
}

// describe returns the schema of what root writes.
func describe(root *plan) *Schema {
	plans := []*plan{root}
	index := func(p *plan) int {
		if p == nil {
			return 0
		}
		if !slices.Contains(plans, p) {
			plans = append(plans, p)
		}
		return slices.Index(plans, p)
	}
	s := &Schema{}
	for len(s.Nodes) < len(plans) {
		p := plans[len(s.Nodes)]
		n := Node{Kind: p.kind, Len: p.len, Key: index(p.key), Elem: index(p.elem)}
		for _, f := range p.fields {
			n.Members = append(n.Members, Member{f.name, index(f.plan)})
		}
		s.Nodes = append(s.Nodes, n)
	}
	return s
}

// check makes a schema from storage safe to walk.
func (s *Schema) check() error {
	if s == nil || len(s.Nodes) == 0 {
		return errors.New("the schema is missing")
	}
	has := func(i int) bool { return i >= 0 && i < len(s.Nodes) }
	for i, n := range s.Nodes {
		ok := has(n.Key) && has(n.Elem) && n.Len >= 0
		names := map[string]bool{}
		for _, m := range n.Members {
			ok = ok && has(m.Node) && !names[m.Name]
			names[m.Name] = true
		}
		if !ok {
			return fmt.Errorf("the schema is damaged at node %d", i)
		}
	}
	return nil
}

// Equal reports whether both schemas describe the same bytes with the same names, however their nodes
// are numbered. A missing or damaged schema equals none.
func (s *Schema) Equal(o *Schema) bool {
	if s.check() != nil || o.check() != nil {
		return false
	}
	seen := map[[2]int]bool{}
	var equal func(i, j int) bool
	equal = func(i, j int) bool {
		if seen[[2]int{i, j}] {
			return true
		}
		seen[[2]int{i, j}] = true
		a, b := s.Nodes[i], o.Nodes[j]
		return a.Kind == b.Kind && a.Len == b.Len &&
			(a.Kind != kindMap || equal(a.Key, b.Key)) &&
			(!a.Kind.hasElem() || equal(a.Elem, b.Elem)) &&
			slices.EqualFunc(a.Members, b.Members, func(x, y Member) bool { return x.Name == y.Name && equal(x.Node, y.Node) })
	}
	return equal(0, 0)
}

// String shows the schema much as Go would, with "..." for what is deep, long or recursive.
func (s *Schema) String() string {
	if err := s.check(); err != nil {
		return "<" + err.Error() + ">"
	}
	return s.show(0, nil)
}

func (s *Schema) show(i int, outer []int) string {
	const maxLevels, maxWidth = 5, 160
	n := s.Nodes[i]
	if (n.Kind.hasElem() || n.Kind == kindStruct) && (len(outer) >= maxLevels || slices.Contains(outer, i)) {
		return "..."
	}
	outer = append(outer, i)
	switch n.Kind {
	case kindTime:
		return "time.Time"
	case kindBytes:
		return "[]byte"
	case kindByteArray:
		return fmt.Sprintf("[%d]byte", n.Len)
	case kindMsgpack, kindBinary, kindText:
		return string(n.Kind) + " marshaler"
	case kindPointer:
		return "*" + s.show(n.Elem, outer)
	case kindSlice:
		return "[]" + s.show(n.Elem, outer)
	case kindArray:
		return fmt.Sprintf("[%d]%s", n.Len, s.show(n.Elem, outer))
	case kindMap:
		return "map[" + s.show(n.Key, outer) + "]" + s.show(n.Elem, outer)
	case kindStruct:
		var parts []string
		for _, m := range n.Members {
			if len(strings.Join(parts, "; ")) > maxWidth {
				parts = append(parts, "...")
				break
			}
			parts = append(parts, m.Name+" "+s.show(m.Node, outer))
		}
		return "struct{" + strings.Join(parts, "; ") + "}"
	}
	return string(n.Kind)
}
