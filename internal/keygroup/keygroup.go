// Package keygroup maps keys to tasks. A key's hash picks one of a fixed number
// of groups, and a task owns a range of groups, so state moves between tasks a
// group at a time. Stored data depends on Count and Of: they never change.
package keygroup

const (
	bits = 10
	// Count is the number of groups, and so the greatest parallelism.
	Count = 1 << bits
)

// Of returns the group of a key's hash.
func Of(hash uint64) int { return int(hash >> (64 - bits)) }

// Owner returns which of n tasks owns a hash.
func Owner(hash uint64, n int) int { return Of(hash) * n >> bits }

// Spread stretches the hashes of one of n tasks over all 64 bits. Their order stays, but for
// a wrap at either end if n does not divide Count.
func Spread(hash uint64, n int) uint64 { return hash * uint64(n) }

// Range is the groups from Lo up to, but without, Hi.
type Range struct{ Lo, Hi int }

// Owned returns the groups of one of n tasks.
func Owned(task, n int) Range {
	return Range{(task*Count + n - 1) / n, ((task+1)*Count + n - 1) / n}
}

// Has reports whether r holds a group.
func (r Range) Has(group int) bool { return r.Lo <= group && group < r.Hi }

// Overlaps reports whether r and o share a group.
func (r Range) Overlaps(o Range) bool { return r.Lo < o.Hi && o.Lo < r.Hi }

// Within returns a hash that is in a given group and otherwise like another.
func Within(group int, hash uint64) uint64 { return uint64(group)<<(64-bits) | hash>>bits }
