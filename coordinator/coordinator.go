// Package coordinator replicates a cluster's jobs with Raft and serves its API.
// The leader feeds events to package machine and carries out what that decides.
package coordinator

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
)

// Config is what a coordinator is told.
type Config struct {
	node.Config
	// Storage is the location that all of the cluster's nodes share.
	Storage string
	// Expect is how many coordinators form a new cluster together. With zero, a
	// coordinator forms one alone unless it is told to join.
	Expect int
}

type coordinator struct {
	wire.UnsafeCoordinatorServer
	*node.Node
	storage blob.Store
	raft    *raft.Raft
	ledger  *ledger
	// leader is set while this coordinator leads and has caught up.
	leader atomic.Pointer[leader]

	mu       sync.Mutex
	upstream *grpc.ClientConn // to the leader that calls were last passed on to
}

// Run serves until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	if cfg.Expect == 0 && len(cfg.Join) == 0 {
		cfg.Expect = 1
	}
	if cfg.Expect < 0 || cfg.Expect > 0 && cfg.Expect%2 == 0 {
		return fmt.Errorf("--expect %d: a cluster has 1, 3 or 5 coordinators", cfg.Expect)
	}
	return new(coordinator).run(ctx, cfg)
}

func (c *coordinator) run(ctx context.Context, cfg Config) (err error) {
	if c.storage, err = blob.Open(cfg.Storage); err != nil {
		return err
	}
	if c.Node, err = node.Open(ctx, cfg.Config, wire.CoordinatorRole); err != nil {
		return err
	}
	defer c.Close()
	c.ledger = newLedger()
	closeRaft, err := c.openRaft(ctx)
	if err != nil {
		return err
	}
	defer closeRaft()
	c.Log.Info("coordinator started", "name", c.Self.Name, "address", c.Self.Address, "storage", blob.Show(c.storage, ""))
	return c.serve(ctx, cfg.Expect)
}

func (c *coordinator) serve(stop context.Context, expect int) error {
	server := wire.NewServer(c.Secret.TLS(), grpc.UnaryInterceptor(c.route))
	wire.RegisterCoordinatorServer(server, c)
	wire.RegisterDashboardServer(server, answerer{})
	tasks, ctx := errgroup.WithContext(stop)
	tasks.Go(func() error { return server.Serve(c.Listener) })
	tasks.Go(func() error { return c.serveHTTP(ctx) })
	tasks.Go(func() error { return c.Seek(ctx, c.addresses(), c.leaderless) })
	tasks.Go(func() error { return c.enrol(ctx, expect) })
	tasks.Go(func() error { return c.guard(ctx) })
	tasks.Go(func() error { return c.campaign(ctx) })
	tasks.Go(func() error {
		<-ctx.Done()
		server.Stop()
		if c.raft.State() == raft.Leader && len(c.voters()) > 1 {
			_ = c.raft.LeadershipTransfer().Error() // An election does the same, a little later.
		}
		_ = c.raft.Shutdown().Error() // It cannot fail, and it frees whatever waits on Raft.
		return nil
	})
	err := tasks.Wait()
	if c.upstream != nil {
		_ = c.upstream.Close()
	}
	if stop.Err() != nil {
		return nil
	}
	return err
}

// guard ends the coordinator if it cannot read what its cluster replicates, or
// see the cluster's storage.
func (c *coordinator) guard(ctx context.Context) error {
	for founded := c.ledger.founded; ; founded = nil {
		select {
		case <-founded:
			if err := node.Sees(ctx, c.storage, c.ledger.all().Cluster); err != nil {
				return err
			}
		case err := <-c.ledger.broken:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}
