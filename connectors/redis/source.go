package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

// An Input is a source of a stream's entries. Make one with [Source].
type Input[T any] struct {
	*server
	format format.Format[T]
}

// Source reads a stream as one split, exactly once. It uses no consumer group, and
// leaves the entries where they are. It waits for a stream that is not there yet.
func Source[T any](cfg Config, f format.Format[T]) Input[T] { return Input[T]{newServer(cfg), f} }

// Validate reports settings that cannot work.
func (in Input[T]) Validate() error {
	return errors.Join(in.cfg.validate(), framing.ValidateFor("a message", in.format))
}

// Bounded reports Config.EndLatest.
func (in Input[T]) Bounded() bool { return in.cfg.EndLatest }

// A place is a reader's position: after an entry, and the count of those that had
// been added up to it. Trimming leaves no trace but in such counts.
type place struct {
	after string
	count int64
	end   string
}

const (
	placeForm = "%s (%d) to %s"
	zeroID    = "0-0"
	endless   = "+"
)

func (p place) String() string { return fmt.Sprintf(placeForm, p.after, p.count, p.end) }

// compareIDs orders two IDs, each of which is two numbers.
func compareIDs(a, b string) int {
	number := func(s string) uint64 { n, _ := strconv.ParseUint(s, 10, 64); return n }
	aTime, aSeq, _ := strings.Cut(a, "-")
	bTime, bSeq, _ := strings.Cut(b, "-")
	return cmp.Or(cmp.Compare(number(aTime), number(bTime)), cmp.Compare(number(aSeq), number(bSeq)))
}

// described takes a stream that is not there for an empty one.
func described(info *goredis.XInfoStream, err error) (*goredis.XInfoStream, error) {
	if goredis.HasErrorPrefix(err, "no such key") {
		return &goredis.XInfoStream{LastGeneratedID: zeroID}, nil
	} else if err == nil && info.EntriesAdded < info.Length {
		return nil, driver.Fatal(errors.New("the server does not count a stream's entries; use Redis 7 or later"))
	}
	return info, err
}

// Splits returns the stream.
func (in Input[T]) Splits(ctx context.Context) ([]driver.Split, error) {
	reply := in.client().XInfoStream(ctx, in.cfg.Stream)
	info, err := described(reply.Result())
	if err == nil && reply.Err() != nil && in.Bounded() {
		err = driver.Fatal(errors.New("there is no such stream; check its name and its database"))
	}
	if err != nil {
		return nil, in.explain(err)
	}
	split, start := driver.Split{ID: in.cfg.Stream}, place{zeroID, info.EntriesAdded - info.Length, endless}
	if in.cfg.StartLatest {
		start.after, start.count = info.LastGeneratedID, info.EntriesAdded
	}
	if in.Bounded() {
		start.end, split.Size, split.Version = info.LastGeneratedID, info.EntriesAdded, info.LastGeneratedID
	}
	split.Start = start.String()
	return []driver.Split{split}, nil
}

// Open reads the stream.
func (in Input[T]) Open(_ context.Context, split, pos string) (driver.Reader[Message[T]], error) {
	r := &reader[T]{server: in.server, format: in.format}
	if _, err := fmt.Sscanf(pos, placeForm, &r.after, &r.count, &r.end); err != nil || split != in.cfg.Stream {
		return nil, driver.Fatal(fmt.Errorf("the job has been reading %s, not %s; to read another stream, give the source another name", split, in.cfg.Stream))
	}
	return r, nil
}

// A cursor is the part of a reader that does not depend on its record type.
type cursor struct {
	*server
	place
	caughtUp bool
}

// fetch returns up to n entries, each an ID and a list of names and values. It asks
// for the stream's counts in the same transaction, to see that none were missed.
func (c *cursor) fetch(ctx context.Context, n int) (entries []any, info *goredis.XInfoStream, err error) {
	client := c.client()
	if c.caughtUp {
		// A context cannot break off this wait, so it is short.
		wait := goredis.XReadArgs{Streams: []string{c.cfg.Stream, c.after}, Count: 1, Block: 100 * time.Millisecond}
		if err := client.XRead(ctx, &wait).Err(); err != nil && !errors.Is(err, goredis.Nil) {
			return nil, nil, err
		}
	}
	tx := client.TxPipeline()
	read, about := tx.Do(ctx, "XRANGE", c.cfg.Stream, "("+c.after, c.end, "COUNT", n), tx.XInfoStream(ctx, c.cfg.Stream)
	_, err = tx.Exec(ctx)
	if info, err = described(about.Val(), err); err != nil {
		return nil, nil, err
	}
	entries, _ = read.Val().([]any)
	return entries, info, c.check(info)
}

// check fails if the stream has lost entries: ones that were read or, without
// SkipExpired, ones that were yet to be.
func (c *cursor) check(info *goredis.XInfoStream) error {
	if compareIDs(info.LastGeneratedID, c.after) < 0 || info.EntriesAdded < c.count {
		return driver.Fatal(fmt.Errorf("it was read up to %s, its entry number %d, but ends at %s, number %d: it was deleted, or the server has lost entries; "+
			"to read it afresh, give the source another name", c.after, c.count, info.LastGeneratedID, info.EntriesAdded))
	}
	removed := info.EntriesAdded - info.Length
	if removed <= c.count || info.Length > 0 && compareIDs(info.FirstEntry.ID, c.after) <= 0 {
		return nil
	} else if !c.cfg.SkipExpired {
		return driver.Fatal(fmt.Errorf("it was read up to %s, but %d entries after that have been trimmed or deleted; "+
			"to go on without them, set SkipExpired (skip_expired=true)", c.after, removed-c.count))
	}
	c.count = removed
	return nil
}

func (*cursor) Close() error { return nil }

type reader[T any] struct {
	cursor
	format format.Format[T]
}

func (r *reader[T]) Read(ctx context.Context, b *driver.Batch[Message[T]]) (string, error) {
	if r.after == r.end {
		return r.String(), io.EOF
	}
	room := b.Room()
	entries, info, err := r.fetch(ctx, room)
	if err != nil {
		return "", r.explain(err)
	}
	var value []byte
	for _, e := range entries {
		entry, _ := e.([]any)
		fields, _ := entry[1].([]any)
		r.after, _ = entry[0].(string)
		r.count++
		m, found := Message[T]{ID: r.after}, false
		for i := 0; i+1 < len(fields); i += 2 {
			name, _ := fields[i].(string)
			text, _ := fields[i+1].(string)
			if name == r.cfg.Field && name != NoField {
				value, found = append(value[:0], text...), true
			} else if m.Fields == nil {
				m.Fields = map[string]string{name: text}
			} else {
				m.Fields[name] = text
			}
		}
		r.add(b, m, value, found)
	}
	if r.caughtUp = len(entries) < room || r.after == info.LastGeneratedID; r.caughtUp && r.end != endless {
		return r.String(), io.EOF
	} else if r.caughtUp {
		r.after, r.count = info.LastGeneratedID, info.EntriesAdded
		b.CaughtUp()
	}
	return r.String(), nil
}

func (r *reader[T]) add(b *driver.Batch[Message[T]], m Message[T], value []byte, found bool) {
	switch {
	case found:
		b.Decode(value, r.count, func(value []byte, into *Message[T]) error {
			*into = m
			return r.format.Decode(value, &into.Value)
		})
	case r.cfg.Field == NoField:
		b.Add(m, r.count)
	default:
		b.Reject(fmt.Appendf(nil, "%q", m.Fields), r.count, fmt.Errorf("entry %s has no field %q; set Field to the one that holds the value, or to NoField", m.ID, r.cfg.Field))
	}
}
