package oracle

import "fmt"

// A digest summarises a multiset of rows: their order does not matter, while a
// lost, repeated or altered row changes it.
type digest struct{ rows, sum uint64 }

func (d *digest) add(columns ...int64) {
	var h uint64
	for _, c := range columns {
		h = mix(h ^ uint64(c))
	}
	d.rows++
	d.sum += h
}

func (d digest) String() string { return fmt.Sprintf("rows=%d digest=%016x", d.rows, d.sum) }

// text turns a string into a digest column.
func text(s string) (h int64) {
	for i := range len(s) {
		h = h*31 + int64(s[i])
	}
	return h
}
