// Package oracle gives the right answers to the benchmark's workloads, by plain
// batch code that shares nothing with the engine or with the jobs. An answer is a
// digest of rows: "rows=N digest=HEX".
package oracle

import (
	"maps"
	"slices"
)

// Queries names the generated workloads.
func Queries() []string { return slices.Sorted(maps.Keys(queries)) }

// Expect returns the answer to one of the Queries.
func Expect(query string, seed, events int64) string {
	var answer digest
	queries[query](seed, events, &answer)
	return answer.String()
}
