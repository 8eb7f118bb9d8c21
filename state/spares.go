package state

// spares keeps the short slices of keys that are gone for keys that are new, so
// that keys which come and go cost no allocation.
type spares[V any] [][]V

// get returns an empty slice, which may be nil.
func (s *spares[V]) get() []V {
	n := len(*s) - 1
	if n < 0 {
		return nil
	}
	spare := (*s)[n]
	(*s)[n], *s = nil, (*s)[:n]
	return spare
}

// put takes a slice that nothing else uses.
func (s *spares[V]) put(spare []V) {
	const most, longest = 4096, 16
	if len(*s) < most && cap(spare) > 0 && cap(spare) <= longest {
		clear(spare[:cap(spare)])
		*s = append(*s, spare[:0])
	}
}
