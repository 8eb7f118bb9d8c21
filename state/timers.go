package state

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tideway/tideway/internal/graph"
)

const never = math.MaxInt64

// Timers holds each key's timers and its expiry, on one clock. The table is the
// truth. The queue only says when to look at a key: it has one live hint per
// key, no later than the key's first timer. So stopping or postponing a timer
// costs no queue work, and the queue is rebuilt on restore, not checkpointed.
type Timers[K comparable] struct {
	table  *Table[K, alarms]
	hints  *Queue[K]
	spares spares[int64]
}

// alarms are one key's timers. Any field is never if unset.
type alarms struct {
	First  int64
	Later  []int64 // rising
	Expiry int64
	Hint   int64
}

func (a *alarms) next() int64 { return min(a.First, a.Expiry) }

func (a *alarms) shift() {
	const short = 16
	if a.First = never; len(a.Later) > short {
		a.First, a.Later = a.Later[0], a.Later[1:]
	} else if len(a.Later) > 0 {
		a.First = a.Later[0]
		a.Later = slices.Delete(a.Later, 0, 1) // This keeps its room.
	}
}

// DescribeTimers describes the table that NewTimers makes.
func DescribeTimers[K comparable](name string, keys Keys[K]) graph.Table {
	return describeTable(name, keys, own[alarms]())
}

// NewTimers returns an empty set of timers.
func NewTimers[K comparable](home *Home, step, name string, keys Keys[K]) *Timers[K] {
	return &Timers[K]{table: newTable(home.Space(step, name), keys, own[alarms]()), hints: NewQueue[K](home.Space(step, name+" queue"))}
}

// Next returns a time before which no timer is due.
func (t *Timers[K]) Next() int64 { return t.hints.Next() }

// Warm is as for a Table.
func (t *Timers[K]) Warm(hashes []uint64) { t.table.Warm(hashes) }

// Paged is as for a Table.
func (t *Timers[K]) Paged() bool { return t.table.Paged() }

// Set adds a timer, unless the key has one at that time.
func (t *Timers[K]) Set(key K, hash uint64, at int64) {
	a := t.edit(key, hash)
	if first := a.First; at != first {
		a.First, at = min(at, first), max(at, first)
		if i, found := slices.BinarySearch(a.Later, at); !found && at != never {
			if a.Later == nil {
				a.Later = t.spares.get()
			}
			a.Later = slices.Insert(a.Later, i, at)
		}
	}
	t.changed(key, hash, a)
}

// Expire replaces a key's expiry.
func (t *Timers[K]) Expire(key K, hash uint64, at int64) {
	a := t.edit(key, hash)
	a.Expiry = at
	t.changed(key, hash, a)
}

// Stop removes a timer.
func (t *Timers[K]) Stop(key K, hash uint64, at int64) {
	a := t.edit(key, hash)
	if at == a.First {
		a.shift()
	} else if i, found := slices.BinarySearch(a.Later, at); found {
		a.Later = slices.Delete(a.Later, i, i+1)
	}
	t.changed(key, hash, a)
}

// Clear removes a key's timers and its expiry.
func (t *Timers[K]) Clear(key K, hash uint64) {
	if t.table.Len() > 0 {
		t.table.Delete(key, hash)
	}
}

// Count returns about how many timers a key has.
func (t *Timers[K]) Count(key K, hash uint64) int {
	if a := t.table.Peek(key, hash); a != nil {
		return 2 + len(a.Later)
	}
	return 0
}

// Take removes a key's first timer or expiry, if it is due by a time.
func (t *Timers[K]) Take(key K, hash uint64, until int64) (at int64, expiry, ok bool) {
	a := t.table.Peek(key, hash)
	if a == nil || a.next() > until {
		return 0, false, false
	}
	a = t.edit(key, hash)
	if at, expiry = a.next(), a.Expiry < a.First; expiry {
		a.Expiry = never
	} else {
		a.shift()
	}
	t.changed(key, hash, a)
	return at, expiry, true
}

// Due moves hints to dst, until it is full, for the keys that may have a timer
// due by a time. For each, the caller takes what is due and then calls Rearm.
func (t *Timers[K]) Due(dst []Timed[K], until int64) ([]Timed[K], error) {
	return t.hints.Pop(dst, until)
}

// Rearm replaces a hint that Due gave out.
func (t *Timers[K]) Rearm(hint Timed[K], hash uint64) {
	if a := t.table.Peek(hint.Val, hash); a != nil && a.Hint == hint.At {
		a = t.edit(hint.Val, hash)
		a.Hint = never
		t.changed(hint.Val, hash, a)
	}
}

func (t *Timers[K]) edit(key K, hash uint64) *alarms {
	a, existed := t.table.Edit(key, hash)
	if !existed {
		*a = alarms{First: never, Expiry: never, Hint: never}
	}
	return a
}

func (t *Timers[K]) changed(key K, hash uint64, a *alarms) {
	if next := a.next(); next == never {
		t.spares.put(a.Later)
		t.table.Delete(key, hash)
	} else if next < a.Hint {
		a.Hint = next
		t.hints.Push(next, key)
	}
}

// Settle is as for a Table.
func (t *Timers[K]) Settle() error { return cmp.Or(t.table.Settle(), t.hints.Settle()) }

// Checkpoint logs what changed since the last one.
func (t *Timers[K]) Checkpoint() error { return cmp.Or(t.table.Checkpoint(), t.hints.Settle()) }

// Restore loads this task's timers from the origin.
func (t *Timers[K]) Restore(ctx context.Context) error {
	return t.table.Restore(ctx, func(key K, a *alarms) error {
		a.Hint = a.next()
		t.hints.Push(a.Hint, key)
		return t.hints.Settle()
	})
}
