package runtime

import "fmt"

// GuardSpan is how many of the latest records a guard looks at.
const GuardSpan = 1000

// A Guard notices when too many of the latest records have become dead letters,
// so that a bad deployment cannot eat its input.
type Guard struct {
	// Share is the part of them that may.
	Share   float64
	batches []tally
	total   tally
}

type tally struct{ records, dead int64 }

// Trips adds a batch of records, and reports whether the limit is passed.
func (g *Guard) Trips(records, dead int64) bool {
	if dead == 0 && g.total.dead == 0 {
		g.total.records = min(g.total.records+records, GuardSpan)
		g.batches = append(g.batches[:0], g.total)
		return false
	}
	// One record may make many dead letters, and it counts once.
	b := tally{records, min(dead, records)}
	g.batches = append(g.batches, b)
	g.total = tally{g.total.records + b.records, g.total.dead + b.dead}
	for g.total.records > GuardSpan {
		// Where in a batch its dead letters lay is unknown: take them as spread evenly.
		first := &g.batches[0]
		n := min(first.records, g.total.records-GuardSpan)
		gone := tally{n, first.dead * n / max(1, first.records)}
		g.total = tally{g.total.records - gone.records, g.total.dead - gone.dead}
		if *first = (tally{first.records - gone.records, first.dead - gone.dead}); first.records == 0 {
			g.batches = g.batches[1:]
		}
	}
	return g.total.records == GuardSpan && float64(g.total.dead) > g.Share*GuardSpan
}

// Overrun returns the failure of a job with too many dead letters.
func Overrun(what, cause string) error {
	return fmt.Errorf("too many of %s became dead letters, so the job stops before it commits them. One of them: %s. "+
		"Mend the job or its input, or allow it with Job.TolerateDeadLetters", what, cause)
}
