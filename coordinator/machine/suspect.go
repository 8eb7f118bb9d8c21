package machine

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/tideway/tideway/internal/wire"
)

// A worker that answers the leader may yet have a full disk, or be cut off from storage
// or from another worker. All that shows is that attempts fail there, so a job that keeps
// failing tries elsewhere. If the fault is the job's own, moving does no harm.

// moveAfter is how many failures with no progress make a job move. One is no pattern.
const moveAfter = 2

func (j *job) suspect(workers []string) { j.suspects = remember(j.suspects, workers, maxSetbacks) }

func names(hosts []*wire.Host) (all []string) {
	for _, h := range hosts {
		all = append(all, h.Name)
	}
	return all
}

// trusted narrows the workers, which have room for a job, to those that it should use. One
// that keeps failing takes the least suspected, and no more of them than it needs. Each
// attempt breaks ties in its own way, or it could go round the same bad placements for ever.
func (j *job) trusted(workers []*worker, slots uint32) []*worker {
	if len(j.suspects) < moveAfter {
		return workers
	}
	blame := map[string]int{}
	for _, name := range slices.Concat(j.suspects...) {
		blame[name]++
	}
	rand.New(rand.NewPCG(uint64(j.Attempts), 0)).Shuffle(len(workers), func(a, b int) { workers[a], workers[b] = workers[b], workers[a] })
	slices.SortStableFunc(workers, func(a, b *worker) int { return cmp.Compare(blame[a.name], blame[b.name]) })
	n := 0
	for room := uint32(0); room < slots; n++ {
		room += workers[n].free()
	}
	return workers[:n]
}
