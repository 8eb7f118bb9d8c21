package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
)

// Seek keeps the node in the gossip until ctx ends: memberlist alone heals
// neither a long partition nor a restart. It joins every coordinator that it
// knows of while lonely says so, and the absent ones now and then. It fails if
// the cluster turns it away before it has ever been let in.
func (n *Node) Seek(ctx context.Context, also []string, lonely func() bool) error {
	known := slices.Concat(n.Join, also)
	pace, joined, warned := 20*time.Millisecond, false, time.Now()
	for round := 0; ; round++ {
		var live []string
		for _, m := range n.Gossip.Members(wire.CoordinatorRole) {
			live = append(live, m.Address)
		}
		known = slices.Compact(slices.Sorted(slices.Values(append(known, live...))))
		alone := lonely()
		seeds := slices.DeleteFunc(slices.Clone(known), func(address string) bool {
			return address == n.Self.Address || !alone && (round%5 != 0 || slices.Contains(live, address))
		})
		errs := n.joinAll(ctx, seeds)
		joined = joined || slices.Contains(errs, nil)
		if err := errors.Join(errs...); !joined && errors.Is(err, secret.ErrWrong) {
			return err
		} else if alone && err != nil && time.Since(warned) > 3*time.Second {
			n.Log.Warn("cannot reach a coordinator; still trying", "error", err)
			warned = time.Now().Add(time.Minute)
		}
		if err := n.reachable(live); err != nil {
			return err
		}
		if pace = min(pace+pace/4, time.Second); !pause.For(ctx, pace) {
			return nil
		}
	}
}

func (n *Node) joinAll(ctx context.Context, coordinators []string) []error {
	errs := make([]error, len(coordinators))
	var joins sync.WaitGroup
	for i, address := range coordinators {
		joins.Go(func() {
			beside, err := Beside(address, GossipPort)
			if err == nil {
				err = n.Gossip.Join(beside)
			}
			if err != nil {
				// Gossip cannot tell a wrong key from a broken line, but TLS can.
				if errs[i] = n.Secret.Check(ctx, address); errs[i] == nil {
					errs[i] = fmt.Errorf("%s answers, but its gossip port %s does not", address, beside)
				}
			}
		})
	}
	joins.Wait()
	return errs
}

// reachable refuses to hide on loopback from a cluster that spans machines.
func (n *Node) reachable(coordinators []string) error {
	for _, address := range coordinators {
		host, _, _ := net.SplitHostPort(address) // Members' addresses are well formed.
		if ip := net.ParseIP(host); ip != nil && !ip.IsLoopback() && net.ParseIP(n.Advertise).IsLoopback() {
			return fmt.Errorf("the coordinator at %s is on the network and this node only on loopback: pass --listen with this machine's address", address)
		}
	}
	return nil
}
