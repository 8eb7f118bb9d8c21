package state

import (
	"math/bits"
	"sync"
)

// A rack is the records that an archive has in memory. They are numbered in the order of
// their coming, and each is chained to the one before it in its bucket of ranks. So a key
// costs nothing but its records, and adding one touches one place out of order.
type rack[K comparable, V any] struct {
	heads   []head
	volumes []*volume[K, V]
	len     uint32
	spare   sync.Pool // of volumes
}

// Volumes never move, so a rack grows without copying, and leaves no garbage.
type volume[K comparable, V any] [volumeLen]filed[K, V]

const volumeLen = 1024

type filed[K comparable, V any] struct {
	Record Record[K, V]
	// earlier is the number of the bucket's record before this one, plus one.
	rank, earlier uint32
}

// A head starts a bucket's chain, at the number of its newest record plus one. It has a
// Bloom filter of the chain's ranks, so that a rank with no records visits none.
type head struct{ newest, filter uint32 }

func headBits(rank uint32) uint32 {
	h := rank * 0x9E3779B9
	return 1<<(h>>27) | 1<<(h>>22&31)
}

// bucket keeps neighbouring ranks together, and parts those that differ by a round number.
func (k *rack[K, V]) bucket(rank uint32) *head {
	return &k.heads[(rank+rank>>8+rank>>16)&uint32(len(k.heads)-1)]
}

// newest returns where a rank's chain starts, or zero.
func (k *rack[K, V]) newest(rank uint32) uint32 {
	if k.len > 0 {
		if h := k.bucket(rank); h.filter&headBits(rank) == headBits(rank) {
			return h.newest
		}
	}
	return 0
}

func (k *rack[K, V]) at(n uint32) *filed[K, V] { return &k.volumes[n/volumeLen][n%volumeLen] }

// full reports whether relink must come before add.
func (k *rack[K, V]) full() bool { return int(k.len) == len(k.heads) }

func (k *rack[K, V]) add(r *Record[K, V], rank uint32) {
	if int(k.len/volumeLen) == len(k.volumes) {
		v, ok := k.spare.Get().(*volume[K, V])
		if !ok {
			v = new(volume[K, V])
		}
		k.volumes = append(k.volumes, v)
	}
	f := k.at(k.len)
	f.Record, f.rank = *r, rank
	k.len++
	k.link(f, k.len)
}

func (k *rack[K, V]) link(f *filed[K, V], number uint32) {
	h := k.bucket(f.rank)
	f.earlier, h.newest, h.filter = h.newest, number, h.filter|headBits(f.rank)
}

// sift keeps the records at or after a time, moves some marks along with them, and calls
// dropped with the others. The chains are then broken, until relink.
func (k *rack[K, V]) sift(from int64, dropped func(*Record[K, V]), marks ...*uint32) {
	var kept uint32
	for n := range k.len + 1 {
		for _, mark := range marks {
			if *mark == n {
				*mark = kept
			}
		}
		if n == k.len {
			break
		} else if f := k.at(n); f.Record.At >= from {
			*k.at(kept) = *f
			kept++
		} else {
			dropped(&f.Record)
		}
	}
	k.cut(kept)
}

// cut keeps the first n records.
func (k *rack[K, V]) cut(n uint32) {
	used := int(n+volumeLen-1) / volumeLen
	for _, v := range k.volumes[used:] {
		clear(v[:min(volumeLen, k.len-uint32(used)*volumeLen)])
		k.spare.Put(v)
	}
	if clear(k.volumes[used:]); n%volumeLen > 0 {
		clear(k.volumes[used-1][n%volumeLen:])
	}
	k.volumes, k.len = k.volumes[:used], n
}

// relink chains the records again, in buckets enough for some number of them.
func (k *rack[K, V]) relink(room uint32) {
	if n := 1 << bits.Len32(room-1); n == len(k.heads) {
		clear(k.heads)
	} else {
		k.heads = make([]head, n)
	}
	for n := range k.len {
		k.link(k.at(n), n+1)
	}
}
