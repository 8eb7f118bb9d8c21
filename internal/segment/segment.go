// Package segment is the stored file format of state and of spools: an
// immutable, checksummed list of blocks with an index.
//
//	block … block | entry … entry | footer
//
//	entry:  tag uvarint, length uvarint, CRC-32C of the block u32
//	footer: index length u32, CRC-32C of the index u32, version u32, "TWSG"
//
// Numbers are little-endian. A tag means what the segment's writer says it does.
package segment

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/tideway/tideway/internal/blob"
)

const (
	version    = 1
	magic      = "TWSG"
	footerSize = 16
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A File names a stored segment.
type File struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// A Builder gathers blocks in memory. Its zero value is empty.
type Builder struct {
	data, index []byte
	// last is the size of the file before. The next is likely to be as large.
	last int
}

// usual is more than any block or segment takes, unless it has a very large value.
const usual = 10 << 20

// Emptied returns a buffer for its next use. One that a very large value has swollen is
// let go, or each buffer on that value's way would keep its size for good.
func Emptied(buf []byte) []byte {
	if len(buf) > usual {
		return nil
	}
	return buf[:0]
}

// NewBuilder returns a builder that writes over buf.
func NewBuilder(buf []byte) Builder { return Builder{data: buf[:0]} }

// Add copies a block in.
func (b *Builder) Add(tag uint64, block []byte) {
	if len(b.data)+len(block) > cap(b.data) {
		b.data = slices.Grow(b.data, max(len(block), len(b.data), b.last+b.last/8-len(b.data)))
	}
	b.data = append(b.data, block...)
	b.index = binary.AppendUvarint(b.index, tag)
	b.index = binary.AppendUvarint(b.index, uint64(len(block)))
	b.index = binary.LittleEndian.AppendUint32(b.index, crc32.Checksum(block, castagnoli))
}

// Len returns the bytes added so far, which is zero only without blocks.
func (b *Builder) Len() int { return len(b.data) + len(b.index) }

// Finish returns the file's bytes and empties the builder.
func (b *Builder) Finish() []byte {
	file := append(b.data, b.index...) //nolint:gocritic // b is emptied below
	file = binary.LittleEndian.AppendUint32(file, uint32(len(b.index)))
	file = binary.LittleEndian.AppendUint32(file, crc32.Checksum(b.index, castagnoli))
	file = binary.LittleEndian.AppendUint32(file, version)
	*b = Builder{last: min(len(file), usual)}
	return append(file, magic...)
}

// A Block is an entry of a segment's index.
type Block struct {
	Tag       uint64
	Off, Size int64
	sum       uint32
}

// A Reader reads chosen blocks of a stored segment.
type Reader struct {
	Blocks []Block
	store  blob.Store
	file   File
}

// Open reads a segment's index.
func Open(ctx context.Context, store blob.Store, file File) (*Reader, error) {
	r := &Reader{store: store, file: file}
	var err error
	r.Blocks, err = index(file.Size, func(off, n int64) ([]byte, error) { return r.get(ctx, off, n) })
	return r, r.named(err)
}

// Read calls f with the bytes of each of some of r's blocks, which must be in
// their stored order. Neighbours are fetched together.
func (r *Reader) Read(ctx context.Context, blocks []Block, f func(b Block, data []byte) error) error {
	const gap, most = 64 << 10, 4 << 20
	for len(blocks) > 0 {
		n, start, end := 1, blocks[0].Off, blocks[0].Off+blocks[0].Size
		for ; n < len(blocks) && blocks[n].Off-end <= gap && end-start < most; n++ {
			end = blocks[n].Off + blocks[n].Size
		}
		data, err := r.get(ctx, start, end-start)
		if err != nil {
			return r.named(err)
		}
		for _, b := range blocks[:n] {
			block, err := b.check(data[b.Off-start:])
			if err != nil {
				return r.named(err)
			}
			if err := f(b, block); err != nil {
				return err
			}
		}
		blocks = blocks[n:]
	}
	return nil
}

func (r *Reader) get(ctx context.Context, off, n int64) ([]byte, error) {
	data, err := r.store.Get(ctx, r.file.Name, off, n)
	if err == nil && int64(len(data)) != n {
		err = fmt.Errorf("%w: it is shorter than its %d bytes", ErrDamaged, r.file.Size)
	}
	return data, err
}

func (r *Reader) named(err error) error { return Blame(r.store, r.file.Name, err) }

// Each checks a whole segment that is in memory, and calls f with its blocks.
func Each(file []byte, f func(b Block, data []byte) error) error {
	blocks, err := index(int64(len(file)), func(off, n int64) ([]byte, error) { return file[off : off+n], nil })
	if err != nil {
		return err
	}
	for _, b := range blocks {
		data, err := b.check(file[b.Off:])
		if err == nil {
			err = f(b, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// check returns the block at the start of data.
func (b Block) check(data []byte) ([]byte, error) {
	if crc32.Checksum(data[:b.Size], castagnoli) != b.sum {
		return nil, fmt.Errorf("%w: the block at byte %d fails its checksum", ErrDamaged, b.Off)
	}
	return data[:b.Size:b.Size], nil
}

func index(size int64, get func(off, n int64) ([]byte, error)) ([]Block, error) {
	if size < footerSize {
		return nil, fmt.Errorf("%w: it is too short", ErrDamaged)
	}
	footer, err := get(size-footerSize, footerSize)
	if err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(footer))
	end := size - footerSize - length
	if string(footer[12:]) != magic || end < 0 {
		return nil, fmt.Errorf("%w: it does not end as a segment does", ErrDamaged)
	}
	if v := binary.LittleEndian.Uint32(footer[8:]); v != version {
		return nil, fmt.Errorf("%w or from a newer Tideway: its format is version %d, and this one reads %d", ErrDamaged, v, version)
	}
	entries, err := get(end, length)
	if err != nil {
		return nil, err
	}
	blocks, ok := parseIndex(entries, end)
	if !ok || crc32.Checksum(entries, castagnoli) != binary.LittleEndian.Uint32(footer[4:]) {
		return nil, fmt.Errorf("%w: its index fails its checksum", ErrDamaged)
	}
	return blocks, nil
}

// parseIndex reads entries whose blocks must fill the file exactly up to end.
func parseIndex(entries []byte, end int64) (blocks []Block, ok bool) {
	var off int64
	for len(entries) > 0 {
		tag, n := binary.Uvarint(entries)
		if n <= 0 {
			return nil, false
		}
		size, m := binary.Uvarint(entries[n:])
		if m <= 0 || len(entries) < n+m+4 || size > uint64(end-off) {
			return nil, false
		}
		blocks = append(blocks, Block{tag, off, int64(size), binary.LittleEndian.Uint32(entries[n+m:])})
		off += int64(size)
		entries = entries[n+m+4:]
	}
	return blocks, off == end
}
