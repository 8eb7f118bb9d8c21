package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/journal"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/test/faults/audit"
)

// A feed is the input so far. It grows until the run has seen all its faults.
type feed struct {
	// offered counts the events that exist, and acknowledged those that a journal has taken.
	offered, acknowledged int64
	ended                 bool
	// changed is closed and replaced when it grows or ends.
	changed chan struct{}
	// released has, by split, how many of its events are gone.
	released map[int64]int64
}

func (f *feed) announce() {
	close(f.changed)
	f.changed = make(chan struct{})
}

func (w *world) look() (f feed) {
	w.locked(func() { f = w.feed })
	return f
}

// grow offers more events now and then, until the feed has ended.
func (w *world) grow() {
	const step = 80 * time.Millisecond
	for ended := false; !ended; {
		var pause time.Duration
		w.locked(func() { w.offer(); pause, ended = w.draw("pause", step), w.feed.ended })
		time.Sleep(pause)
	}
}

// offer adds a few events, if the job is keeping up. The caller holds the lock.
func (w *world) offer() {
	const ahead, most = 200, 32
	if f := &w.feed; !f.ended && f.offered < w.sink.newest+ahead && (w.input != pushed || f.acknowledged == f.offered) {
		f.offered += 1 + int64(w.draw("events", most))
		f.announce()
	}
}

// An inputKind is how the job gets its events.
type inputKind string

const (
	// bounded and endless inputs are read like a topic, which forgets what is released.
	bounded inputKind = "bounded"
	endless inputKind = "endless"
	// pushed input goes through a journal. Its sender repeats a batch until it is acknowledged.
	pushed inputKind = "pushed"
)

func (a *actor) source() stream.Source[audit.Event] {
	if a.input == pushed {
		return journal.Source(journal.Config{}, format.JSON[audit.Event](), a.receive)
	}
	return topic{a}
}

func (a *actor) receive(ctx context.Context, in journal.Intake) error {
	for ctx.Err() == nil {
		f := a.look()
		if f.acknowledged == f.offered {
			select {
			case <-f.changed:
			case <-ctx.Done():
			}
			continue
		}
		var records [][]byte
		for id := f.acknowledged; id < f.offered; id++ {
			record, err := json.Marshal(a.events.Event(id))
			if err != nil {
				return err
			}
			records = append(records, record)
		}
		if err := in.AppendOnce(ctx, fmt.Sprint(f.offered), records...); err != nil {
			return err
		}
		err := act(a, "acknowledge", "", func() error { a.feed.acknowledged = max(a.feed.acknowledged, f.offered); return nil })
		if err != nil {
			return err
		}
	}
	return nil
}

type topic struct{ *actor }

func (t topic) Bounded() bool { return t.input == bounded }

func (t topic) Splits(context.Context) (splits []stream.Split, _ error) {
	for i := range t.events.Splits {
		splits = append(splits, stream.Split{ID: strconv.Itoa(i), Start: "0"})
	}
	return splits, nil
}

func (t topic) at(split, pos string) (*cursor, error) {
	c := &cursor{actor: t.actor}
	_, err := fmt.Sscan(split+" "+pos, &c.split, &c.given)
	return c, err
}

func (t topic) Open(_ context.Context, split, pos string) (stream.Reader[audit.Event], error) {
	return t.at(split, pos)
}

func (t topic) Release(_ context.Context, split, pos string) error {
	c, err := t.at(split, pos)
	if err != nil {
		return err
	}
	return act(t.actor, release, split, func() error { t.feed.released[c.split] = max(t.feed.released[c.split], c.given); return nil })
}

type cursor struct {
	*actor
	split, given int64
}

func (c *cursor) next() int64  { return c.given*int64(c.events.Splits) + c.split }
func (c *cursor) Close() error { return nil }

// over reports whether no more will come. An endless input never says so.
func (c *cursor) over(f feed) bool { return f.ended && c.input == bounded }

func (c *cursor) Read(ctx context.Context, b *stream.Batch[audit.Event]) (string, error) {
	f := c.look()
	for ; c.next() >= f.offered && !c.over(f); f = c.look() {
		select {
		case <-f.changed:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
	given := c.given
	err := act(c.actor, readInput, fmt.Sprint(c.split), func() error {
		if given < f.released[c.split] {
			return stream.Fatal(fmt.Errorf("position %d has been released", given))
		}
		return nil
	})
	for ; err == nil && c.next() < f.offered && b.Room() > 0; c.given++ {
		b.Add(c.events.Event(c.next()), c.given)
	}
	if err == nil && c.next() >= f.offered && c.over(f) {
		err = io.EOF
	}
	return fmt.Sprint(c.given), err
}

// A sink is a destination that has the weaknesses of both kinds that the engine
// serves. Like a database, it passes over a parcel that its lane's mark has passed.
// Like a folder, it lets one that comes again replace the first.
type sink struct {
	checker *audit.Checker
	marks   map[string]uint64
	parcels map[string][]audit.Row
	// newest is the highest ID of an event that has come through.
	newest int64
}

func (s *sink) rows() iter.Seq[audit.Row] {
	return func(yield func(audit.Row) bool) {
		for _, rows := range s.parcels {
			for _, r := range rows {
				if !yield(r) {
					return
				}
			}
		}
	}
}

func (a *actor) deliver(_ context.Context, p *stream.Parcel[audit.Row]) error {
	var rows []audit.Row
	if err := p.Each(func(_ int, r audit.Row) error { rows = append(rows, r); return nil }); err != nil {
		return err
	}
	return act(a, deliver, p.ID, func() error {
		s := &a.sink
		if first, again := s.parcels[p.ID]; again {
			a.Seen["parcels delivered again"]++
			if s.parcels[p.ID] = rows; !slices.Equal(first, rows) {
				a.problem(s.checker.Review(s.rows()))
			}
		} else if p.Seq > s.marks[p.Lane] {
			s.marks[p.Lane], s.parcels[p.ID] = p.Seq, rows
			a.problem(s.checker.Add(rows...))
			for _, r := range rows {
				if r.Kind == audit.Passed {
					s.newest = max(s.newest, r.ID)
				}
			}
		}
		return nil
	})
}
