// Package state keeps what operators remember: tables by key, panes of partial aggregates,
// archives of records, timers and queues. Each lives in memory as typed values, moves to
// Badger when the process is over its budget, and writes what changed to the
// task's checkpoint.
//
// Apart from [Budget] and [Disk], everything here belongs to one task's
// goroutine.
package state

import (
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// DefaultMemory is a quarter of what the machine or its container allows.
func DefaultMemory() int64 {
	limit, err := memlimit.FromSystem()
	if err != nil {
		return 1 << 30
	}
	if container, err := memlimit.FromCgroup(); err == nil {
		limit = min(limit, container)
	}
	return int64(limit / 4)
}

// A Budget is the memory that all of a process's state shares. Any holder may
// grow until the whole is spent; then those above an even share spill.
type Budget struct {
	limit         int64
	used, holders atomic.Int64
	// spilling counts the archives that are.
	spilling atomic.Int32
}

// NewBudget returns a budget of some bytes.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// Limit returns the budget's size.
func (b *Budget) Limit() int64 { return b.limit }

// An account is one holder's part of a budget.
type account struct {
	budget *Budget
	// used is exact. The budget hears of it in steps, since tasks on other cores
	// contend for it.
	used, told int64
}

func (a *account) add(bytes int64) {
	const step = 16 << 10
	a.used += bytes
	if change := a.used - a.told; change > step || change < -step || a.used == 0 && a.told != 0 {
		if a.told == 0 {
			a.budget.holders.Add(1)
		} else if a.used == 0 {
			a.budget.holders.Add(-1)
		}
		a.budget.used.Add(change)
		a.told = a.used
	}
}

// share is what the holder may keep however much the others want.
func (a *account) share() int64 { return a.budget.limit / max(1, a.budget.holders.Load()) }

// over reports whether the holder should spill.
func (a *account) over() bool { return a.overWith(0) }

// overWith reports whether it would have to, if it took some more bytes.
func (a *account) overWith(more int64) bool {
	return a.budget.used.Load()+more > a.budget.limit && a.used+more > a.share()
}
