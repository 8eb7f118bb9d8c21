// Package gossip finds a cluster's nodes and reports the dead, with memberlist.
package gossip

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/tideway/tideway/internal/logs"
)

// A Member is a live node.
type Member struct {
	// ID is new each time the node starts. Name stays with its data folder.
	ID, Name string
	Role     string
	// Address is where it serves gRPC.
	Address string
	// Formed is set for a coordinator that belongs to a Raft cluster.
	Formed bool
}

// Config says who a node is and where it gossips.
type Config struct {
	Self Member
	// Bind is where it listens, by TCP and UDP; port 0 is any. Advertise is the host that others use.
	Bind      *net.TCPAddr
	Advertise string
	Key       []byte
	// Log takes memberlist's records. Nil is slog's default.
	Log *slog.Logger
}

// Gossip is one node's view of the others.
type Gossip struct {
	list    *memberlist.Memberlist
	changed chan struct{}

	mu      sync.Mutex
	self    Member
	members map[string]Member
}

// Start begins to gossip, alone until Join or until another node joins it.
func Start(ctx context.Context, cfg Config) (*Gossip, error) {
	g := &Gossip{self: cfg.Self, members: map[string]Member{}, changed: make(chan struct{}, 1)}
	if len(g.meta()) > memberlist.MetaMaxSize-8 {
		return nil, fmt.Errorf("the address %s is too long", cfg.Self.Address)
	}
	c := memberlist.DefaultLANConfig()
	c.Name, c.SecretKey, c.Label = cfg.Self.ID, cfg.Key, "tideway"
	c.BindAddr, c.BindPort, c.AdvertisePort = cfg.Bind.IP.String(), cfg.Bind.Port, cfg.Bind.Port
	if cfg.Bind.IP.IsUnspecified() {
		ips, err := net.DefaultResolver.LookupIP(ctx, "ip", cfg.Advertise)
		if err != nil {
			return nil, fmt.Errorf("--advertise: %w", err)
		}
		c.AdvertiseAddr = ips[max(0, slices.IndexFunc(ips, func(ip net.IP) bool { return ip.To4() != nil }))].String()
	}
	// A silent node is dead about 5 s later among ten nodes, and 9 s among two hundred.
	c.ProbeInterval, c.ProbeTimeout = 500*time.Millisecond, 250*time.Millisecond
	c.SuspicionMult, c.SuspicionMaxTimeoutMult = 7, 1
	c.TCPTimeout = 3 * time.Second
	c.Delegate, c.Events, c.Logger = delegate{g}, delegate{g}, log.New(logs.From(cfg.Log, "memberlist"), "", 0)
	var err error
	if g.list, err = memberlist.Create(c); err != nil {
		return nil, err
	}
	return g, nil
}

// Join swaps views with the node that gossips at an address.
func (g *Gossip) Join(address string) error {
	_, err := g.list.Join([]string{address})
	return err
}

// Members returns the live nodes with a role, this one included, by name.
func (g *Gossip) Members(role string) []Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	all := slices.SortedFunc(maps.Values(g.members), func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(all, func(m Member) bool { return m.Role != role })
}

// Alive reports whether the node with an id is among the members.
func (g *Gossip) Alive(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, alive := g.members[id]
	return alive
}

// Changed tells one reader that Members may have changed.
func (g *Gossip) Changed() <-chan struct{} { return g.changed }

// SetFormed tells the others that this coordinator belongs to a Raft cluster.
func (g *Gossip) SetFormed() {
	g.mu.Lock()
	g.self.Formed = true
	g.mu.Unlock()
	_ = g.list.UpdateNode(time.Nanosecond) // It times out only in waiting for the news to spread.
}

// Close says goodbye, if anyone listens, and stops.
func (g *Gossip) Close() error {
	_ = g.list.Leave(300 * time.Millisecond) // The others find out by themselves otherwise.
	if err := g.list.Shutdown(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func (g *Gossip) meta() []byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	meta, _ := json.Marshal(g.self) // Strings and a bool cannot fail.
	return meta
}

func (g *Gossip) note(n *memberlist.Node, alive bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var m Member
	if alive && json.Unmarshal(n.Meta, &m) == nil {
		g.members[n.Name] = m
	} else {
		delete(g.members, n.Name)
	}
	select {
	case g.changed <- struct{}{}:
	default:
	}
}

// A delegate takes memberlist's calls, which must not block.
type delegate struct{ g *Gossip }

func (d delegate) NotifyJoin(n *memberlist.Node)   { d.g.note(n, true) }
func (d delegate) NotifyUpdate(n *memberlist.Node) { d.g.note(n, true) }
func (d delegate) NotifyLeave(n *memberlist.Node)  { d.g.note(n, false) }
func (d delegate) NodeMeta(int) []byte             { return d.g.meta() }
func (delegate) NotifyMsg([]byte)                  {}
func (delegate) GetBroadcasts(int, int) [][]byte   { return nil }
func (delegate) LocalState(bool) []byte            { return nil }
func (delegate) MergeRemoteState([]byte, bool)     {}
