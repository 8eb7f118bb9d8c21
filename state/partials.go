package state

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/tideway/tideway/internal/codec"
)

// A Column is the accumulators of one aggregate, by slot. Keeping them apart
// from their keys lets a batch cost one call per aggregate.
type Column interface {
	// Resize gives the column n slots. New ones are empty, and only zero shrinks it.
	Resize(n int)
	// Merge adds the given slots of another column of its kind to its own.
	Merge(slots []int32, from Column, fromSlots []int32)
	// Encode appends a MessagePack value for each slot.
	Encode(dst []byte, slots []int32) ([]byte, error)
	// Merger returns the function that merges what Encode wrote under a schema,
	// or under the column's own if that is nil.
	Merger(stored *codec.Schema) (Merger, error)
	// Bytes estimates the column's memory, quickly.
	Bytes() int64
}

// A Merger merges encoded values into slots, and skips those with a slot of -1.
type Merger func(slots []int32, src []byte) error

// Columnar is a set of columns that share their slots.
type Columnar interface{ Columns() []Column }

// Partials are accumulators by key. A key's number is its slot.
//
// They travel, spill and are checkpointed as blocks:
//
//	count uvarint | KEY … | (length u32 | VALUE …) for each column
type Partials[K comparable, A Columnar] struct {
	Index[K, struct{}]
	Accs A

	*partialsKind[K]
	columns []Column
	mergers []Merger
}

// partialsKind is what the Partials of one step share, buffers included.
type partialsKind[K comparable] struct {
	keys   Keys[K]
	entry  *codec.Shape[Entry[K, struct{}]]
	batch  []K
	hashes []uint64
	into   []int32
	from   []int32
}

func (k *partialsKind[K]) expect(n int) {
	k.batch, k.hashes = slices.Grow(k.batch[:0], n)[:n], slices.Grow(k.hashes[:0], n)[:n]
	k.into, k.from = slices.Grow(k.into[:0], n)[:n], slices.Grow(k.from[:0], n)[:n]
}

var errBlock = errors.New("malformed block of partial aggregates")

// AppendPartials appends a block of keys and their slots in some columns.
func AppendPartials[K comparable](dst []byte, t Keys[K], keys []K, columns []Column, slots []int32) ([]byte, error) {
	dst, err := t.Codec.AppendAll(binary.AppendUvarint(dst, uint64(len(keys))), keys)
	for _, c := range columns {
		if err != nil {
			break
		}
		at := len(dst)
		if dst, err = c.Encode(append(dst, 0, 0, 0, 0), slots); int64(len(dst)-at) > math.MaxUint32 {
			err = errors.New("the values that a window has gathered pass the limit of 4 GiB: use shorter windows or more keys")
		} else if err == nil {
			binary.LittleEndian.PutUint32(dst[at:], uint32(len(dst)-at-4))
		}
	}
	return dst, err
}

// Append appends a block of some slots.
func (p *Partials[K, A]) Append(dst []byte, slots []int32) ([]byte, error) {
	p.batch = p.batch[:0]
	for _, slot := range slots {
		p.batch = append(p.batch, p.Entries[slot].Key)
	}
	return AppendPartials(dst, p.keys, p.batch, p.columns, slots)
}

// Reset empties p and keeps its memory.
func (p *Partials[K, A]) Reset() {
	p.Index.Reset()
	p.fit()
}

func (p *Partials[K, A]) fit() {
	for _, c := range p.columns {
		c.Resize(len(p.Entries))
	}
}

// MergeSlots adds some slots of from to some of p's, which may have just been added.
func (p *Partials[K, A]) MergeSlots(slots []int32, from *Partials[K, A], fromSlots []int32) {
	p.fit()
	for i, c := range p.columns {
		c.Merge(slots, from.columns[i], fromSlots)
	}
}

// A Filter picks keys. A nil one picks all.
type Filter[K comparable] func(key K, hash uint64) bool

// merge adds the keys of from that keep picks.
func (p *Partials[K, A]) merge(from *Partials[K, A], keep Filter[K]) {
	const step = 1024
	for at := 0; at < len(from.Entries); at += step {
		entries, n := from.Entries[at:min(at+step, len(from.Entries))], 0
		p.expect(len(entries))
		for i := range entries {
			if e := &entries[i]; keep == nil || keep(e.Key, e.Hash) {
				p.batch[n], p.hashes[n], p.from[n] = e.Key, e.Hash, int32(at+i)
				n++
			}
		}
		p.Number(p.batch[:n], p.hashes, p.into)
		p.MergeSlots(p.into[:n], from, p.from[:n])
	}
}

// mergeKeys adds those of some keys that from has.
func (p *Partials[K, A]) mergeKeys(from *Partials[K, A], keys *Index[K, struct{}]) {
	p.expect(0)
	for i := range keys.Entries {
		e := &keys.Entries[i]
		if n := from.Find(e.Key, e.Hash); n >= 0 {
			p.batch, p.hashes, p.from = append(p.batch, e.Key), append(p.hashes, e.Hash), append(p.from, n)
		}
	}
	p.into = slices.Grow(p.into, len(p.batch))[:len(p.batch)]
	p.Number(p.batch, p.hashes, p.into)
	p.MergeSlots(p.into, from, p.from)
}

// absorb merges the keys of a block that keep picks, through one merger for each
// of the block's columns; a nil one skips its column. The block's keys stay in
// p.batch and p.hashes.
func (p *Partials[K, A]) absorb(block []byte, mergers []Merger, keep Filter[K]) error {
	count, n := binary.Uvarint(block)
	if n <= 0 || count > uint64(len(block)) {
		return errBlock
	}
	p.expect(int(count))
	block, err := p.keys.Codec.DecodeAll(block[n:], p.batch)
	if err != nil {
		return err
	}
	p.keys.HashAll(p.batch, p.hashes)
	if keep == nil {
		p.Number(p.batch, p.hashes, p.into)
	} else {
		for i, key := range p.batch {
			if p.into[i] = -1; keep(key, p.hashes[i]) {
				p.Number(p.batch[i:i+1], p.hashes[i:], p.into[i:])
			}
		}
	}
	p.fit()
	for _, merge := range mergers {
		if len(block) < 4 || int64(binary.LittleEndian.Uint32(block)) > int64(len(block)-4) {
			return errBlock
		}
		end := 4 + int(binary.LittleEndian.Uint32(block))
		if merge != nil {
			if err := merge(p.into, block[4:end]); err != nil {
				return err
			}
		}
		block = block[end:]
	}
	return nil
}

func (p *Partials[K, A]) bytes() int64 {
	bytes := p.Bytes(p.entry)
	if !p.keys.Shape.Flat() {
		bytes += SampleHeap(p.Entries, p.entry)
	}
	for _, c := range p.columns {
		bytes += c.Bytes()
	}
	return bytes
}

// SampleHeap estimates the memory that some values point to, from a few of them.
func SampleHeap[V any](values []V, shape *codec.Shape[V]) int64 {
	if len(values) == 0 || shape.Flat() {
		return 0
	}
	samples := min(len(values)/32+4, 32)
	var bytes, n int64
	for i := 0; i < len(values); i += len(values)/samples + 1 {
		bytes += int64(shape.Heap(&values[i]))
		n++
	}
	return bytes * int64(len(values)) / n
}
