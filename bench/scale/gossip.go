//go:build linux

package main

import (
	"context"
	"encoding/json"
	"io"

	"github.com/hashicorp/memberlist"

	"github.com/tideway/tideway/internal/gossip"
	"github.com/tideway/tideway/internal/node"
)

// announce tells each coordinator of a worker, and answers gossip for it until ctx ends.
// It starts none: hundreds of members that probe each other would take a whole machine.
func (b *bench) announce(ctx context.Context, self gossip.Member) error {
	meta, err := json.Marshal(self)
	if err != nil {
		return err
	}
	c := memberlist.DefaultLANConfig()
	c.Name, c.SecretKey, c.Label, c.BindAddr, c.BindPort = self.ID, b.secret.Key("gossip"), "tideway", "127.0.0.1", 0
	c.ProbeInterval, c.GossipInterval, c.PushPullInterval, c.RetransmitMult = 0, 0, 0, 1
	c.Delegate, c.LogOutput, c.EnableCompression = metadata(meta), io.Discard, false
	list, err := memberlist.Create(c)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = list.Shutdown() }) // Nobody is left to tell.
	for _, address := range b.Addresses() {
		seed, err := node.Beside(address, node.GossipPort)
		if err == nil {
			_, err = list.Join([]string{seed})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// metadata is all that a simulated worker has to say in gossip.
type metadata []byte

func (m metadata) NodeMeta(int) []byte           { return m }
func (metadata) NotifyMsg([]byte)                {}
func (metadata) GetBroadcasts(int, int) [][]byte { return nil }
func (metadata) LocalState(bool) []byte          { return nil }
func (metadata) MergeRemoteState([]byte, bool)   {}
