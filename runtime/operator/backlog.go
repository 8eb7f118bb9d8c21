package operator

import (
	"slices"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/shuffle"
)

// A backlog holds the records of a gathering. Each key's keep their order.
type backlog[T any] struct {
	pace         gathering
	batch, piece shuffle.Batch[T]
	bytes        int64
}

// add copies a batch in, and reports whether there are enough, or some bytes are full.
func (q *backlog[T]) add(b *shuffle.Batch[T], room int64) bool {
	const sorting = 52
	q.batch.Take(b, q.pace.all.upTo(b.Len()))
	shape := codec.ShapeOf[T]()
	q.bytes += int64(b.Len() * (sorting + shape.Size() + shape.Heap(&b.Items[0])))
	return q.pace.add(b.Len()) || q.bytes >= room
}

// drain hands a backlog over in batches, and empties it.
func drain[K comparable, T any](q *backlog[T], k *keyer[K, T], handle func(*shuffle.Batch[T]) error) error {
	return q.pace.drain(func() error {
		b, _, hashes, err := k.keys(&q.batch)
		if err != nil {
			return err
		}
		for picks := range slices.Chunk(q.pace.order(hashes, true), shuffle.MaxBatch) {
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
	})
}
