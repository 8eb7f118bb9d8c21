package codec

import "testing"

type bumper interface{ bump() }

type counter struct{ n int }

func (c *counter) bump() { c.n++ }

func TestFields(t *testing.T) {
	type state struct {
		Name string
		counter
		Inner  struct{ A, b counter }
		Tagged counter `msgpack:"old"`
		Other  *tree
	}
	fields, err := Fields[state, bumper]()
	check(t, err)
	var s state
	var names []string
	for i, f := range fields {
		names = append(names, f.Name)
		for range i + 1 {
			f.Of(&s).bump()
		}
	}
	same(t, names, []string{"counter", "Inner.A", "Inner.b", "old"})
	same(t, []int{s.n, s.Inner.A.n, s.Inner.b.n, s.Tagged.n}, []int{1, 2, 3, 4})
	same(t, testing.AllocsPerRun(100, func() { fields[1].Of(&s).bump() }), 0)
}

func TestFieldsFindsTheStructItself(t *testing.T) {
	fields, err := Fields[counter, bumper]()
	check(t, err)
	same(t, len(fields), 1)
	var c counter
	same(t, fields[0].Name, "")
	same(t, fields[0].Of(&c) == bumper(&c), true)
}

func TestFieldsOutOfReach(t *testing.T) {
	refused(t, errorOf(Fields[struct{ P *counter }, bumper]()), "field P", "codec.counter", "plain field")
	refused(t, errorOf(Fields[struct{ *counter }, bumper]()), "field counter")
	refused(t, errorOf(Fields[struct{ L []struct{ C counter } }, bumper]()), "field L")
	refused(t, errorOf(Fields[struct{ A [2]counter }, bumper]()), "field A")
	refused(t, errorOf(Fields[map[int]counter, bumper]()), "map[int]")
	refused(t, errorOf(Fields[counter, int]()), "not an interface")
}
