package coordinator

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"

	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/gossip"
	"github.com/tideway/tideway/internal/wire"
)

// A session is the leader's line to one worker.
type session struct {
	wire.WorkerClient
	name   string
	orders wire.Latest[*wire.Orders]
}

// attend keeps a session with each worker for as long as gossip has it alive.
// A killed worker breaks its session at once; gossip finds the frozen ones.
func (l *leader) attend() {
	hangUp := map[string]context.CancelFunc{}
	for {
		alive := map[string]context.CancelFunc{}
		for _, w := range l.Gossip.Members(wire.WorkerRole) {
			if alive[w.ID] = hangUp[w.ID]; alive[w.ID] == nil {
				ctx, cancel := context.WithCancel(l.scope)
				ended := make(chan struct{})
				alive[w.ID] = func() { cancel(); <-ended }
				l.tasks.Go(func() { defer close(ended); l.call(ctx, w) })
			}
			delete(hangUp, w.ID)
		}
		for _, dead := range hangUp {
			dead()
		}
		hangUp = alive
		select {
		case <-l.Gossip.Changed():
		case <-l.scope.Done():
			return
		}
	}
}

// call opens one session after another with a worker.
func (l *leader) call(ctx context.Context, w gossip.Member) {
	conn, err := wire.Dial(w.Address, l.Secret.TLS())
	if err != nil {
		l.Log.Warn("cannot call a worker", "name", w.Name, "error", err)
		return
	}
	defer func() { _ = conn.Close() }()
	for tries := 1; ; tries++ {
		last, err := l.converse(ctx, w, &session{wire.NewWorkerClient(conn), w.Name, wire.NewLatest[*wire.Orders]()})
		l.note(func(now time.Time, m *machine.Cluster) {
			delete(l.sessions, w.ID)
			m.Lost(now, w.ID)
		})
		if last.GetLeaving() {
			l.Log.Info("worker left", "name", w.Name)
		} else if (last != nil || tries == 1) && l.scope.Err() == nil {
			l.Log.Warn("out of touch with a worker", "name", w.Name, "address", w.Address, "error", status.Convert(err).Message())
			tries = 1
		}
		if !wire.Pause(ctx, min(time.Duration(tries)*100*time.Millisecond, time.Second)) {
			return
		}
	}
}

// converse sends orders and takes updates until the session breaks. It returns the last update.
func (l *leader) converse(ctx context.Context, w gossip.Member, s *session) (last *wire.Update, err error) {
	both, ctx := errgroup.WithContext(ctx)
	stream, err := s.Session(ctx)
	both.Go(func() error {
		if err != nil {
			return err
		}
		for {
			update, err := stream.Recv()
			if err != nil {
				return err
			}
			if last == nil {
				l.Log.Info("worker joined", "name", w.Name, "address", w.Address, "slots", update.Slots)
			}
			last = update
			l.note(func(now time.Time, m *machine.Cluster) {
				l.sessions[w.ID] = s
				m.Heard(now, w.ID, w.Name, w.Address, update)
			})
		}
	})
	// Recv has the reason for any failure to send.
	if err == nil && stream.Send(&wire.Orders{Welcome: &wire.Welcome{Cluster: l.cluster, Storage: l.storage.URL(), Term: l.term, Worker: w.ID}}) == nil {
		_ = s.orders.Relay(ctx, stream.Send)
	}
	err = both.Wait()
	return last, err
}

// lines returns a client for each worker that is in touch, by name.
func (l *leader) lines() map[string]wire.WorkerClient {
	l.lock.Lock()
	defer l.lock.Unlock()
	all := map[string]wire.WorkerClient{}
	for _, s := range l.sessions {
		all[s.name] = s
	}
	return all
}
