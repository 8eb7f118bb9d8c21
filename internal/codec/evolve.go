package codec

import (
	"fmt"
	"slices"
)

// Reads returns nil if a codec with this schema can read data written under stored. Struct fields may be
// gained, lost and reordered, and numbers widened within integers or within floats. Any other change is
// refused, naming the field and both types.
func (s *Schema) Reads(stored *Schema) error {
	if err := s.check(); err != nil {
		return err
	}
	if err := stored.check(); err != nil {
		return fmt.Errorf("stored data: %w", err)
	}
	return comparison{s, stored, map[[2]int]bool{}}.reads(0, 0, "")
}

// A comparison walks two schemas in step, visiting each pair of nodes once.
type comparison struct {
	now, stored *Schema
	seen        map[[2]int]bool
}

func (c comparison) reads(i, j int, path string) error {
	if c.seen[[2]int{i, j}] {
		return nil
	}
	c.seen[[2]int{i, j}] = true
	now, was := c.now.Nodes[i], c.stored.Nodes[j]
	if now.Len != was.Len || now.Kind != was.Kind && !widens(was.Kind, now.Kind) {
		what := "the value"
		if path != "" {
			what = "field " + path
		}
		return fmt.Errorf("%s was stored as %s, which cannot be read as %s", what, c.stored.show(j, nil), c.now.show(i, nil))
	}
	switch now.Kind {
	case kindPointer:
		return c.reads(now.Elem, was.Elem, path)
	case kindArray, kindSlice:
		return c.reads(now.Elem, was.Elem, path+"[]")
	case kindMap:
		if err := c.reads(now.Key, was.Key, path+"[key]"); err != nil {
			return err
		}
		return c.reads(now.Elem, was.Elem, path+"[]")
	}
	for _, m := range now.Members {
		if k := slices.IndexFunc(was.Members, func(o Member) bool { return o.Name == m.Name }); k >= 0 {
			if err := c.reads(m.Node, was.Members[k].Node, joinPath(path, m.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// widens reports whether to is a wider number than from, and holds its every value.
func widens(from, to Kind) bool {
	f, ok := integers[from]
	if !ok {
		return from == kindFloat32 && to == kindFloat64
	}
	t := integers[to]
	return t.size > f.size && (t.signed || !f.signed)
}

func joinPath(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// An adapter makes the plans that read data written under a schema that Reads has accepted.
type adapter struct {
	stored *Schema
	done   map[adaptation]*plan
}

type adaptation struct {
	plan *plan
	node int
}

var skipPlan = &plan{op: opSkip, min: 1, decodeRun: (*plan).decodeOthers}

// adapt returns p with its structs' fields in stored order. Numbers need nothing: each op reads the narrower forms.
func (a adapter) adapt(p *plan, node int) *plan {
	if q := a.done[adaptation{p, node}]; q != nil {
		return q
	}
	q := new(*p)
	q.min, q.fields = 1, nil
	a.done[adaptation{p, node}] = q
	was := a.stored.Nodes[node]
	if p.key != nil {
		q.key = a.adapt(p.key, was.Key)
	}
	if p.elem != nil {
		q.elem = a.adapt(p.elem, was.Elem)
	}
	for _, m := range was.Members {
		f := field{op: opSkip, plan: skipPlan, name: m.Name}
		if i := slices.IndexFunc(p.fields, func(f field) bool { return f.name == m.Name }); i >= 0 {
			f = p.fields[i]
			f.plan = a.adapt(f.plan, m.Node)
		}
		q.fields = append(q.fields, f)
	}
	q.measure()
	return q
}
