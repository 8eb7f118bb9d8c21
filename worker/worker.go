// Package worker is the agent that runs job processes. It holds no job state of
// its own: it starts and ends processes to match the leader's orders, and says
// how they are doing.
package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/monitor"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/wire"
)

const (
	// Platform is what a worker of this build can run.
	Platform = runtime.GOOS + "/" + runtime.GOARCH
	// handOverPatience is how long a leaving worker waits for its jobs to move,
	// and leaderPatience for how much of that it may be without a leader.
	handOverPatience, leaderPatience = 40 * time.Second, 5 * time.Second
	// farewell is how long it then waits for its last update to reach the leader.
	farewell = 3 * time.Second
)

// Config is what a worker is told.
type Config struct {
	node.Config
	Slots int
	// Memory is the budget for state, in bytes. Each slot has an equal share.
	Memory int64
}

type worker struct {
	wire.UnsafeWorkerServer
	*node.Node
	slots    uint32
	memory   int64
	binaries *binaries
	logs     logs
	// life ends when the worker does, and fail ends it.
	life     context.Context
	fail     context.CancelCauseFunc
	children sync.WaitGroup

	mu      sync.Mutex
	welcome *wire.Welcome // the newest that was taken
	storage blob.Store
	session *session // nil while no leader is in touch
	leaving bool
	// ordered is by run. It keeps a child that has ended until its order goes,
	// so that no order is carried out twice.
	ordered map[string]*child
	// newest is by run too, and keeps a child until it has ended.
	newest map[string]*child
}

// Run serves until ctx ends, and then hands the worker's jobs over.
func Run(ctx context.Context, cfg Config) error {
	switch {
	case runtime.GOOS == "windows":
		return errors.New("workers run on Linux and macOS; on Windows, run the job's binary directly")
	case len(cfg.Join) == 0:
		return errors.New("--join: name a coordinator, as HOST:PORT")
	case cfg.Slots < 1 || cfg.Slots > 1<<16:
		return fmt.Errorf("--slots %d: a worker has from 1 to 65,536", cfg.Slots)
	}
	n, err := node.Open(ctx, cfg.Config, wire.WorkerRole)
	if err != nil {
		return err
	}
	defer n.Close()
	w := &worker{
		Node: n, slots: uint32(cfg.Slots), memory: cfg.Memory, ordered: map[string]*child{}, newest: map[string]*child{},
		binaries: newBinaries(filepath.Join(n.Data, "binaries")), logs: logs(filepath.Join(n.Data, "logs")),
	}
	if err := errors.Join(os.MkdirAll(w.binaries.dir, 0o700), os.MkdirAll(string(w.logs), 0o700)); err != nil {
		return err
	}
	_ = os.RemoveAll(w.scratch("")) // An earlier worker's processes may still be writing there.
	w.life, w.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	w.Log.Info("worker started", "name", w.Self.Name, "address", w.Self.Address, "slots", w.slots)
	return w.serve(ctx)
}

var errLeft = errors.New("the worker has left")

func (w *worker) serve(stop context.Context) error {
	server := wire.NewServer(w.Secret.TLS())
	wire.RegisterWorkerServer(server, w)
	var tasks errgroup.Group
	for _, task := range []func() error{
		func() error { return server.Serve(w.Listener) },
		func() error { return w.Monitor(w.life, monitor.Subject{Collect: w.collect, Ready: w.ready}) },
		func() error { return w.Seek(w.life, nil, func() bool { lonely, _ := w.state(); return lonely }) },
		func() error { w.keepHouse(); return nil },
		func() error { w.leave(stop); return errLeft },
	} {
		tasks.Go(func() error { w.fail(task()); return nil })
	}
	<-w.life.Done()
	impatient := time.AfterFunc(farewell, server.Stop)
	server.GracefulStop()
	impatient.Stop()
	w.children.Wait()
	if err := errors.Join(tasks.Wait(), context.Cause(w.life)); !errors.Is(err, errLeft) {
		return err
	}
	return nil
}

// leave waits for stop, and then for the leader to take the worker's jobs away.
func (w *worker) leave(stop context.Context) {
	select {
	case <-stop.Done():
	case <-w.life.Done():
		return
	}
	w.change(func() { w.leaving = true })
	for began, led := time.Now(), time.Now(); time.Since(began) < handOverPatience && time.Since(led) < leaderPatience; {
		lonely, idle := w.state()
		if idle || !pause.For(w.life, 10*time.Millisecond) {
			return
		}
		if !lonely {
			led = time.Now()
		}
	}
	w.Log.Warn("leaving without a hand-over; the jobs go on from their last checkpoints")
}

func (w *worker) state() (lonely, idle bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.session == nil, len(w.ordered) == 0
}

// change alters what the worker has to say, and has it said.
func (w *worker) change(alter func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if alter(); w.session != nil {
		w.session.news.Put(struct{}{})
	}
}

func (w *worker) update() *wire.Update {
	w.mu.Lock()
	defer w.mu.Unlock()
	u := &wire.Update{Slots: w.slots, Platform: Platform, Leaving: w.leaving}
	for _, c := range w.ordered {
		u.Processes = append(u.Processes, proto.CloneOf(c.status))
		c.status.Report = nil
	}
	return u
}

func (w *worker) scratch(name string) string { return filepath.Join(w.Data, "scratch", name) }
