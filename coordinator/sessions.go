package coordinator

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"

	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/gossip"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/wire"
)

// A session is the leader's line to one worker.
type session struct {
	wire.WorkerClient
	name   string
	orders wire.Latest[*wire.Orders]
}

// lastChance is how long a worker that gossip has given up on has to answer.
const lastChance = 3 * time.Second

// attend keeps a session with each worker that gossip knows of.
func (l *leader) attend() {
	calling, ended := map[string]bool{}, make(chan string)
	for {
		for _, w := range l.Gossip.Members(wire.WorkerRole) {
			if !calling[w.ID] {
				calling[w.ID] = true
				l.tasks.Go(func() { l.call(w); ended <- w.ID })
			}
		}
		select {
		case <-l.Gossip.Changed():
		case id := <-ended:
			delete(calling, id)
		case <-l.scope.Done():
			for range calling {
				<-ended
			}
			return
		}
	}
}

// call opens one session after another with a worker, while gossip has it alive.
func (l *leader) call(w gossip.Member) {
	conn, err := wire.Dial(w.Address, l.Secret.TLS())
	if err != nil {
		l.Log.Warn("cannot call a worker", "name", w.Name, "error", err)
		pause.For(l.scope, time.Minute)
		return
	}
	defer func() { _ = conn.Close() }()
	for tries := 1; ; tries++ {
		last, err := l.converse(w, &session{wire.NewWorkerClient(conn), w.Name, wire.NewLatest[*wire.Orders]()})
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
		if !pause.For(l.scope, min(time.Duration(tries)*100*time.Millisecond, time.Second)) || !l.Gossip.Alive(w.ID) {
			return
		}
	}
}

// converse sends orders and takes updates until the session breaks. It returns the last update.
func (l *leader) converse(w gossip.Member, s *session) (last *wire.Update, err error) {
	both, ctx := errgroup.WithContext(l.scope)
	both.Go(func() error { return l.watch(ctx, w, s) })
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

// watch fails once a worker has frozen or been cut off; a killed one breaks its
// session by itself. Gossip alone is not believed, since it also gives up on a
// machine that is only overloaded.
func (l *leader) watch(ctx context.Context, w gossip.Member, s *session) error {
	for pause.For(ctx, 250*time.Millisecond) {
		if l.Gossip.Alive(w.ID) {
			continue
		}
		ping, cancel := context.WithTimeout(ctx, lastChance)
		_, err := s.Ping(ping, nil)
		if cancel(); err != nil {
			return errors.New("it has fallen silent")
		}
	}
	return nil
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
