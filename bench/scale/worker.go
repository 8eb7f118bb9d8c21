//go:build linux

package main

import (
	"context"
	"errors"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tideway/tideway/internal/gossip"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/worker"
)

// A standIn is a simulated worker. It takes sessions as a real one does, and runs a peer
// in place of a job process.
type standIn struct {
	wire.UnimplementedWorkerServer
	*bench
	life context.Context
	// kill ends it without a word.
	kill context.CancelFunc

	mu      sync.Mutex
	peer    *peer
	updates wire.Latest[*wire.Update]
}

func (b *bench) addStandIn(ctx context.Context) (*standIn, error) {
	listener, err := node.Listen(ctx, "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	w := &standIn{bench: b, updates: wire.NewLatest[*wire.Update]()}
	w.life, w.kill = context.WithCancel(ctx)
	server := wire.NewServer(b.secret.TLS())
	wire.RegisterWorkerServer(server, w)
	context.AfterFunc(w.life, server.Stop)
	b.running.Go(func() { _ = server.Serve(listener) }) // It ends with the worker.
	name := "worker-x" + node.RandomID()
	return w, b.members.Encode(gossip.Member{ID: name + "/1", Name: name, Role: wire.WorkerRole, Address: listener.Addr().String()})
}

func (*standIn) Ping(context.Context, *emptypb.Empty) (*emptypb.Empty, error) { return nil, nil }

func (w *standIn) Describe(ctx context.Context, spec *wire.Spec) (*wire.Description, error) {
	return worker.Describe(ctx, w.binary, spec)
}

func (w *standIn) Session(stream grpc.BidiStreamingServer[wire.Orders, wire.Update]) error {
	go func() { _ = w.updates.Relay(stream.Context(), stream.Send) }() // Recv has the reason for any failure.
	for {
		orders, err := stream.Recv()
		if err == nil {
			err = w.obey(orders)
		}
		if err != nil {
			return err
		}
	}
}

// obey handles the orders for one job.
func (w *standIn) obey(orders *wire.Orders) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if orders.Welcome != nil {
		w.report()
		return nil
	}
	if p := w.peer; p != nil && (len(orders.Orders) == 0 || orders.Orders[0].Attempt != p.order.Attempt) {
		p.dismiss()
		w.peer = nil
	}
	if len(orders.Orders) == 0 {
		return nil
	}
	o := orders.Orders[0]
	if o.Self == 0 {
		return errors.New("the lead was placed on a simulated worker")
	} else if w.peer == nil {
		listener, err := new(net.ListenConfig).Listen(w.life, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		w.peer = newPeer(w.life, w.bench, o, listener)
		w.ordered.note()
		w.report()
	}
	if len(o.Peers) > 0 {
		w.peer.start.Do(func() { w.running.Go(w.peer.runner(o.Peers)) })
	}
	return nil
}

func (w *standIn) report() {
	u := &wire.Update{Slots: uint32(w.slots), Platform: worker.Platform}
	if p := w.peer; p != nil {
		u.Processes = []*wire.Process{{Run: p.order.Run, Attempt: p.order.Attempt, Address: p.listener.Addr().String()}}
	}
	w.updates.Put(u)
}
