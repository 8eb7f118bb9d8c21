package operator

import (
	"slices"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/shuffle"
)

// A backlog holds the records of a gathering. Each key's keep their order. They wait in
// shards by hash, so that only a small part needs the room to be sorted at a time.
type backlog[T any] struct {
	pace   gathering
	shards [backlogShards]shuffle.Batch[T]
	picks  [backlogShards][]int32
	piece  shuffle.Batch[T]
	// It has so many bytes now, and keeps the room for its peak.
	bytes, peak int64
}

const backlogShards = 32

// add copies a batch in, and reports whether there are enough, or some bytes are full. The
// hashes are those of one task of so many.
func (q *backlog[T]) add(b *shuffle.Batch[T], hashes []uint64, tasks int, room int64) bool {
	for i, hash := range hashes {
		shard := keygroup.Spread(hash, tasks) / (1 << 64 / backlogShards)
		q.picks[shard] = append(q.picks[shard], int32(i))
	}
	for shard, picks := range q.picks {
		q.shards[shard].Take(b, picks)
		q.picks[shard] = picks[:0]
	}
	const overhead = 16 // its time, and some room to grow
	shape := codec.ShapeOf[T]()
	q.bytes += int64(b.Len() * (overhead + shape.Size() + shape.Heap(&b.Items[0])))
	q.peak = max(q.peak, q.bytes)
	return q.pace.add(b.Len(), float64(q.bytes)/float64(room))
}

// drain hands a backlog over in batches, and empties it.
func (q *backlog[T]) drain[K comparable](k *keyer[K, T], handle func(*shuffle.Batch[T]) error) error {
	q.bytes = 0
	return q.pace.drain(func() error {
		for shard := range q.shards {
			b, _, hashes, err := k.keys(&q.shards[shard])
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
			clear(q.shards[shard].Items)
			q.shards[shard].Reset()
		}
		return nil
	})
}
