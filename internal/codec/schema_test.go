package codec

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

func schemaOf[T any](t failer) *Schema { return codecOf[T](t).Schema() }

func TestSchemaIsPlainData(t *testing.T) {
	in := schemaOf[fuzzed](t)
	var fromJSON, fromMsgpack Schema
	b, err := json.Marshal(in)
	check(t, err)
	check(t, json.Unmarshal(b, &fromJSON))
	b, err = msgpack.Marshal(in)
	check(t, err)
	check(t, msgpack.Unmarshal(b, &fromMsgpack))
	same(t, &fromJSON, in)
	same(t, &fromMsgpack, in)

	c, err := codecOf[fuzzed](t).Reading(&fromJSON)
	check(t, err)
	same(t, c.read == c.write, true)
}

func TestSchemaEqualIgnoresGoNames(t *testing.T) {
	type id int64
	type base struct{ A id }
	type named struct {
		base
		Renamed int `msgpack:"B"`
	}
	s := schemaOf[struct{ A, B int64 }](t)
	same(t, s.Equal(schemaOf[named](t)), true)
	same(t, s.Equal(schemaOf[struct{ B, A int64 }](t)), false)
	same(t, s.Equal(schemaOf[struct{ A, B int32 }](t)), false)
	same(t, schemaOf[tree](t).String(), "struct{Next *...; Kids []...; By map[string]...; At time.Time}")
}

func TestDamagedSchemas(t *testing.T) {
	for _, s := range []*Schema{
		nil,
		{},
		{Nodes: []Node{{Kind: kindSlice, Elem: 7}}},
		{Nodes: []Node{{Kind: kindStruct, Members: []Member{{"A", -1}}}}},
	} {
		_, _, err := s.AppendJSON(nil, []byte{0x91, 1})
		refused(t, err, "schema")
		refused(t, errorOf(codecOf[[]int](t).Reading(s)), "schema")
		same(t, s.Equal(s), false) //nolint:gocritic // a malformed schema equals nothing
	}
}

func TestReadingAnOlderVersion(t *testing.T) {
	type v1 struct {
		Lost  map[string][]int
		Count int32
		Size  uint32
		Rate  float32
		Kids  []v1
		By    map[int8]*v1
	}
	type v2 struct {
		By     map[int]*v2
		Gained [100]string
		Kids   []v2
		Rate   float64
		Size   int64
		Count  int64
	}
	old := v1{map[string][]int{"x": {1}}, -5, math.MaxUint32, 1.5, []v1{{Count: 1}}, map[int8]*v1{-1: {Size: 2}}}
	want := v2{Count: -5, Size: math.MaxUint32, Rate: 1.5, Kids: []v2{{Count: 1}}, By: map[int]*v2{-1: {Size: 2}}}
	c, err := codecOf[v2](t).Reading(schemaOf[v1](t))
	check(t, err)
	got := v2{Gained: [100]string{"stale"}}
	check(t, errorOf(c.Decode(encode(t, old), &got)))
	same(t, got, want)

	b, err := c.Append(nil, &got)
	check(t, err)
	same(t, b, encode(t, want))
	c, err = c.Reading(c.Schema())
	check(t, err)
	check(t, errorOf(c.Decode(b, &got)))
	same(t, got, want)
}

func reads[Now, Was any](t failer) error { return schemaOf[Now](t).Reads(schemaOf[Was](t)) }

func TestRefusedChanges(t *testing.T) {
	type before struct{ Items []struct{ Price int32 } }
	type after struct{ Items []struct{ Price float64 } }
	refused(t, reads[after, before](t), "field Items[].Price", "stored as int32", "read as float64")
	refused(t, reads[int32, int64](t), "int32", "int64")
	refused(t, reads[int64, uint64](t), "uint64")
	refused(t, reads[uint64, int8](t), "int8")
	refused(t, reads[float32, float64](t), "float32")
	refused(t, reads[[3]int, [2]int](t), "[2]int64", "[3]int64")
	refused(t, reads[*int, int](t), "*int64")
	refused(t, reads[string, uuid](t), "text marshaler")
	refused(t, reads[map[string]int, map[int]int](t), "[key]")
}

func renders[T any](t *testing.T, v T, want string) {
	t.Helper()
	out, rest, err := schemaOf[T](t).AppendJSON([]byte("> "), append(encode(t, v), 7))
	check(t, err)
	same(t, string(out), "> "+want)
	same(t, rest, []byte{7})
}

func TestAppendJSON(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 6, time.FixedZone("", 19800))
	renders(t, leaf{math.MinInt64, math.NaN(), "a\"\n\xff"}, `{"N":-9223372036854775808,"F":"NaN","S":"a\"\u000a�"}`)
	renders(t, uint64(math.MaxUint64), "18446744073709551615")
	renders(t, []float32{0.1, 1e30, float32(math.Inf(-1))}, `[0.1,1e+30,"-Inf"]`)
	renders(t, at, `"2026-01-02T03:04:05.000000006+05:30"`)
	renders(t, time.Unix(0, 0).In(time.FixedZone("", 61)), `"1970-01-01T00:00:00Z"`)
	renders(t, map[int][]byte{1: {255}, 2: nil}, `{"1":"/w==","2":null}`)
	renders(t, map[[2]bool]*[]int{{true, false}: {1}}, `[[[true,false],[1]]]`)
	renders(t, uuid{1}, `"01000000"`)
	renders(t, verbatim{encode(t, map[int]leaf{5: {1, 2.5, "s"}})}, `{"5":[1,2.5,"s"]}`)

	out, _, err := schemaOf[leaf](t).AppendJSON([]byte("> "), encode(t, []int{1, 2, 3}))
	refused(t, err, "field F", "float")
	same(t, string(out), "> ")
}
