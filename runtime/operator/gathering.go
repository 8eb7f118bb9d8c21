package operator

import (
	"time"

	"github.com/tideway/tideway/internal/radix"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/shuffle"
)

// A gathering paces a step whose state is partly in Badger. The more records it takes
// together, in order of hash, the more share each page that it reads. But results and
// barriers wait for them, so it gathers only while input keeps coming, and no more than
// take about a second.
type gathering struct {
	records     int
	first, last time.Time
	// The last drain took so long, and at its pace most records would take a second.
	took time.Duration
	most int

	all    counting
	sorter radix.Sorter
}

// add counts some more records, and reports whether there are enough.
func (g *gathering) add(n int) bool {
	if n == 0 {
		return false
	}
	if g.last = time.Now(); g.records == 0 {
		g.first = g.last
	}
	g.records += n
	return g.records >= g.most
}

// due reports whether it has waited long enough, or else has the task wake when it will have.
// A step with costly drains waits longer, but for only half as long as the last one took.
func (g *gathering) due(t *runtime.Task) bool {
	const quiet, longest = 2 * time.Millisecond, 100 * time.Millisecond
	if g.records == 0 {
		return false
	}
	wait := min(max(quiet, g.took/2)-time.Since(g.last), max(longest, g.took/2)-time.Since(g.first))
	if wait > 0 {
		t.WakeIn(wait)
	}
	return wait <= 0
}

// drain calls f to handle the records, if there are any.
func (g *gathering) drain(f func() error) error {
	if g.records == 0 {
		return nil
	}
	began := time.Now()
	err := f()
	g.took = max(time.Since(began), time.Microsecond)
	g.records, g.most = 0, int(float64(g.records)/g.took.Seconds())
	return err
}

// order returns the positions of hashes, sorted if their state is paged.
func (g *gathering) order(hashes []uint64, paged bool) []int32 {
	if !paged {
		return g.all.upTo(len(hashes))
	}
	for _, hash := range hashes {
		g.sorter.Add(hash >> 40)
	}
	return g.sorter.Order()
}

// roomToSort empties s, with room for a batch, or for several if they are to be sorted.
func roomToSort[V any](s []V, paged bool) []V {
	n := shuffle.MaxBatch
	if paged {
		n *= 16
	}
	return resized(s, n)[:0:n]
}
