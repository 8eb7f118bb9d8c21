package state

import (
	"context"
	"math"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/segment"
)

// An archive's logs are chapters, which are dropped as they expire. Their blocks are runs
// of records, each as four MessagePack values. LATE is how far its stamp is past its time,
// or zero. A chapter may still have records that had expired at its step's watermark.
//
//	TIME LATE KEY VALUE
type archiveLog struct {
	space  *Space
	closed []chapter
	open   chapter
	// The open chapter has the records in memory with these numbers.
	from, to uint32
}

type chapter struct {
	id, newest     int64
	records, bytes int
}

func (l *archiveLog) append(block []byte, records int, newest int64) {
	if l.space.append(l.open.id, block); l.open.records > 0 {
		newest = max(newest, l.open.newest)
	}
	l.open = chapter{l.open.id, newest, l.open.records + records, l.open.bytes + len(block)}
}

// close ends the open chapter, which is never written again.
func (l *archiveLog) close() {
	if l.open.records > 0 {
		l.closed = append(l.closed, l.open)
	}
	l.open, l.from = chapter{id: l.open.id + 1}, l.to
}

// restart empties the open chapter.
func (l *archiveLog) restart() {
	l.space.drop(l.open.id)
	l.open, l.to = chapter{id: l.open.id}, l.from
}

// expire drops the closed chapters that end before a time, and counts the records left.
func (l *archiveLog) expire(from int64) int {
	records := l.open.records
	l.closed = slices.DeleteFunc(l.closed, func(c chapter) bool {
		if c.newest < from {
			l.space.drop(c.id)
		} else {
			records += c.records
		}
		return c.newest < from
	})
	return records
}

func (a *Archive[K, V]) appendRecord(dst []byte, r *Record[K, V]) ([]byte, error) {
	dst, err := a.keys.Codec.Append(msgp.AppendInt64(msgp.AppendInt64(dst, r.At), max(r.Stamp, r.At)-r.At), &r.Key)
	if err != nil {
		return dst, err
	}
	return a.values.Codec.Append(dst, &r.Val)
}

func cutTimes(record []byte) (at, stamp int64, rest []byte, err error) {
	if at, rest, err = msgp.ReadInt64Bytes(record); err == nil {
		stamp, rest, err = msgp.ReadInt64Bytes(rest)
	}
	return at, at + stamp, rest, err
}

func timeOf(record []byte) int64 {
	at, _, _ := msgp.ReadInt64Bytes(record) // The archive wrote it.
	return at
}

// Checkpoint logs the new records. If over half of those logged have expired, it logs all again.
func (a *Archive[K, V]) Checkpoint() error {
	if err := a.Tidy(); err != nil {
		return err
	}
	held := int(a.rack.len)
	for _, ls := range a.shards {
		held += ls.len()
	}
	if a.log.expire(a.from) <= 2*held {
		return a.space.fail(a.logNew(false))
	}
	a.log.expire(math.MaxInt64)
	a.log.from = 0
	a.log.restart()
	for _, ls := range a.shards {
		if err := a.pager.merge(ls, 0, page{}, func(b *pageBuilder) error {
			a.log.append(b.entries, b.len(), a.spilledTo)
			return nil
		}); err != nil {
			return a.space.fail(err)
		}
	}
	a.log.close()
	return a.space.fail(a.logNew(false))
}

// logNew logs the records that are new, and closes the chapter if it is large or must end.
// One that is spread thinly would keep other tables' old segments alive, so it is first
// written again in one go.
func (a *Archive[K, V]) logNew(end bool) (err error) {
	l, size := &a.log, a.space.home.SegmentSize()
	thin := func() bool { return l.open.bytes < (a.space.segments(l.open.id)-2)*size/2 }
	if a.space.stale(l.open.id) || end && thin() {
		l.restart()
	}
	for l.to < a.rack.len && err == nil {
		first, newest := l.to, int64(math.MinInt64)
		for ; l.to < a.rack.len && len(a.block) < blockSize && err == nil; l.to++ {
			r := &a.rack.at(l.to).Record
			a.block, err = a.appendRecord(a.block, r)
			newest = max(newest, r.At)
		}
		l.append(a.block, int(l.to-first), newest)
		a.block = segment.Emptied(a.block)
	}
	if end || l.open.bytes >= size && !thin() {
		l.close()
	}
	return err
}

// Restore loads this task's records that have not expired, and calls loaded with each.
// They count as swept.
func (a *Archive[K, V]) Restore(ctx context.Context, loaded func(*Record[K, V]) error) error {
	values, err := reader(a.space, a.values.Codec)
	if values == nil {
		return err
	}
	return a.space.replay(ctx, a.space.sharesKeys, func(_ int64, block []byte) (err error) {
		for len(block) > 0 && err == nil {
			block, err = a.restoreRecord(block, values, loaded)
		}
		if err == nil && a.Over() {
			err = a.Spill()
		}
		return err
	})
}

func (a *Archive[K, V]) restoreRecord(block []byte, values *codec.Codec[V], loaded func(*Record[K, V]) error) (rest []byte, err error) {
	r := &a.read
	if r.At, r.Stamp, rest, err = cutTimes(block); err == nil {
		rest, err = a.keys.Codec.Decode(rest, &r.Key)
	}
	if err == nil {
		rest, err = values.Decode(rest, &r.Val)
	}
	if err != nil || r.At < a.from {
		return rest, err
	}
	hash := a.keys.Hash(r.Key)
	if !a.space.Owns(hash) {
		return rest, nil
	}
	a.Add(r, hash)
	a.swept = a.rack.len
	return rest, loaded(r)
}
