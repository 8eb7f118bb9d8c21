package operator

import (
	"fmt"

	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime"
)

// hotKeys keeps a sample of a task's latest keys, one from each batch.
type hotKeys[K comparable] struct {
	latest [64]K
	n      int
}

func (h *hotKeys[K]) sample(keys []K) {
	h.latest[h.n%len(h.latest)] = keys[h.n*31%len(keys)]
	h.n++
}

func (h *hotKeys[K]) report(r *report.Task) {
	const noteworthy = 0.25
	if h.n < len(h.latest) {
		return
	}
	counts := map[K]int{}
	for _, key := range h.latest {
		counts[key]++
	}
	for key, n := range counts {
		if share := float64(n) / float64(len(h.latest)); share >= noteworthy && share > r.HotShare {
			r.HotKey, r.HotShare = fmt.Sprintf("%.100s", runtime.Text(key)), share
		}
	}
}
