package state

// WarmStep is the most hashes for one Warm. So many entries stay in the cache between
// being warmed and being used.
const WarmStep = 256

// Warm brings the entries of some hashes, and what they point to, into the processor's
// cache. Each pass first finds its addresses, and then loads them in a loop so short that
// dozens of misses overlap.
func (t *Table[K, V]) Warm(hashes []uint64) {
	const fitsCache = 8 << 10
	// Once it is paged, keys come in order of hash, and their entries are few and near.
	if t.live < fitsCache || t.paged {
		return
	}
	var (
		slots   [WarmStep]*uint32
		entries [WarmStep]*Entry[K, V]
		n       int
		sum     uint64
	)
	for _, hash := range hashes {
		if all := t.group(hash).slots; len(all) > 0 {
			slots[n] = &all[home(hash)&uint32(len(all)-1)]
			n++
		}
	}
	for _, slot := range slots[:n] {
		sum += uint64(*slot)
	}
	n = 0
	for _, hash := range hashes {
		if g := t.group(hash); len(g.Entries) > 0 {
			entries[n] = &g.Entries[g.guess(hash)]
			n++
		}
	}
	for _, e := range entries[:n] {
		sum += e.Hash
	}
	t.warmth = sum + t.entry.Touch(entries[:n])
}
