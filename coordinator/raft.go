package coordinator

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/tideway/tideway/internal/node"
)

// heartbeat is how long followers bear a silent leader. Jobs run on meanwhile.
const heartbeat = time.Second

// openRaft starts Raft on the data folder. A server's id is its name, and its
// address is that of its gRPC port.
func (c *coordinator) openRaft(ctx context.Context) (closeRaft func(), err error) {
	cfg := raft.DefaultConfig()
	cfg.LocalID = raft.ServerID(c.Self.Name)
	cfg.Logger = raftLogger(c.Log)
	// The extra nanosecond is for stand to take off.
	cfg.HeartbeatTimeout, cfg.ElectionTimeout, cfg.LeaderLeaseTimeout = heartbeat+1, heartbeat+1, heartbeat
	cfg.CommitTimeout = time.Second // Only the leader serves reads, so followers may lag.
	cfg.SnapshotInterval, cfg.SnapshotThreshold, cfg.TrailingLogs = 10*time.Second, 1024, 1024

	snapshots, err := raft.NewFileSnapshotStoreWithLogger(c.Data, 2, cfg.Logger)
	if err != nil {
		return nil, err
	}
	address, err := node.Beside(c.Listener.Addr().String(), node.RaftPort)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	listener, err := node.Listen(ctx, address)
	if err != nil {
		return nil, err
	}
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: secured{tls.NewListener(listener, c.Secret.TLS()), c.Node}, MaxPool: 3, Timeout: 5 * time.Second, Logger: cfg.Logger,
	})
	path := filepath.Join(c.Data, "raft.db")
	db, err := raftboltdb.NewBoltStore(path)
	if err != nil {
		_ = transport.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	closeRaft = func() { _, _ = transport.Close(), db.Close() } // Every write was synced.
	if c.raft, err = raft.NewRaft(cfg, c.ledger, db, db, snapshots, transport); err != nil {
		closeRaft()
		return nil, cmp.Or(c.ledger.failure(), fmt.Errorf("%s: %w", c.Data, err))
	}
	return closeRaft, nil
}

// stand starts an election now, unless a leader has been heard from. Raft would first
// wait out its heartbeat timeout, but it looks at once whenever that is shortened.
func (c *coordinator) stand() error {
	cfg := c.raft.ReloadableConfig()
	cfg.HeartbeatTimeout = heartbeat
	return c.raft.ReloadConfig(cfg)
}

func (c *coordinator) voters() []raft.Server {
	return c.raft.GetConfiguration().Configuration().Servers
}

func (c *coordinator) addresses() (all []string) {
	for _, s := range c.voters() {
		all = append(all, string(s.Address))
	}
	return all
}

func (c *coordinator) leaderless() bool {
	address, _ := c.raft.LeaderWithID()
	return address == ""
}

// secured carries Raft over mutual TLS.
type secured struct {
	net.Listener
	node *node.Node
}

func (s secured) Addr() net.Addr { return advertised(s.node.Self.Address) }

func (s secured) Dial(peer raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	address, err := node.Beside(string(peer), node.RaftPort)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return (&tls.Dialer{Config: s.node.Secret.TLS()}).DialContext(ctx, "tcp", address)
}

// advertised is an address that may have a DNS name.
type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }
