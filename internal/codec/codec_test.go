package codec

import (
	"reflect"
	"testing"
	"time"
)

func TestRoundTrip(t *testing.T) {
	type row struct {
		A int64
		B string
		C []int32
		D map[string]*float64
		E time.Time
	}
	c, err := For[row]()
	if err != nil {
		t.Fatal(err)
	}
	in := row{1 << 40, "x", []int32{-7}, map[string]*float64{"a": new(1.5), "b": nil}, time.Unix(5, 6).UTC()}
	b, err := c.Append(nil, &in)
	if err != nil {
		t.Fatal(err)
	}
	var out row
	if _, err := c.Decode(b, &out); err != nil || !reflect.DeepEqual(ShapeOf[row]().Clone(&in), out) {
		t.Fatal(out, err)
	}
}
