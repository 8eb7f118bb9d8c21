package aggregate

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
)

// Stored merges and finishes a column's encoded accumulators without the job's
// types, and returns the result as JSON. It returns nil for an aggregate that needs
// the job's own functions. A collection or a join's input is an array of state.Timed
// in no order.
func Stored(c graph.Column, accs [][]byte) (json.RawMessage, error) {
	float := func(s *exact) float64 { return s.round(false) }
	addWide := func(into, from *wide) { into.add(*from) }
	switch c.Kind {
	case "count":
		return finished(accs, func(into, from *int64) { *into += *from }, func(n *int64) int64 { return *n })
	case "integer sum":
		sum, err := merged(accs, addWide)
		return sum.big().Append(nil, 10), err
	case "float sum":
		return finished(accs, (*exact).merge, float)
	case "integer mean":
		return finished(accs, mergeMeans(addWide), finishMean((*wide).float))
	case "float mean":
		return finished(accs, mergeMeans((*exact).merge), finishMean(float))
	case "minimum", "maximum":
		return storedExtreme(c, accs)
	case "distinct count":
		values, err := bagged(accs)
		slices.Sort(values)
		return asJSON(len(slices.Compact(values)), err)
	case "collection", "join input":
		values, err := bagged(accs)
		if err != nil {
			return nil, err
		}
		text, _, err := c.Schema.AppendJSON(nil, append(msgp.AppendArrayHeader(nil, uint32(len(values))), strings.Join(values, "")...))
		return text, err
	}
	return nil, nil
}

// StoredExtent merges the encoded accumulators of the first column of a Spanned.
func StoredExtent(accs [][]byte) (Extent, error) { return merged(accs, (*Extent).merge) }

func merged[A any](accs [][]byte, merge func(into, from *A)) (all A, err error) {
	c, err := codec.For[A]()
	for i := 0; i < len(accs) && err == nil; i++ {
		var one A
		_, err = c.Decode(accs[i], &one)
		merge(&all, &one)
	}
	return all, err
}

func finished[A, R any](accs [][]byte, merge func(into, from *A), finish func(*A) R) (json.RawMessage, error) {
	all, err := merged(accs, merge)
	return asJSON(finish(&all), err)
}

// asJSON goes through the codec, which has a form for NaN and the infinities.
func asJSON[R any](r R, failed error) (json.RawMessage, error) {
	c, err := codec.For[R]()
	if err = cmp.Or(failed, err); err != nil {
		return nil, err
	}
	encoded, err := c.Append(nil, &r)
	if err != nil {
		return nil, err
	}
	text, _, err := c.Schema().AppendJSON(nil, encoded)
	return text, err
}

func storedExtreme(c graph.Column, accs [][]byte) (json.RawMessage, error) {
	for _, as := range []func(graph.Column, [][]byte) (json.RawMessage, error){
		extremeAs[int64], extremeAs[uint64], extremeAs[float32], extremeAs[float64], extremeAs[string],
	} {
		if text, err := as(c, accs); text != nil || err != nil {
			return text, err
		}
	}
	return nil, nil // A type with its own marshaler may be ordered unlike its bytes.
}

// extremeAs returns nil unless a V can hold the column's values.
func extremeAs[V cmp.Ordered](c graph.Column, accs [][]byte) (json.RawMessage, error) {
	own, err := codec.For[maybe[V]]()
	if err != nil || own.Schema().Reads(c.Schema) != nil {
		return nil, err
	}
	return finished(accs, mergeExtremes[V](c.Kind == "maximum"), func(m *maybe[V]) V { return m.Value })
}

// bagged returns the encoded values of some bags.
func bagged(accs [][]byte) (values []string, err error) {
	for _, acc := range accs {
		if _, acc, err = msgp.ReadArrayHeaderBytes(acc); err != nil {
			return nil, err
		}
		for len(acc) > 0 {
			rest, err := codec.Skip(acc)
			if err != nil {
				return nil, err
			}
			values, acc = append(values, string(acc[:len(acc)-len(rest)])), rest
		}
	}
	return values, nil
}
