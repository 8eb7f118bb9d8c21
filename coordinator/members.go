package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/gossip"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/wire"
)

func voter(name, address string) raft.Server {
	return raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(name), Address: raft.ServerAddress(address)}
}

// enrol returns once this coordinator has a vote at its present address, in a
// cluster that it joined, helped to form, or belonged to already.
func (c *coordinator) enrol(ctx context.Context, expect int) error {
	defer time.AfterFunc(10*time.Second, func() {
		c.Log.Warn("still waiting: a new cluster needs exactly --expect coordinators and storage with no marker; an existing one needs a leader",
			"expect", expect, "coordinators", len(c.Gossip.Members(wire.CoordinatorRole)))
	}).Stop()
	for announced := false; ; {
		if !announced && len(c.voters()) > 0 {
			announced = true
			c.Gossip.SetFormed()
			if err := c.stand(); err != nil {
				return err
			}
		}
		if announced && slices.Contains(c.voters(), voter(c.Self.Name, c.Self.Address)) {
			return nil
		}
		if err := c.apply(ctx, expect); err != nil && !errors.Is(err, client.ErrUnreachable) {
			return err
		}
		if !pause.For(ctx, 20*time.Millisecond) {
			return nil
		}
	}
}

// apply asks for a vote if there is a cluster, and forms one if it is time to.
// Storage that has a marker proves that there is one, however quiet: so a
// coordinator that lost its data never starts a second.
func (c *coordinator) apply(ctx context.Context, expect int) error {
	owner, err := node.Owner(ctx, c.storage)
	if err != nil {
		return err
	}
	var formed []string
	var fresh []raft.Server
	for _, m := range c.Gossip.Members(wire.CoordinatorRole) {
		if m.Formed {
			formed = append(formed, m.Address)
		} else {
			fresh = append(fresh, voter(m.Name, m.Address))
		}
	}
	switch {
	case len(formed) > 0:
		cluster, err := client.New(formed, c.Secret)
		if err != nil {
			return err
		}
		defer cluster.Close()
		_, err = cluster.Admit(ctx, &wire.Candidate{Name: c.Self.Name, Address: c.Self.Address, Cluster: owner})
		if errors.Is(err, client.ErrUnreachable) || err == nil {
			return err
		}
		// The marker may have been written since it was looked for.
		if now, _ := node.Owner(ctx, c.storage); now != owner {
			return nil
		}
		return fmt.Errorf("storage %s: %w", blob.Show(c.storage, ""), err)
	case owner != "" && len(c.Join) == 0 && len(c.voters()) == 0:
		return fmt.Errorf("the storage %s belongs to a cluster that %s knows nothing of: pass --join to join it, "+
			"that cluster's own --data, or an empty --storage for a new one", blob.Show(c.storage, ""), c.Data)
	case owner == "" && len(fresh) == expect:
		if err := c.raft.BootstrapCluster(raft.Configuration{Servers: fresh}).Error(); !errors.Is(err, raft.ErrCantBootstrap) {
			return err
		}
	}
	return nil
}

// Admit gives a coordinator a vote. It replaces any other at the same address.
func (c *coordinator) Admit(ctx context.Context, who *wire.Candidate) (*emptypb.Empty, error) {
	if who.Cluster != leaderOf(ctx).cluster {
		return nil, fmt.Errorf("refused: this node cannot see the cluster's storage, which is %s", blob.Show(c.storage, ""))
	}
	self := voter(who.Name, who.Address)
	for _, s := range c.voters() {
		if s == self {
			return nil, nil
		}
		if s.Address == self.Address {
			if err := c.raft.RemoveServer(s.ID, 0, 0).Error(); err != nil {
				return nil, unavailable(err)
			}
		}
	}
	c.Log.Info("admitting a coordinator", "name", who.Name, "address", who.Address)
	return nil, unavailable(c.raft.AddVoter(self.ID, self.Address, 0, 0).Error())
}

// Dismiss takes a coordinator's vote away, if the rest can do without it.
func (c *coordinator) Dismiss(_ context.Context, who *wire.Node) (*emptypb.Empty, error) {
	all := c.coordinators()
	rest := slices.DeleteFunc(slices.Clone(all), func(n *wire.Node) bool { return n.Name == who.Name })
	up := slices.DeleteFunc(slices.Clone(rest), func(n *wire.Node) bool { return n.State == wire.Down })
	switch {
	case len(rest) == len(all):
		return nil, fmt.Errorf("there is no coordinator %q: `tideway nodes` lists them; a worker leaves by being stopped", who.Name)
	case len(up) <= len(rest)/2:
		return nil, fmt.Errorf("without %s, %d of %d coordinators would be up, which is no majority: add or restart one first", who.Name, len(up), len(rest))
	}
	return nil, unavailable(c.raft.RemoveServer(raft.ServerID(who.Name), 0, 0).Error())
}

// Nodes lists the voters and the workers that are in touch.
func (c *coordinator) Nodes(ctx context.Context, _ *emptypb.Empty) (*wire.NodeList, error) {
	list := &wire.NodeList{Nodes: c.coordinators()}
	return list, leaderOf(ctx).view(func(m *machine.Cluster) error {
		list.Nodes = append(list.Nodes, m.Workers()...)
		return nil
	})
}

func (c *coordinator) coordinators() (nodes []*wire.Node) {
	live := c.Gossip.Members(wire.CoordinatorRole)
	for _, s := range c.voters() {
		n := &wire.Node{Name: string(s.ID), Role: wire.CoordinatorRole, Address: string(s.Address), State: wire.Down}
		if n.Name == c.Self.Name {
			n.State = wire.Leader
		} else if slices.ContainsFunc(live, func(m gossip.Member) bool { return m.Name == n.Name }) {
			n.State = wire.Follower
		}
		nodes = append(nodes, n)
	}
	return nodes
}
