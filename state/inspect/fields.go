package inspect

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
)

// A List and a Dict are each stored as three members, which stand in line with
// their neighbours if the field is embedded. The first holds the elements that are
// in no chunk.
var (
	listMembers = []string{"tail", "first", "end"}
	dictMembers = []string{"few", "buckets", "len"}
)

const fieldMembers = 3

// A part is a state struct or a piece of one: a struct of other parts, a List or
// Dict with its table of chunks, or else a plain value.
type part struct {
	name    string
	members []*part
	// stored counts the members as they are encoded.
	stored int
	schema *codec.Schema
	table  string
	dict   bool
}

// planState returns the parts of a step's state struct.
func planState(step *graph.Step) *part {
	p := planner{schema: step.Tables[0].Columns[0].Schema}
	for _, t := range step.Tables {
		if t.Field {
			p.tables = append(p.tables, t)
		}
	}
	return p.plan(0, "")
}

// A planner hands out the tables of fields, which are in the order of the fields.
type planner struct {
	schema *codec.Schema
	tables []graph.Table
}

func (p *planner) plan(node int, name string) *part {
	members := p.schema.Nodes[node].Members
	if len(members) == 0 || len(p.tables) == 0 {
		return &part{name: name, schema: rooted(p.schema, p.schema.Nodes[node])}
	}
	whole := &part{name: name, stored: len(members)}
	for len(members) > 0 {
		dict := startsWith(members, dictMembers)
		if len(p.tables) == 0 || !dict && !startsWith(members, listMembers) {
			whole.members, members = append(whole.members, p.plan(members[0].Node, members[0].Name)), members[1:]
			continue
		}
		// A field that is tagged to be left out has a table and no members.
		at := max(0, slices.IndexFunc(p.tables, func(t graph.Table) bool {
			return whole.stored == fieldMembers && strings.HasSuffix(t.Name, "."+name)
		}))
		whole.members = append(whole.members, field(p.tables[at], dict))
		p.tables, members = p.tables[at+1:], members[fieldMembers:]
	}
	return whole
}

func startsWith(members []codec.Member, names []string) bool {
	return len(members) >= len(names) && slices.EqualFunc(members[:len(names)], names, func(m codec.Member, name string) bool {
		return lastName(m.Name) == name
	})
}

func lastName(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }

// field shows a List as the slice that its chunks are, and a Dict as a map.
func field(t graph.Table, dict bool) *part {
	schema := t.Columns[0].Schema
	if dict {
		pair := schema.Nodes[schema.Nodes[0].Elem].Members
		schema = rooted(schema, codec.Node{Kind: "map", Key: pair[0].Node, Elem: pair[1].Node})
	}
	return &part{name: lastName(t.Name), schema: schema, table: t.Name, dict: dict}
}

// rooted returns the schema of a node that refers to those of s.
func rooted(s *codec.Schema, root codec.Node) *codec.Schema {
	nodes := append([]codec.Node{root}, s.Nodes...)
	for i := range nodes {
		n := &nodes[i]
		n.Key, n.Elem, n.Members = n.Key+1, n.Elem+1, slices.Clone(n.Members)
		for m := range n.Members {
			n.Members[m].Node++
		}
	}
	return &codec.Schema{Nodes: nodes}
}

func (p *part) appendJSON(dst, value []byte, loaded tables, key string) ([]byte, error) {
	if p.members == nil {
		dst, _, err := p.schema.AppendJSON(dst, value)
		return dst, err
	}
	values, err := tuple(value, p.stored)
	if err != nil {
		return nil, err
	} else if len(p.members) == 1 && p.members[0].table != "" {
		return p.members[0].appendField(dst, values, loaded, key)
	}
	dst = append(dst, '{')
	for _, m := range p.members {
		name, _ := json.Marshal(m.name) // A string cannot fail.
		if dst = append(append(dst, name...), ':'); m.table != "" {
			dst, err = m.appendField(dst, values, loaded, key)
			values = values[fieldMembers:]
		} else {
			dst, err = m.appendJSON(dst, values[0], loaded, key)
			values = values[1:]
		}
		if err != nil {
			return nil, err
		}
		dst = append(dst, ',')
	}
	return append(dst[:len(dst)-1], '}'), nil
}

// appendField puts a List or Dict back together from its members and its chunks.
func (p *part) appendField(dst []byte, members [][]byte, loaded tables, key string) ([]byte, error) {
	first, _, err := msgp.ReadIntBytes(members[1])
	end, _, failed := msgp.ReadIntBytes(members[2])
	if err = cmp.Or(err, failed); p.dict {
		first, end = 0, first
	}
	var count uint32
	var elements []byte
	for n := first; n <= end && err == nil; n++ {
		chunk := members[0]
		if n < end {
			chunk = loaded[p.table][slot{key, n}]
		}
		if len(chunk) == 0 || msgp.IsNil(chunk) {
			continue
		}
		var more uint32
		if more, chunk, err = msgp.ReadArrayHeaderBytes(chunk); p.dict && err == nil {
			chunk, err = unpaired(chunk)
		}
		count, elements = count+more, append(elements, chunk...)
	}
	if err != nil {
		return nil, err
	}
	header := msgp.AppendArrayHeader
	if p.dict {
		header = msgp.AppendMapHeader
	}
	dst, _, err = p.schema.AppendJSON(dst, append(header(nil, count), elements...))
	return dst, err
}

// unpaired turns encoded pairs into the body of a map.
func unpaired(pairs []byte) (body []byte, err error) {
	for len(pairs) > 0 {
		var pair []byte
		if pair, pairs, err = cut(pairs); err != nil {
			return nil, err
		}
		body = append(body, pair[1:]...)
	}
	return body, nil
}
