package spool

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"sync"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/stream/driver"
)

// A Refusal is a record that a sink would not take.
type Refusal struct {
	Index  int
	Record []byte
	Err    error
}

// A Receipt says how the delivery of a parcel ended.
type Receipt struct {
	Parcel   string
	Records  int64
	Refusals []Refusal
	// dropped counts the records that at most once gave up on.
	dropped int64
}

// A courier delivers one lane's parcels in order, off the task's goroutine.
type courier struct {
	*Destination
	delivered func()
	added     chan struct{}

	mu       sync.Mutex
	queue    []*parcel
	receipts []Receipt
}

func newCourier(d *Destination, delivered func()) *courier {
	return &courier{Destination: d, delivered: delivered, added: make(chan struct{}, 1)}
}

func (c *courier) add(p *parcel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, p)
	shuffle.Signal(c.added)
}

func (c *courier) collect() (receipts []Receipt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	receipts, c.receipts = c.receipts, nil
	return receipts
}

// Deliver runs the outbox's courier until ctx ends or the sink fails for good.
func (o *Outbox) Deliver(ctx context.Context) error {
	for c := o.courier; ; {
		select {
		case <-c.added:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		c.mu.Lock()
		queue := c.queue
		c.queue = nil
		c.mu.Unlock()
		for i, p := range queue {
			r, err := c.deliver(ctx, p)
			if err != nil {
				return fmt.Errorf("%s: %w", c.Step, err)
			}
			queue[i] = nil
			c.mu.Lock()
			c.receipts = append(c.receipts, r)
			c.mu.Unlock()
			c.delivered()
		}
	}
}

// A delivery is how far a sink has come with a parcel.
type delivery struct {
	*driver.Parcel[[]byte]

	mu      sync.Mutex
	refused map[int]error
}

func (d *delivery) refuse(i int, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.refused[i] = err
}

func (d *delivery) refusals() map[int]error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.refused)
}

// settled is where another attempt could go on. A refusal becomes a dead letter only
// with the parcel's receipt, so until then it has to be met again.
func (d *delivery) settled() int64 {
	n := d.Sent()
	for i := range d.refusals() {
		n = min(n, i)
	}
	return int64(n)
}

func (c *courier) deliver(ctx context.Context, p *parcel) (Receipt, error) {
	d := &delivery{refused: map[int]error{}}
	each := func(f func(int, []byte) error) error { return c.each(ctx, p, d.Sent(), c.paced(ctx, d.Len, f)) }
	id := ParcelID(checkpoint.Parcel{Lane: p.Lane, Seq: p.Seq}) // The task may be changing the rest.
	d.Parcel = driver.NewParcel(id, p.Lane, p.Seq, int(p.Records), each, d.refuse)
	d.MarkSent(int(p.Sent))
	p.delivery.Store(d)
	for {
		err := c.breaker.call(ctx, func() error { return c.sink.Deliver(ctx, d.Parcel) })
		if ctx.Err() != nil {
			return Receipt{}, context.Cause(ctx)
		} else if driver.IsFatal(err) {
			return Receipt{}, err
		} else if err == nil || driver.IsRejected(err) || c.Config.Guarantee == driver.AtMostOnce {
			return c.receipt(ctx, p, d, err)
		}
		// Another lane's success closes the breaker, but this one was told to wait.
		if wait, told := driver.Delay(err); told {
			if !pause.For(ctx, wait) {
				return Receipt{}, context.Cause(ctx)
			}
		}
	}
}

// paced holds f, over a parcel of n records, to the rate limit. It waits for a whole
// batch before its first record, so that lanes take turns and never send together.
func (c *courier) paced(ctx context.Context, n int, f func(int, []byte) error) func(int, []byte) error {
	if c.limit == nil {
		return f
	}
	size, paid := max(1, c.Config.Batch), 0
	return func(i int, record []byte) error {
		if i >= paid {
			paid = min(n, i-i%size+size)
			if err := c.limit.WaitN(ctx, paid-i); err != nil {
				return err
			}
		}
		return f(i, record)
	}
}

// receipt ends a delivery, whose outcome holds for the records that are not marked as sent.
func (c *courier) receipt(ctx context.Context, p *parcel, d *delivery, outcome error) (r Receipt, err error) {
	r = Receipt{Parcel: d.ID, Records: p.Records}
	reasons, sent, whole := d.refusals(), d.Sent(), driver.IsRejected(outcome)
	if outcome != nil && !whole {
		r.dropped = p.Records - int64(sent)
		maps.DeleteFunc(reasons, func(i int, _ error) bool { return i >= sent })
	}
	if len(reasons) == 0 && !whole {
		return r, nil
	}
	err = c.each(ctx, p, 0, func(i int, record []byte) error {
		why, refused := reasons[i]
		if whole && i >= sent {
			why, refused = errors.Join(why, outcome), true
		}
		if refused {
			r.Refusals = append(r.Refusals, Refusal{i, bytes.Clone(record), errors.Join(why)})
		}
		return nil
	})
	return r, err
}

// each reads a parcel from a record on. What is missing or damaged there, no retry will mend.
func (c *courier) each(ctx context.Context, p *parcel, from int, f func(int, []byte) error) error {
	i := 0
	visit := func(_ segment.Block, block []byte) error {
		return Records(block, func(record []byte) error {
			if i++; i <= from {
				return nil
			}
			return f(i-1, record)
		})
	}
	for _, up := range p.uploads {
		if err := up.Wait(); err != nil {
			return driver.Fatal(err)
		}
	}
	for _, file := range p.parts {
		var own error // f's, which is not a fault of the spool's
		r, err := segment.Open(ctx, c.store, file)
		if err == nil {
			err = r.Read(ctx, r.Blocks, func(b segment.Block, block []byte) error { own = visit(b, block); return own })
		}
		if own == nil && (errors.Is(err, segment.ErrDamaged) || errors.Is(err, fs.ErrNotExist)) {
			return driver.Fatal(err)
		} else if err != nil {
			return err
		}
	}
	if p.tail == nil {
		return nil
	}
	return segment.Each(p.tail, visit)
}

// Records calls f with each record of a block.
func Records(block []byte, f func(record []byte) error) error {
	for len(block) > 0 {
		if len(block) < 4 || int64(binary.LittleEndian.Uint32(block)) > int64(len(block)-4) {
			return driver.Fatal(fmt.Errorf("a block of records %w", segment.ErrDamaged))
		}
		end := 4 + int(binary.LittleEndian.Uint32(block))
		if err := f(block[4:end:end]); err != nil {
			return err
		}
		block = block[end:]
	}
	return nil
}
