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
//
// Back-pressure also pauses its input while another task drains. Were it to drain at each
// pause, the two would take turns for ever, with what few records their channels hold. So it
// sits a pause out, unless it is half done, and then drains along with the other.
type gathering struct {
	records int
	// done is how near it is to having enough, up to 1.
	done        float64
	first, last time.Time
	// pause is the longest gap in its input, which does not count as time spent.
	pause time.Duration
	// A drain has lately taken so long, and one of most records would take a second.
	took time.Duration
	most float64

	all    counting
	sorter radix.Sorter
}

// add counts some more records, which bring it to a share of its room, and reports whether
// there are enough.
func (g *gathering) add(n int, full float64) bool {
	const longest = 100 * time.Millisecond
	if n == 0 {
		return false
	}
	now := time.Now()
	if g.records == 0 {
		g.first, g.last, g.pause = now, now, 0
	}
	g.records, g.last, g.pause = g.records+n, now, max(g.pause, now.Sub(g.last))
	g.done = max(full, float64(g.records)/g.most, float64(now.Sub(g.first)-g.pause)/float64(max(longest, g.took/2)))
	return g.done >= 1
}

// due reports whether input has paused for long enough, or else has the task wake when it will have.
func (g *gathering) due(t *runtime.Task) bool {
	if g.records == 0 {
		return false
	}
	patience := 2 * time.Millisecond
	if g.done < 0.5 {
		patience = max(patience, g.took*3/2)
	}
	wait := patience - time.Since(g.last)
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
	// A barrier may cut one short, so the one before still counts for something.
	took := max(time.Since(began), time.Microsecond)
	g.records, g.took, g.most = 0, max(took, g.took/2), max(float64(g.records)/took.Seconds(), g.most*3/4)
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
