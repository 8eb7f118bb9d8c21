package operator

import (
	"slices"
	"time"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/radix"
	"github.com/tideway/tideway/shuffle"
)

// A backlog gathers the records of a step whose state is partly in Badger, to
// handle them in order of hash: then one page read serves many records. Each
// key's records keep their order. It grows only while input keeps coming.
type backlog[T any] struct {
	batch       shuffle.Batch[T]
	bytes       int64
	first, last time.Time

	all    counting
	sorter radix.Sorter
	piece  shuffle.Batch[T]
}

// add copies a batch in, and returns the backlog's size in bytes.
func (q *backlog[T]) add(b *shuffle.Batch[T]) int64 {
	const sorting = 52
	if q.last = time.Now(); q.batch.Len() == 0 {
		q.first = q.last
	}
	q.batch.Take(b, q.all.upTo(b.Len()))
	shape := codec.ShapeOf[T]()
	q.bytes += int64(b.Len() * (sorting + shape.Size() + shape.Heap(&b.Items[0])))
	return q.bytes
}

// linger returns how much longer it is worth waiting for more records.
func (q *backlog[T]) linger() time.Duration {
	const quiet, longest = 2 * time.Millisecond, 100 * time.Millisecond
	if q.batch.Len() == 0 {
		return 0
	}
	return min(quiet-time.Since(q.last), longest-time.Since(q.first))
}

// order returns the positions of hashes, sorted if that is worth while.
func (q *backlog[T]) order(hashes []uint64, sorted bool) []int32 {
	if !sorted {
		return q.all.upTo(len(hashes))
	}
	for _, hash := range hashes {
		q.sorter.Add(hash >> 40)
	}
	return q.sorter.Order()
}

// drain hands a backlog over in batches, and empties it.
func drain[K comparable, T any](q *backlog[T], k *keyer[K, T], handle func(*shuffle.Batch[T]) error) error {
	if q.batch.Len() == 0 {
		return nil
	}
	b, _, hashes, err := k.keys(&q.batch)
	if err != nil {
		return err
	}
	for picks := range slices.Chunk(q.order(hashes, true), shuffle.MaxBatch) {
		q.piece.Reset()
		q.piece.Take(b, picks)
		if err := handle(&q.piece); err != nil {
			return err
		}
	}
	clear(q.batch.Items)
	q.batch.Reset()
	q.bytes = 0
	return nil
}
