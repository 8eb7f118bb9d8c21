package packed

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"
	"github.com/vmihailenco/msgpack/v5"
)

func encode(t testing.TB, v any) []byte {
	t.Helper()
	src, err := msgpack.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return src
}

type Inner struct{ Small int8 }

type tree struct {
	Inner
	Count uint64 `json:"count"`
	Wide  int64  `msgpack:"wide,alias:old"`
	Ratio float64
	Sizes map[uint8][]*int16
	Next  *tree
	Any   any
}

func TestAnIntegerThatWouldWrapIsRefusedWhereverItIs(t *testing.T) {
	type m = map[any]any
	plan := Compile(reflect.TypeFor[tree]())
	for want, v := range map[string]any{
		`field "Small": 128 does not fit int8`:       m{"other": 1 << 40, "Small": 128},
		`field "Inner": field "Small": -129`:         m{"Inner": m{"Small": -129}},
		`field "count": -1 does not fit uint64`:      m{"count": -1},
		`"old": 9223372036854775808 does not fit`:    m{"old": uint64(1 << 63)},
		`18446744073709551615 does not fit float64`:  m{"Ratio": uint64(math.MaxUint64)},
		`field "Sizes": 256 does not fit uint8`:      m{"Sizes": m{256: nil}},
		`field "Sizes": 32768 does not fit int16`:    m{"Sizes": m{1: []any{nil, 32768}}},
		`field "Next": field "Small": 300 does not `: m{"Next": []any{300, 0, 0, 0, nil, nil, nil}},
	} {
		if err := plan.Check(encode(t, v)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	edges := m{"Small": int64(-128), "count": uint64(math.MaxUint64), "wide": math.MinInt64, "Ratio": -1, "Sizes": m{255: []int{32767}}, "Any": uint64(1 << 63)}
	if err := plan.Check(encode(t, edges)); err != nil {
		t.Error(err)
	}
}

type record struct {
	At, Day time.Time
	Text    string `msgpack:"text,omitempty"`
	Small   int8
	Count   uint16
	Ratio   float64
	Kept    bool
}

var (
	flatPlan = Compile(reflect.TypeFor[record]())
	example  = record{time.Unix(1e9, 5), time.Unix(86400, 0), "é", -100, 300, 0.5, true}
)

// agrees reports whether the short cut took src, and fails if the library reads it otherwise.
func agrees(t *testing.T, src []byte) bool {
	var got, want record
	if !flatPlan.DecodeFlat(src, reflect.ValueOf(&got).Elem()) {
		return false
	}
	if err := msgpack.Unmarshal(src, &want); err != nil || flatPlan.Check(src) != nil || !bytes.Equal(encode(t, got), encode(t, want)) || got.At.Location() != want.At.Location() {
		t.Fatalf("%q gave %+v, want %+v, %v", src, got, want, err)
	}
	return true
}

func TestTheShortCutAgreesWithTheLibrary(t *testing.T) {
	whole := encode(t, example)
	if !agrees(t, whole) {
		t.Error("declined")
	}
	for at := range whole {
		for c := range 256 {
			changed := bytes.Clone(whole)
			changed[at] = byte(c)
			agrees(t, changed)
		}
	}
}

func FuzzShortCutAndCheck(f *testing.F) {
	f.Add(encode(f, example))
	f.Add(encode(f, tree{Sizes: map[uint8][]*int16{1: {nil, new(int16(-3))}}, Next: &tree{Any: []int{1}}}))
	plan := Compile(reflect.TypeFor[tree]())
	f.Fuzz(func(t *testing.T, src []byte) {
		skipped, err := msgp.Skip(src)
		if err != nil {
			return // The format hands on only whole values.
		}
		agrees(t, src)
		if rest, err := plan.check(src); err == nil && len(rest) != len(skipped) {
			t.Fatalf("the check of %q ends %d bytes from its end, want %d", src, len(rest), len(skipped))
		}
	})
}
