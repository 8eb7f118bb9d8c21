package state

import (
	"bytes"
	"encoding/binary"

	"github.com/tideway/tideway/internal/segment"
)

// A page is a table's or an archive's entries for a range of hashes, as Badger holds them. It
// is searched and merged without decoding any entry.
//
//	entry … entry | (rank u32, end u32) … | count u32
//
// Entries are as in the log, in order of rank; end is where one stops.
type page struct{ entries, index []byte }

// pageSize weighs the cost of a call to Badger against that of copying.
const pageSize = 16 << 10

// rank orders the keys of a key group: it is the 32 bits of a hash that follow the
// group's own. Several keys may share one.
func rank(hash uint64) uint32 { return uint32(hash >> 22) }

func parsePage(b []byte) page {
	end := len(b) - 4
	start := end - 8*int(binary.LittleEndian.Uint32(b[end:]))
	return page{b[:start], b[start:end]}
}

func (p page) len() int          { return len(p.index) / 8 }
func (p page) rank(i int) uint32 { return binary.LittleEndian.Uint32(p.index[8*i:]) }

func (p page) start(i int) int {
	if i == 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint32(p.index[8*i-4:]))
}

func (p page) entry(i int) []byte { return p.entries[p.start(i):p.start(i+1)] }

// seek returns the first entry whose rank is at least r, or the page's length.
func (p page) seek(r uint32) int {
	// Ranks are spread evenly, so a guess is near.
	first, last := p.rank(0), p.rank(p.len()-1)
	i := int(uint64(min(max(r, first), last)-first) * uint64(p.len()) / (uint64(last-first) + 1))
	// What it misses by, in ranks, tells how far off it is.
	i += int((int64(r) - int64(p.rank(i))) * int64(p.len()) / (int64(last-first) + 1))
	for i = min(max(i, 0), p.len()); i > 0 && p.rank(i-1) >= r; {
		i--
	}
	for i < p.len() && p.rank(i) < r {
		i++
	}
	return i
}

// search returns a table's entry for an encoded key, or nil.
func (p page) search(r uint32, key []byte) []byte {
	for i := p.seek(r); i < p.len() && p.rank(i) == r; i++ {
		if entry := p.entry(i); bytes.HasPrefix(entry[1:], key) {
			return entry
		}
	}
	return nil
}

// A pageBuilder is a page that grows, in order of rank.
type pageBuilder struct{ page }

func (b *pageBuilder) reset() { b.entries, b.index = segment.Emptied(b.entries), b.index[:0] }

// end closes the entry that was appended to b.entries.
func (b *pageBuilder) end(r uint32) {
	b.index = binary.LittleEndian.AppendUint64(b.index, uint64(r)|uint64(len(b.entries))<<32)
}

// bytes returns the stored form, after which b must be reset.
func (b *pageBuilder) bytes() []byte {
	n := uint32(b.len())
	b.entries = binary.LittleEndian.AppendUint32(append(b.entries, b.index...), n)
	return b.entries
}

// A pageRef is what memory keeps of a page.
type pageRef struct {
	// from is the least rank in the page.
	from uint32
	at   stored
	// filter is a Bloom filter of a byte a key, so that a new key costs no read.
	filter []uint64
}

func (r *pageRef) bytes() int64 { return int64(48 + 8*len(r.filter)) }

func (r *pageRef) bits(rank uint32) (word *uint64, mask uint64) {
	h := uint64(rank) * 0x9E3779B97F4A7C15
	return &r.filter[(h>>32)*uint64(len(r.filter))>>32], 1<<(h>>8&63) | 1<<(h>>14&63) | 1<<(h>>20&63) | 1<<(h>>26&63)
}

func (r *pageRef) mayHave(rank uint32) bool {
	word, mask := r.bits(rank)
	return *word&mask == mask
}

func newPageRef(p page) pageRef {
	r := pageRef{from: p.rank(0), filter: make([]uint64, p.len()/8+1)}
	for i := range p.len() {
		word, mask := r.bits(p.rank(i))
		*word |= mask
	}
	return r
}
