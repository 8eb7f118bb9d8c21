// Package node is what coordinators and workers have in common: a data folder,
// a name, an address, a place in the gossip, and sight of the cluster's storage.
package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/gossip"
	"github.com/tideway/tideway/internal/logs"
	"github.com/tideway/tideway/internal/secret"
)

// How far above a node's gRPC port its others are.
const (
	GossipPort = 1
	RaftPort   = 2
)

const nameFile = "name"

// Config is what every node is told.
type Config struct {
	// Data is the node's own folder.
	Data string
	// Listen is HOST:PORT. Advertise is the host that others dial, if not that one.
	Listen, Advertise string
	// Join lists coordinators' addresses.
	Join   []string
	Secret *secret.Secret
	Log    *slog.Logger
	// LogFormat is that of Log. Job processes take it too.
	LogFormat logs.Format
}

// A Node is an open data folder and its ports.
type Node struct {
	Config
	Self gossip.Member
	// Listener is for gRPC, and web for plain HTTP at the same address.
	Listener, web net.Listener
	Gossip        *gossip.Gossip
	lock          *flock.Flock
}

// Open locks the data folder, listens and starts to gossip. In the node's
// Config, Data is absolute and Advertise is set.
func Open(ctx context.Context, cfg Config, role string) (_ *Node, err error) {
	n := &Node{Config: cfg, Self: gossip.Member{Role: role}}
	defer func() {
		if err != nil {
			n.Close()
		}
	}()
	for _, address := range cfg.Join {
		if _, err := Beside(address, RaftPort); err != nil {
			return nil, fmt.Errorf("--join: %w", err)
		}
	}
	if err := n.claim(ctx); err != nil {
		return nil, err
	}
	if err := n.listen(ctx); err != nil {
		return nil, err
	}
	return n, nil
}

// claim locks the data folder and reads the node's name there, or gives it one.
func (n *Node) claim(ctx context.Context) error {
	data, err := blob.Open(n.Data)
	if err != nil {
		return err
	}
	n.Data = data.URL()
	if err := os.MkdirAll(n.Data, 0o700); err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	n.lock = flock.New(filepath.Join(n.Data, "lock"))
	if locked, err := n.lock.TryLock(); err != nil {
		return fmt.Errorf("--data: %w", err)
	} else if !locked {
		return fmt.Errorf("another node is using %s: give each its own --data", n.Data)
	}
	name, err := Name(n.Data)
	if errors.Is(err, fs.ErrNotExist) {
		name = n.Self.Role + "-" + RandomID()[:6]
		err = data.Put(ctx, nameFile, []byte(name+"\n"))
	}
	if err == nil && !strings.HasPrefix(name, n.Self.Role) {
		err = fmt.Errorf("%s is the data folder of %s: give each node its own --data", n.Data, name)
	}
	n.Self.Name, n.Self.ID = name, name+"/"+RandomID()
	return err
}

func (n *Node) listen(ctx context.Context) error {
	host, port, err := net.SplitHostPort(n.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w; write it as HOST:PORT", err)
	}
	if _, _, err := net.SplitHostPort(n.Advertise); err == nil {
		return fmt.Errorf("--advertise %s: give a host alone; the port is that of --listen", n.Advertise)
	}
	if n.Advertise == "" {
		if n.Advertise = host; host == "" || net.ParseIP(host).IsUnspecified() {
			return fmt.Errorf("--listen %s is every address of this machine: name the one that other nodes should dial with --advertise", n.Listen)
		}
	}
	if n.Listener, err = Listen(ctx, n.Listen); err != nil {
		return err
	}
	n.Listener, n.web = share(n.Listener)
	bind, err := net.ResolveTCPAddr("tcp", n.Listener.Addr().String())
	if err != nil {
		return err
	}
	n.Self.Address = net.JoinHostPort(n.Advertise, strconv.Itoa(bind.Port))
	if bind.Port += GossipPort; port == "0" {
		bind.Port = 0
	}
	n.Gossip, err = gossip.Start(ctx, gossip.Config{Self: n.Self, Bind: bind, Advertise: n.Advertise, Key: n.Secret.Key("gossip"), Log: n.Log})
	if err != nil {
		return cannotListen(err)
	}
	return nil
}

// Close leaves the gossip, and frees the ports and the folder.
func (n *Node) Close() {
	// The process is about to end, which does the same.
	if n.Gossip != nil {
		_ = n.Gossip.Close()
	}
	if n.Listener != nil {
		_ = n.Listener.Close()
	}
	if n.lock != nil {
		_ = n.lock.Close()
	}
}

// Name returns the name of the node that a data folder belongs to.
func Name(data string) (string, error) {
	name, err := os.ReadFile(filepath.Join(data, nameFile))
	return strings.TrimSpace(string(name)), err
}

// RandomID returns ten lower-case letters and digits.
func RandomID() string { return strings.ToLower(rand.Text()[:10]) }

// Listen opens one of a node's TCP ports.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, cannotListen(err)
	}
	return l, nil
}

func cannotListen(err error) error {
	return fmt.Errorf("%w; a node needs the port of --listen and the two after it: stop what holds them, or pass another --listen", err)
}

// Beside returns the address that is some ports above another.
func Beside(address string, offset int) (string, error) {
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port) // Zero is refused too.
	if err != nil || number < 1 || number+offset > 65535 {
		return "", fmt.Errorf("%q is not HOST:PORT with a port from 1 to %d", address, 65535-max(0, offset))
	}
	return net.JoinHostPort(host, strconv.Itoa(number+offset)), nil
}
