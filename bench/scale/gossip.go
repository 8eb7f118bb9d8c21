//go:build linux

package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"

	"github.com/hashicorp/memberlist"

	"github.com/tideway/tideway/internal/gossip"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/secret"
)

const gossipVerb = "gossip"

// startGossip starts the process that answers gossip for the members that are written to
// b.members. Here, behind all the peers, answers would come late enough to look dead.
func (b *bench) startGossip(ctx context.Context, secretFile string) error {
	cmd := exec.CommandContext(ctx, b.binary, append([]string{gossipVerb, secretFile}, b.Addresses()...)...)
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		b.members = json.NewEncoder(in)
		b.running.Go(func() { _ = cmd.Wait() }) // It is killed with ctx, or has said why it ended.
	}
	return err
}

// answerGossip is that process's main function.
func answerGossip(secretFile string, coordinators []string) error {
	key, err := secret.Load(secretFile)
	for members := json.NewDecoder(os.Stdin); err == nil && members.More(); {
		var m gossip.Member
		if err = members.Decode(&m); err == nil {
			err = announce(m, key, coordinators)
		}
	}
	return err
}

// announce tells each coordinator of a worker, and answers for it from then on. It starts
// no gossip: hundreds of members that probe each other would take a whole machine.
func announce(self gossip.Member, key *secret.Secret, coordinators []string) error {
	meta, err := json.Marshal(self)
	if err != nil {
		return err
	}
	c := memberlist.DefaultLANConfig()
	c.Name, c.SecretKey, c.Label, c.BindAddr, c.BindPort = self.ID, key.Key("gossip"), "tideway", "127.0.0.1", 0
	c.ProbeInterval, c.GossipInterval, c.PushPullInterval, c.RetransmitMult = 0, 0, 0, 1
	c.Delegate, c.LogOutput, c.EnableCompression = metadata(meta), io.Discard, false
	list, err := memberlist.Create(c)
	if err != nil {
		return err
	}
	for _, address := range coordinators {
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
