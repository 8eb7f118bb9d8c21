// Package devcluster runs a cluster of real processes on this machine, for
// `tideway dev`, `tideway demo`, the tests and the benchmarks.
package devcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
)

// Config describes a cluster. Only Binary and Dir are needed.
type Config struct {
	// Binary is the tideway command.
	Binary string
	// Dir gets each node's data folder and log.
	Dir string
	// Storage and SecretFile are in Dir by default. The secret is made if it is missing.
	Storage, SecretFile string
	// Listen is the first coordinator's address. By default it is any free one.
	Listen string
	// Coordinators is at least one.
	Coordinators, Workers int
	// WorkerArgs are further flags for each worker.
	WorkerArgs []string
	// Output gets the nodes' logs too. It must be safe for concurrent use.
	Output io.Writer
	// Place, if set, gives the node with a data folder a machine of its own.
	Place func(data string) Machine
}

// A Machine stands for one, as a network namespace does.
type Machine struct {
	// Address is where its node listens.
	Address string
	// Enter is a command that runs its arguments there, in its own process.
	Enter []string
}

// A Cluster is for one goroutine. Its nodes end with this process, however that ends.
type Cluster struct {
	cfg          Config
	Coordinators []*Node
	Workers      []*Node
	Client       *client.Client
}

// Start returns once every node has joined.
func Start(ctx context.Context, cfg Config) (_ *Cluster, err error) {
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	cfg.Storage = cmp.Or(cfg.Storage, filepath.Join(cfg.Dir, "storage"))
	cfg.SecretFile = cmp.Or(cfg.SecretFile, filepath.Join(cfg.Dir, "secret"))
	if err := secret.Ensure(cfg.SecretFile); err != nil {
		return nil, err
	}
	key, err := secret.Load(cfg.SecretFile)
	if err != nil {
		return nil, err
	}
	c := &Cluster{cfg: cfg}
	for i := range max(1, cfg.Coordinators) {
		address := cfg.Listen
		if address == "" || i > 0 {
			address = FreeAddress(ctx)
		} else if err := vacant(ctx, address); err != nil {
			return nil, err // Otherwise the workers would join whatever is there.
		}
		c.NewCoordinator(address)
	}
	if c.Client, err = client.New(c.Addresses(), key); err != nil {
		return nil, err
	}
	for _, n := range c.Coordinators {
		if len(c.Coordinators) > 1 {
			n.Args = append(n.Args, "--expect", strconv.Itoa(len(c.Coordinators)))
		}
	}
	for range cfg.Workers {
		c.NewWorker()
	}
	for _, n := range c.Nodes() {
		err = errors.Join(err, n.Start())
	}
	if err == nil {
		err = c.Ready(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Storage is the location of the cluster's storage.
func (c *Cluster) Storage() string { return c.cfg.Storage }

// Addresses lists the coordinators'.
func (c *Cluster) Addresses() (all []string) {
	for _, n := range c.Coordinators {
		all = append(all, n.Address)
	}
	return all
}

// Env returns the variables that point the CLI at the cluster.
func (c *Cluster) Env() []string {
	return []string{"TIDEWAY_ADDRESS=" + strings.Join(c.Addresses(), ","), "TIDEWAY_SECRET_FILE=" + c.cfg.SecretFile}
}

// Nodes lists the coordinators and then the workers.
func (c *Cluster) Nodes() []*Node { return slices.Concat(c.Coordinators, c.Workers) }

// Worker returns the worker with a name, or nil.
func (c *Cluster) Worker(name string) *Node {
	if i := slices.IndexFunc(c.Workers, func(n *Node) bool { return n.Name() == name }); i >= 0 {
		return c.Workers[i]
	}
	return nil
}

// NewCoordinator adds a coordinator, for the caller to start.
func (c *Cluster) NewCoordinator(address string) *Node {
	n := c.newNode(wire.CoordinatorRole, len(c.Coordinators), address, "--storage", c.Storage())
	c.Coordinators = append(c.Coordinators, n)
	return n
}

// NewWorker adds a worker, for the caller to start.
func (c *Cluster) NewWorker() *Node {
	n := c.newNode(wire.WorkerRole, len(c.Workers), "", c.cfg.WorkerArgs...)
	c.Workers = append(c.Workers, n)
	return n
}

func (c *Cluster) newNode(role string, index int, address string, args ...string) *Node {
	data := filepath.Join(c.cfg.Dir, fmt.Sprintf("%s-%d", role, index+1))
	n := &Node{cluster: c, Data: data, Address: address}
	if c.cfg.Place != nil {
		n.Machine = c.cfg.Place(data)
	}
	n.Args = []string{role, "--data", data, "--secret-file", c.cfg.SecretFile, "--tethered"}
	if n.Address != "" {
		n.Args = append(n.Args, "--listen", n.Address)
	}
	n.Args = append(n.Args, args...)
	return n
}

// Leader returns the coordinator that leads.
func (c *Cluster) Leader(ctx context.Context) (*Node, error) {
	list, err := c.Client.Nodes(ctx, nil)
	for _, got := range list.GetNodes() {
		for _, n := range c.Coordinators {
			if got.State == wire.Leader && got.Name == n.Name() {
				return n, nil
			}
		}
	}
	return nil, cmp.Or(err, errors.New("none of these coordinators leads"))
}

// Logs returns the last bytes of each job's log and each node's, under their names.
func (c *Cluster) Logs(last int) string {
	files, _ := fs.Glob(os.DirFS(c.cfg.Dir), "worker-*/logs/*") // The pattern is well formed.
	for _, n := range c.Nodes() {
		files = append(files, filepath.Base(n.Data)+".log")
	}
	var all strings.Builder
	for _, file := range files {
		if text, err := os.ReadFile(filepath.Join(c.cfg.Dir, file)); err == nil {
			fmt.Fprintf(&all, "%s:\n%s\n", file, text[max(0, len(text)-last):])
		}
	}
	return all.String()
}

// Ready waits until every node that was started, and not stopped, has joined.
// It fails if one of them exits.
func (c *Cluster) Ready(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	wanted := slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return !n.wanted })
	for _, n := range wanted {
		exited := n.exited
		defer context.AfterFunc(exited, func() { cancel(context.Cause(exited)) })()
	}
	for {
		list, err := c.Client.Nodes(ctx, nil)
		if err != nil && !errors.Is(err, client.ErrUnreachable) {
			return err
		}
		absent := func(n *Node) bool {
			name := n.Name()
			return !slices.ContainsFunc(list.GetNodes(), func(got *wire.Node) bool { return got.Name == name && got.State != wire.Down })
		}
		if !slices.ContainsFunc(wanted, absent) {
			return nil
		}
		pause.For(ctx, 5*time.Millisecond)
	}
}

// Close stops the workers, which hand over at a checkpoint, and then the coordinators.
func (c *Cluster) Close() {
	for _, nodes := range [][]*Node{c.Workers, c.Coordinators} {
		var stops sync.WaitGroup
		for _, n := range nodes {
			stops.Go(n.Stop)
		}
		stops.Wait()
	}
	c.Client.Close()
}
