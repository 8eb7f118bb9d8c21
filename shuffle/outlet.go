package shuffle

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// A Channel is the sending end of the path from one task to another.
type Channel struct {
	deliver func(Message)
	remote  bool
	// unpaid is the weight sent and not yet done with; window bounds it.
	unpaid, window atomic.Int64
	credited       chan struct{}
}

func newChannel(remote bool, deliver func(Message)) *Channel {
	c := &Channel{deliver: deliver, remote: remote, credited: make(chan struct{}, 1)}
	c.window.Store(firstWindow)
	return c
}

// Local returns a channel to an input of an inbox in this process.
func Local(to *Inbox, input int) *Channel {
	c := newChannel(false, func(m Message) {
		m.Input = input
		to.put(m)
	})
	to.inputs[input].grant = c.grant
	return c
}

func (c *Channel) grant(weight, window int64) {
	c.window.Store(window)
	c.unpaid.Add(-weight)
	Signal(c.credited)
}

// An Outlet is the channels of one task on one edge.
type Outlet struct {
	ctx      context.Context
	channels []*Channel
	// blocked adds up the time spent waiting for credit.
	blocked *Stopwatch
	// A watermark waits for Flush, so that it costs no message per batch.
	watermark, sent int64
	// It waits until due too, if there is a beat, and wakeIn asks for a Flush then.
	beat   time.Duration
	due    time.Time
	wakeIn func(time.Duration)
}

// NewOutlet returns an outlet whose waits end with ctx, and are added to blocked.
func NewOutlet(ctx context.Context, channels []*Channel, blocked *Stopwatch) *Outlet {
	return &Outlet{ctx: ctx, channels: channels, blocked: blocked, watermark: NoTime, sent: NoTime}
}

// Pace has watermarks go once in each beat of the clock, since each costs a message on
// every channel. The tasks of a process then send theirs together, in the same frames.
func (o *Outlet) Pace(beat time.Duration, wakeIn func(time.Duration)) {
	o.beat, o.wakeIn = beat, wakeIn
}

// Len returns the number of channels.
func (o *Outlet) Len() int { return len(o.channels) }

// Room returns how many bytes suit one message on a channel.
func (o *Outlet) Room(to int) int { return int(o.channels[to].window.Load() / 4) }

// Send gives up some bytes to a channel, once it has credit.
func (o *Outlet) Send(to int, value int64, data []byte) error {
	return o.send(to, Message{Value: value, Bytes: data, weight: int64(len(data))})
}

// send waits while the channel's window is full. An empty channel takes any size.
func (o *Outlet) send(to int, m Message) error {
	c := o.channels[to]
	for c.unpaid.Load() >= c.window.Load() {
		o.blocked.Start()
		select {
		case <-c.credited:
		case <-o.ctx.Done():
			return context.Cause(o.ctx)
		}
		o.blocked.Stop()
	}
	c.unpaid.Add(m.weight)
	c.deliver(m)
	return nil
}

// Advance notes a watermark for the next Flush.
func (o *Outlet) Advance(watermark int64) error {
	o.watermark = max(o.watermark, watermark)
	return nil
}

// Flush sends the watermark, if it has moved and is due. The last one always is.
func (o *Outlet) Flush() {
	if o.beat > 0 && o.watermark > o.sent && o.watermark != math.MaxInt64 {
		now := time.Now()
		if now.Before(o.due) {
			o.wakeIn(o.due.Sub(now))
			return
		}
		o.due = now.Add(o.beat - time.Duration(now.UnixNano())%o.beat)
	}
	o.sendWatermark()
}

func (o *Outlet) sendWatermark() {
	if o.watermark > o.sent {
		o.sent = o.watermark
		o.all(Message{Kind: Watermark, Value: o.sent})
	}
}

// Barrier ends an epoch on every channel.
func (o *Outlet) Barrier(value int64) {
	o.sendWatermark()
	o.all(Message{Kind: Barrier, Value: value})
}

func (o *Outlet) all(m Message) {
	for _, c := range o.channels {
		c.deliver(m)
	}
}
