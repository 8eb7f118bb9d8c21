package driver

import (
	"bytes"
	"slices"
	"time"
)

// A Batch collects the records of one Read. The engine owns what is added:
// a record must not alias memory that the reader will change.
type Batch[T any] struct {
	items     []T
	offsets   []int64
	rejected  []Rejected
	limit     int
	caughtUp  bool
	watermark *time.Time
}

// Rejected is input that could not become a record.
type Rejected struct {
	Raw    []byte
	Offset int64
	Err    error
}

// Room reports how many more records the engine wants. A reader may add fewer,
// or more if it cannot stop between them.
func (b *Batch[T]) Room() int { return max(0, b.limit-len(b.items)-len(b.rejected)) }

// Add appends a record. The offset says where in the split it lies.
func (b *Batch[T]) Add(v T, offset int64) {
	b.items = append(b.items, v)
	b.offsets = append(b.offsets, offset)
}

// Extend appends n zero records at consecutive offsets and returns them to be
// filled in place, which spares a copy. The slice lasts until b next changes.
func (b *Batch[T]) Extend(n int, offset int64) []T {
	at := len(b.items)
	b.items = slices.Grow(b.items, n)[:at+n]
	b.offsets = slices.Grow(b.offsets, n)[:at+n]
	for i, offsets := 0, b.offsets[at:]; i < len(offsets); i++ {
		offsets[i] = offset + int64(i)
	}
	clear(b.items[at:])
	return b.items[at:]
}

// Decode appends the record that decode makes of raw, or rejects raw.
func (b *Batch[T]) Decode(raw []byte, offset int64, decode func([]byte, *T) error) {
	var zero T
	b.Add(zero, offset)
	last := len(b.items) - 1
	if err := decode(raw, &b.items[last]); err != nil {
		b.items, b.offsets = b.items[:last], b.offsets[:last]
		b.Reject(raw, offset, err)
	}
}

// Reject makes a dead letter of a copy of raw.
func (b *Batch[T]) Reject(raw []byte, offset int64, err error) {
	b.rejected = append(b.rejected, Rejected{bytes.Clone(raw), offset, err})
}

// CaughtUp says that the split has nothing more right now. A reader that finds
// itself at the end should return at once with this mark, and block only in
// the Read after. IdleAfter and Broadcast depend on it.
func (b *Batch[T]) CaughtUp() { b.caughtUp = true }

// Watermark moves the split's watermark, after the batch's records, for a reader
// that knows that nothing earlier will follow.
func (b *Batch[T]) Watermark(t time.Time) { b.watermark = &t }

// Contents is what a reader put in a batch.
type Contents[T any] struct {
	Items     []T
	Offsets   []int64
	Rejected  []Rejected
	CaughtUp  bool
	Watermark *time.Time
}

// Reset empties b and gives it room for limit records. It is the engine's side
// of a batch, as is [Take].
func Reset[T any](b *Batch[T], limit int) {
	*b = Batch[T]{items: b.items[:0], offsets: b.offsets[:0], limit: limit}
}

// Take returns b's contents, which last until the next [Reset].
func Take[T any](b *Batch[T]) Contents[T] {
	return Contents[T]{b.items, b.offsets, b.rejected, b.caughtUp, b.watermark}
}
