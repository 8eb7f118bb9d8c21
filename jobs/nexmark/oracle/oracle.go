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

// Read returns the answer that the nexmark job wrote to a folder.
func Read(dir string) (string, error) {
	got, err := readDigest(dir)
	return got.String(), err
}

// WriteViews writes page view logs to some files in a folder, and returns the
// answer for them.
func WriteViews(dir string, seed, events, files int64) (string, error) {
	want, err := writeViews(dir, seed, events, files)
	return want.String(), err
}

// ReadCounts returns the answer that the page view job wrote to a folder.
func ReadCounts(dir string) (string, error) {
	got, err := readCounts(dir)
	return got.String(), err
}
