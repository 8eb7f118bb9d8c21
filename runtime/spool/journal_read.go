package spool

import (
	"context"
	"errors"
	"fmt"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/stream/driver"
)

// JournalSplit names the one split of a journal.
const JournalSplit = "journal"

// A place is how far a journal has been read: so many records of a segment, and so
// many in all. The segment's number is 0 before the first.
type place struct {
	segment     checkpoint.Ref
	read, total int64
}

const placeForm = "%d-%d after %d, %d in all"

func (p *place) String() string {
	return fmt.Sprintf(placeForm, p.segment.Attempt, p.segment.Epoch, p.read, p.total)
}

func (p *place) parse(pos string) error {
	if _, err := fmt.Sscanf(pos, placeForm, &p.segment.Attempt, &p.segment.Epoch, &p.read, &p.total); err != nil {
		return driver.Fatal(fmt.Errorf("the saved position %q is from another kind of source; give this step a new name", pos))
	}
	return nil
}

// Replay returns the source that a task reads in place of a receiver. The journal
// is nil but in the lead's process, which hosts task 0 and so gets the one split.
func Replay[T any](j *Journal, decoder driver.Decoder[T]) driver.Source[T] {
	return replay[T]{j, decoder.Decode}
}

type replay[T any] struct {
	journal *Journal
	decode  func([]byte, *T) error
}

func (replay[T]) Bounded() bool { return false }

// Splits has nothing to say: the lead learns of the split from Journal.Open.
func (replay[T]) Splits(context.Context) ([]driver.Split, error) { return nil, nil }

func (r replay[T]) Open(_ context.Context, _, pos string) (driver.Reader[T], error) {
	if r.journal == nil {
		return nil, driver.Fatal(errors.New("a journal can be read only in the process that writes it"))
	}
	out := &journalReader[T]{Journal: r.journal, decode: r.decode}
	return out, out.at.parse(pos)
}

type journalReader[T any] struct {
	cursor
	decode   func([]byte, *T) error
	caughtUp bool
}

func (r *journalReader[T]) Read(ctx context.Context, b *driver.Batch[T]) (string, error) {
	// A batch keeps to one segment, so that a failed Read never has to go back to one that was dropped.
	if len(r.records) == 0 {
		if err := r.load(ctx, r.caughtUp); err != nil {
			return "", err
		}
	}
	n := min(b.Room(), len(r.records))
	for i, record := range r.records[:n] {
		b.Decode(record, r.at.total+int64(i), r.decode)
	}
	r.records, r.at.read, r.at.total = r.records[n:], r.at.read+int64(n), r.at.total+int64(n)
	if r.caughtUp = len(r.records) == 0 && r.last(); r.caughtUp {
		b.CaughtUp()
	}
	return r.at.String(), nil
}

func (r *journalReader[T]) Close() error { return nil }

// A cursor has the rest of the segment at its place, once that is loaded.
type cursor struct {
	*Journal
	at      place
	loaded  bool
	records [][]byte
}

// ahead drops the segments before the cursor's, and returns those that it has yet
// to load. The caller holds mu.
func (c *cursor) ahead() []checkpoint.JournalSegment {
	for len(c.segments) > 0 && c.segments[0].Ref.Compare(c.at.segment) < 0 {
		c.segments = c.segments[1:]
	}
	if c.loaded && len(c.segments) > 0 {
		return c.segments[1:]
	}
	return c.segments
}

func (c *cursor) last() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.ahead()) == 0
}

// load fetches the next segment. If there is none, it may wait for one.
func (c *cursor) load(ctx context.Context, wait bool) error {
	c.mu.Lock()
	if wait && len(c.ahead()) == 0 {
		c.starved = true
		c.announce()
		_ = c.await(ctx, func() bool { return len(c.ahead()) > 0 }) // A failure ends ctx too, and the lead reports it.
	}
	ahead := c.ahead()
	c.mu.Unlock()
	if len(ahead) == 0 {
		return ctx.Err()
	}
	s := ahead[0]
	var records [][]byte
	_, err := segment.Load(ctx, c.store, s.Name(c.step), func(b segment.Block, block []byte) error {
		if b.Tag == digestsTag {
			return nil
		}
		records = make([][]byte, 0, min(b.Tag, uint64(len(block))))
		return Records(block, func(record []byte) error { records = append(records, record); return nil })
	})
	if errors.Is(err, segment.ErrDamaged) {
		return driver.Fatal(err)
	} else if err != nil {
		return err
	}
	if s.Ref != c.at.segment {
		c.at.segment, c.at.read = s.Ref, 0
		c.mu.Lock()
		c.unread -= weight(s)
		c.announce()
		c.mu.Unlock()
	}
	c.loaded, c.records = true, records[min(c.at.read, int64(len(records))):]
	return nil
}
