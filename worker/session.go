package worker

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
)

// A session is the worker's line to one leader. Job processes outlive it.
type session struct {
	news wire.Latest[struct{}]
	end  context.CancelCauseFunc
}

// Session takes a leader's orders until a newer leader calls, or the worker ends.
func (w *worker) Session(stream grpc.BidiStreamingServer[wire.Orders, wire.Update]) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	defer context.AfterFunc(w.life, func() { end(context.Cause(w.life)) })()
	s := &session{news: wire.NewLatest[struct{}](), end: end}
	if err := w.admit(ctx, first.Welcome, s); err != nil {
		return err
	}
	defer w.change(func() {
		if w.session == s {
			w.session = nil
		}
	})
	go func() { // Returning from Session ends Recv.
		for {
			orders, err := stream.Recv()
			if err != nil {
				end(err)
				return
			}
			w.obey(s, orders.Orders)
		}
	}()
	err = s.news.Relay(ctx, func(struct{}) error { return stream.Send(w.update()) })
	if errors.Is(err, errLeft) { // An idle worker is gone before it has said that it is leaving.
		return stream.Send(w.update())
	}
	return err
}

// Ping shows that the worker is awake.
func (*worker) Ping(context.Context, *emptypb.Empty) (*emptypb.Empty, error) { return nil, nil }

// admit makes s the worker's session. A worker that turns out not to see its
// cluster's storage can never be of use, and ends.
func (w *worker) admit(ctx context.Context, welcome *wire.Welcome, s *session) error {
	if welcome.GetWorker() != w.Self.ID {
		return errors.New("another worker has this address now")
	}
	storage := w.sharedStorage()
	if storage == nil {
		var err error
		if storage, err = blob.Open(welcome.Storage); err == nil {
			err = node.Sees(ctx, storage, welcome.Cluster)
		}
		if err != nil {
			if ctx.Err() == nil {
				w.fail(fmt.Errorf("refused: %w", err))
			}
			return err
		}
	}
	var refusal error
	w.change(func() {
		switch {
		case w.welcome == nil:
			w.Log.Info("joined the cluster")
		case welcome.Cluster != w.welcome.Cluster:
			refusal = errors.New("the worker belongs to another cluster until it is restarted")
			return
		case welcome.Term < w.welcome.Term:
			refusal = errors.New("a newer leader has called")
			return
		case w.session != nil:
			w.session.end(errors.New("a newer leader has called"))
		}
		w.welcome, w.storage, w.session = welcome, storage, s
	})
	return refusal
}

func (w *worker) sharedStorage() blob.Store {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.storage
}

// obey makes the worker's children match its orders.
func (w *worker) obey(from *session, orders []*wire.Order) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.session != from {
		return
	}
	wanted := map[string]*child{}
	for _, o := range orders {
		c := w.ordered[o.Run]
		if c != nil && c.status.Attempt == o.Attempt {
			delete(w.ordered, o.Run)
		} else {
			c = w.adopt(o)
		}
		c.orders.Put(o)
		wanted[o.Run] = c
	}
	for _, c := range w.ordered {
		c.dismiss()
	}
	w.ordered = wanted
}
