// Package shuffle carries typed batches, watermarks and barriers between tasks:
// by hand within a process, and as gRPC frames between processes.
package shuffle

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/tideway/tideway/internal/codec"
)

// NoTime is the time of a record without one. Real times are Unix nanoseconds.
const NoTime = math.MinInt64

// A Batch is the unit in which records move.
type Batch[T any] struct {
	Items []T
	Times []int64
	// Stamps has the watermark of each record's split when it was read. Only a
	// stamp above its record's time can make it late, so any other may be NoTime,
	// and Stamps is empty if all are.
	Stamps []int64
	// Split and Offsets say where the records were read, up to the first shuffle.
	Split   string
	Offsets []int64
}

// Len returns the number of records.
func (b *Batch[T]) Len() int { return len(b.Items) }

// Stamp returns a record's stamp.
func (b *Batch[T]) Stamp(i int) int64 {
	if len(b.Stamps) == 0 {
		return NoTime
	}
	return b.Stamps[i]
}

// Reset empties b and keeps its memory.
func (b *Batch[T]) Reset() {
	*b = Batch[T]{Items: b.Items[:0], Times: b.Times[:0], Stamps: b.Stamps[:0], Offsets: b.Offsets[:0]}
}

// Add appends a record.
func (b *Batch[T]) Add(v T, at, stamp int64) {
	b.Items = append(b.Items, v)
	b.Times = append(b.Times, at)
	if stamp > at || len(b.Stamps) > 0 {
		b.stampLast(stamp)
	}
}

func (b *Batch[T]) stampLast(stamp int64) {
	b.Stamps = append(pad(b.Stamps, len(b.Items)-1), stamp)
}

func pad(stamps []int64, n int) []int64 {
	for len(stamps) < n {
		stamps = append(stamps, NoTime)
	}
	return stamps
}

// Take appends the records of from at some positions.
func (b *Batch[T]) Take(from *Batch[T], picks []int32) {
	b.Items = Gather(b.Items, from.Items, picks)
	b.Inherit(from, picks)
}

// Inherit gives the items just appended to b the times and stamps of the records
// of from at some positions.
func (b *Batch[T]) Inherit[F any](from *Batch[F], picks []int32) {
	if len(from.Stamps) > 0 {
		b.Stamps = Gather(pad(b.Stamps, len(b.Times)), from.Stamps, picks)
	} else if len(b.Stamps) > 0 {
		b.Stamps = pad(b.Stamps, len(b.Items))
	}
	b.Times = Gather(b.Times, from.Times, picks)
}

// Gather appends the values at some positions.
func Gather[V any](dst, values []V, picks []int32) []V {
	n := len(dst)
	dst = slices.Grow(dst, len(picks))[:n+len(picks)]
	for i, to := 0, dst[n:]; i < len(to); i++ {
		to[i] = values[picks[i]]
	}
	return dst
}

var errFrame = errors.New("malformed frame")

// encode appends a batch as it goes between processes:
//
//	count uvarint | stamp count uvarint | times | stamps | items
//
// Times and stamps are varints, each the difference from the one before.
func (b *Batch[T]) encode(dst []byte, c *codec.Codec[T]) ([]byte, error) {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(b.Items))), uint64(len(b.Stamps)))
	return c.AppendAll(appendTimes(appendTimes(dst, b.Times), b.Stamps), b.Items)
}

func (b *Batch[T]) decode(src []byte, c *codec.Codec[T]) error {
	r := reader{src: src}
	n, stamps := r.uint(), r.uint()
	if n > uint64(len(src)) || stamps != 0 && stamps != n {
		return errFrame
	}
	b.Items = slices.Grow(b.Items[:0], int(n))[:n]
	b.Times, b.Stamps = r.times(b.Times, int(n)), r.times(b.Stamps, int(stamps))
	if r.failed {
		return errFrame
	}
	_, err := c.DecodeAll(r.src, b.Items)
	return err
}

func appendTimes(dst []byte, times []int64) []byte {
	var last int64
	for _, t := range times {
		dst = binary.AppendVarint(dst, t-last)
		last = t
	}
	return dst
}

// A reader reads varints, and remembers if one was malformed.
type reader struct {
	src    []byte
	failed bool
}

func (r *reader) uint() uint64 {
	v, n := binary.Uvarint(r.src)
	if n <= 0 {
		r.failed = true
		return 0
	}
	r.src = r.src[n:]
	return v
}

func (r *reader) int() int64 {
	v := r.uint()
	return int64(v>>1) ^ -int64(v&1)
}

func (r *reader) times(dst []int64, n int) []int64 {
	dst = slices.Grow(dst[:0], n)[:n]
	var last int64
	for i := range dst {
		last += r.int()
		dst[i] = last
	}
	return dst
}
