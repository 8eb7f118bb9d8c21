package report

// MaxCauses is how many dead letters' causes the totals keep.
const MaxCauses = 5

// Count adds to one of a set of counts, which it makes if need be.
func Count(counts *map[string]int64, name string, n int64) {
	if *counts == nil {
		*counts = map[string]int64{}
	}
	(*counts)[name] += n
}

// Sum adds up a set of counts.
func Sum(counts map[string]int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}

// Add adds other totals to t, which shares no memory with them.
func (t *Totals) Add(o *Totals) {
	for into, from := range map[*map[string]int64]map[string]int64{
		&t.Read: o.Read, &t.Written: o.Written, &t.Dead: o.Dead, &t.Dropped: o.Dropped, &t.Counters: o.Counters,
	} {
		for name, n := range from {
			Count(into, name, n)
		}
	}
	t.Causes = append(t.Causes, o.Causes[:min(len(o.Causes), MaxCauses-len(t.Causes))]...)
}
