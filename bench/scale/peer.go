//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/shuffle"
)

// A peer is a simulated job process. It says to the real one all that a busy process
// would, records apart, and has no line to any other.
type peer struct {
	*bench
	ctx      context.Context
	dismiss  context.CancelFunc
	order    *wire.Order
	listener net.Listener
	start    sync.Once

	data, control *shuffle.Pipe
	// mu keeps orders apart from what the clock brings.
	mu      sync.Mutex
	slices  []slice
	started bool
	barrier time.Time
}

// A slice is one slot's two tasks.
type slice struct {
	index  int
	outlet *shuffle.Outlet
	splits []checkpoint.Split
}

func newPeer(ctx context.Context, b *bench, o *wire.Order, listener net.Listener) *peer {
	p := &peer{bench: b, order: o, listener: listener, data: shuffle.NewPipe(), control: shuffle.NewPipe()}
	p.ctx, p.dismiss = context.WithCancel(ctx)
	context.AfterFunc(p.ctx, func() { _ = listener.Close() })
	mesh, first := shuffle.NewMesh([]*shuffle.Pipe{p.data}), 0
	for _, slots := range o.Slots[:o.Self] {
		first += int(slots)
	}
	for i := range int(o.Slots[o.Self]) {
		var channels []*shuffle.Channel
		for to := range int(o.Slots[0]) {
			channels = append(channels, mesh.To(0, shuffle.Address{Chain: countChain, Index: to, Input: first + i}))
		}
		p.slices = append(p.slices, slice{index: first + i, outlet: shuffle.NewOutlet(p.ctx, channels, new(shuffle.Stopwatch))})
	}
	return p
}

// runner returns what runs the peer until it is dismissed or a line breaks. The real
// process or the leader notices that, so it tells nobody.
func (p *peer) runner(peers []string) func() {
	network := shuffle.Network{
		Attempt: fmt.Sprintf("%s/%d", p.order.Run, p.order.Attempt), Self: int(p.order.Self), Peers: peers,
		Listener: p.listener, ServerTLS: p.secret.TLS(), ClientTLS: p.secret.TLS(),
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			p.takeTurn()
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
	}
	network.ServerTLS.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { p.takeTurn(); return nil, nil }
	return func() {
		for _, line := range []func() error{
			func() error { return network.Serve(p.ctx, p.receive) },
			func() error { return network.Send(p.ctx, 0, shuffle.DataLine, p.data) },
			func() error { return network.Send(p.ctx, 0, shuffle.ControlLine, p.control) },
		} {
			p.running.Go(func() { _ = line(); p.dismiss() })
		}
		const statusInterval = 250 * time.Millisecond
		moves, statuses := time.Tick(max(tick, runtime.Beat(p.workers*p.slots))), time.Tick(statusInterval)
		for {
			select {
			case <-moves:
				p.whileStarted(p.move)
			case <-statuses:
				p.whileStarted(p.status)
			case <-p.ctx.Done():
				return
			}
		}
	}
}

// takeTurn spreads handshakes out. On a loaded machine, all the peers' at once would keep
// this process from answering the leader, which would take its workers for dead.
func (b *bench) takeTurn() {
	b.turn.Lock()
	defer b.turn.Unlock()
	time.Sleep(100 * time.Microsecond) // It goes to the back of the scheduler's queue.
}

func (p *peer) whileStarted(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.started {
		f()
	}
}

func (p *peer) tell(n runtime.Note) {
	body, err := msgpack.Marshal(&n)
	if err != nil {
		panic(err) // It is plain data.
	}
	p.toLead.Add(int64(len(body)))
	p.control.Write(nil, body)
}

func (p *peer) receive(line shuffle.Line, frame []byte) error {
	if p.frames.Add(1); line == shuffle.DataLine {
		p.marks.Add(int64(len(frame)))
		return nil
	}
	p.fromLead.Add(int64(len(frame)))
	p.mu.Lock()
	defer p.mu.Unlock()
	r := bytes.NewReader(frame)
	for orders := msgpack.NewDecoder(r); r.Len() > 0; {
		var o runtime.Order
		if err := orders.Decode(&o); err != nil {
			return err
		}
		p.obey(o)
	}
	return nil
}

func (p *peer) obey(o runtime.Order) {
	if p.started = p.started || o.Start; o.Barrier != nil {
		p.barrier = time.Now()
	} else if o.Commit != nil && p.order.Self == 1 {
		p.commits.Put(time.Since(p.barrier))
	}
	for i := range p.slices {
		switch s := &p.slices[i]; {
		case o.Start:
			p.tell(runtime.Note{Chain: sourceChain, Index: s.index, Ready: true})
			p.tell(runtime.Note{Chain: countChain, Index: s.index, Ready: true})
		case o.Source != nil:
			s.splits = append(s.splits, o.Source.Assign[s.index]...)
		case o.Barrier != nil:
			s.outlet.Barrier(o.Barrier.Value())
			p.acknowledge(s, *o.Barrier)
		}
	}
}

func (s *slice) progress() runtime.Progress {
	now := time.Now().UnixNano()
	return runtime.Progress{Active: now, Busy: now, Most: now, Splits: len(s.splits), Live: len(s.splits)}
}

func (p *peer) move() {
	for i := range p.slices {
		if s := &p.slices[i]; len(s.splits) > 0 {
			_ = s.outlet.Advance(time.Now().UnixNano()) // It cannot fail.
			s.outlet.Flush()
			p.tell(runtime.Note{Chain: sourceChain, Index: s.index, Progress: new(s.progress())})
		}
	}
}

// acknowledge names state that is not stored. Only the task that wrote it would read it.
func (p *peer) acknowledge(s *slice, b runtime.Barrier) {
	now := time.Now().UnixNano()
	p.tell(runtime.Note{Chain: sourceChain, Index: s.index, Ack: &runtime.Ack{
		Barrier: b, Source: &runtime.SourceAck{Progress: s.progress(), Watermark: now, Moved: s.splits},
		Totals: report.Totals{Read: map[string]int64{sourceStep: int64(b.Epoch)}},
	}})
	state := checkpoint.TaskState{
		Index: s.index, Groups: keygroup.Owned(s.index, p.workers*p.slots),
		Tables: []checkpoint.Table{{Step: countStep, Name: "panes", Logs: []checkpoint.Log{{ID: now, Tag: b.Epoch}}}},
	}
	for n := range uint64(p.segments) {
		ref := checkpoint.Ref{Attempt: uint64(p.order.Attempt), Epoch: b.Epoch + n}
		state.Segments = append(state.Segments, segment.File{Name: ref.File(checkpoint.StateFolder, fmt.Sprint(countChain, "-", s.index, "-", ref.Epoch)), Size: 1 << 20})
	}
	p.tell(runtime.Note{Chain: countChain, Index: s.index, Ack: &runtime.Ack{Barrier: b, State: state, Watermarks: map[string]int64{countStep: now}}})
}

func (p *peer) status() {
	now, status := time.Now().UTC(), &runtime.Status{Process: int(p.order.Self)}
	for _, s := range p.slices {
		source := report.Task{Chain: sourceChain, Index: s.index, Records: 1e9, Busy: 1. / 3, Blocked: 1. / 7, Watermark: now}
		count := source
		count.Chain, count.Memory, count.Outboxes = countChain, 1e9, []report.Outbox{{Step: outStep, Breaker: "closed"}}
		source.Source = &report.Source{Step: sourceStep, Splits: len(s.splits)}
		for _, split := range s.splits {
			source.Source.Behind = append(source.Source.Behind, report.Split{ID: split.ID, Watermark: now, Timed: true})
		}
		status.Tasks = append(status.Tasks, source, count)
	}
	p.tell(runtime.Note{Status: status})
}
