// Nexmark runs a query over generated auction events, and writes a digest of its
// rows: their count, and the sum of their hashes.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/stream"
)

// A row is the hash of a row's columns.
type row uint64

func (r row) with(column int64) row { return row(mix(uint64(r) ^ uint64(column))) }

// text turns a string into a column.
func text(s string) (h int64) {
	for i := range len(s) {
		h = h*31 + int64(s[i])
	}
	return h
}

type digest struct{ Rows, Sum uint64 }

type summary struct {
	Rows   uint64 `json:"rows"`
	Digest string `json:"digest"`
}

func build(in input, q query, output string) {
	sum := stream.Fold(
		func(d *digest, r row) { d.Rows++; d.Sum += uint64(r) },
		func(into, from *digest) { into.Rows += from.Rows; into.Sum += from.Sum },
		func(d *digest) summary { return summary{d.Rows, fmt.Sprintf("%016x", d.Sum)} })
	total := stream.Aggregate(stream.All(q(in)), "digest", stream.Global(), sum)
	summaries := stream.Map(total, func(r stream.Result[struct{}, summary]) summary { return r.Value })
	stream.Write(summaries, "output", file.Sink(output, format.JSON[summary]()))
}

func main() {
	known := strings.Join(slices.Sorted(maps.Keys(queries)), ", ")
	in := input{events: new(events)}
	name := flag.String("query", "q5", "one of "+known)
	output := flag.String("output", "", "`folder` for the digest")
	flag.Int64Var(&in.seed, "seed", 1, "selects the input, from 0 to 500000")
	flag.Int64Var(&in.count, "events", 1_000_000, "size of the input")
	flag.Float64Var(&in.rate, "rate", 0, "read only so many `events` a second")
	stream.Main("nexmark", func(job *stream.Job) {
		if in.job = job; queries[*name] == nil {
			fmt.Fprintf(os.Stderr, "nexmark: there is no query %q: choose from %s\n", *name, known)
			os.Exit(2)
		}
		build(in, queries[*name], *output)
	})
}
