// Package process is a job process's main: it hosts one attempt's tasks and, in
// the first process, its lead; either directly or on a worker's orders.
package process

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/logs"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/state"
)

// An Attempt is one process's part in one placement of a job's tasks.
type Attempt struct {
	// Run is unique to the run, and holds only lower-case letters, digits and "-".
	Run string
	// Number rises with each of the run's attempts, from 1.
	Number uint64
	// Storage is the location of the run's own folder.
	Storage string
	// From is nil for a run that has no state yet. Drop names steps whose state
	// in it is given up.
	From *checkpoint.Origin
	Drop []string
	// Kept lists the run's newest committed checkpoints, at most checkpoint.Keep,
	// oldest first. Files that only other checkpoints reach get deleted.
	Kept []checkpoint.Ref
	// Commit is the commit point, called in the first process. It retries until
	// it knows the outcome; its error ends the attempt.
	Commit func(context.Context, *checkpoint.Manifest) error
	// Interval is the time between checkpoints. Zero is a second.
	Interval time.Duration

	// Slots gives the process that hosts each parallel slice of the job, so its
	// length is the parallelism. Process 0 is the lead.
	Slots []int
	Self  int
	// Peers has each process's address, and Listener listens at this one's. TLS
	// holds the settings for both ends. A lone process needs none of them.
	Peers                []string
	Listener             net.Listener
	ServerTLS, ClientTLS *tls.Config
	// Dial, if set, takes the place of TCP on the way to a peer.
	Dial func(ctx context.Context, address string) (net.Conn, error)

	// Memory is this process's budget for state, in bytes.
	Memory int64
	// Scratch is a folder in which the process keeps Badger's, while it needs it.
	Scratch string
	Log     *slog.Logger
	// Now is the job's clock. Nil is the real one.
	Now func() time.Time
	// Wrap, if set, stands between the attempt and each store that it opens: the run's
	// own, and savepoints.
	Wrap func(blob.Store) blob.Store
}

// Running is a process's part of an attempt.
type Running struct {
	Attempt
	program *runtime.Program
	store   blob.Store
	links   *links
	lead    *lead.Lead
	origin  *state.Origin
	done    chan struct{}
	err     error

	journals map[string]*spool.Journal
}

// Start runs a process's part of an attempt until it ends, fails or ctx ends.
func Start(ctx context.Context, program *runtime.Program, a Attempt) *Running {
	r := &Running{Attempt: a, program: program, links: newLinks(a), done: make(chan struct{})}
	if r.Log = cmp.Or(r.Log, slog.Default()); r.Now == nil {
		r.Now = time.Now
	}
	var err error
	r.store, err = a.open(a.Storage)
	if a.Self == 0 {
		r.lead = lead.New(lead.Config{
			Program: program, Run: a.Run, Attempt: a.Number, Parallelism: len(a.Slots), Processes: max(1, len(a.Peers)),
			Store: r.store, Open: a.open, Kept: a.Kept, Commit: r.commit, Interval: a.Interval, Now: r.Now, Log: r.Log, Order: r.links.order,
		})
		r.links.lead, r.journals = r.lead, r.lead.Journals
	}
	go func() {
		defer close(r.done)
		if r.err = err; err == nil {
			r.err = r.run(ctx)
		}
		if r.lead != nil {
			r.lead.Close(r.err)
		}
	}()
	return r
}

func (a *Attempt) open(location string) (blob.Store, error) {
	store, err := blob.Open(location)
	if err == nil && a.Wrap != nil {
		store = a.Wrap(store)
	}
	return store, err
}

// Wait returns once everything that Start began has ended. A nil error means
// that the job finished or stopped as asked, in every process. An error that
// wraps shuffle.ErrPeerLost is the echo of a failure in another process.
func (r *Running) Wait() error {
	<-r.done
	return r.err
}

// Lead returns the attempt's lead, or nil in any process but the first.
func (r *Running) Lead() *lead.Lead { return r.lead }

func (r *Running) commit(ctx context.Context, m *checkpoint.Manifest) error {
	if r.From != nil && r.From.Ref == (checkpoint.Ref{}) && m.Ref.Epoch == 1 {
		if err := checkpoint.Claim(ctx, r.origin.Store, r.Run); err != nil {
			r.Log.Warn("the savepoint cannot be marked as used, so nothing stops another job from starting at it", "error", err)
		}
	}
	return r.Commit(ctx, m)
}

func (r *Running) run(ctx context.Context) (err error) {
	if r.origin, err = r.openOrigin(ctx); err != nil {
		return err
	}
	disk := state.NewDisk(filepath.Join(r.Scratch, "badger"))
	disk.Log = logs.From(r.Log, "badger")
	defer func() { err = errors.Join(err, disk.Close()) }()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	host := runtime.NewHost(ctx, runtime.Config{
		Program: r.program, Run: r.Run, Attempt: r.Number, Slots: r.Slots, Self: r.Self, Mesh: r.links.mesh,
		Store: r.store, Origin: r.origin, Parcels: r.origin.Manifest.Parcels, Budget: state.NewBudget(r.Memory), Disk: disk,
		Now: r.Now, Log: r.Log, Tell: r.links.tell, Journals: r.journals,
	})
	defer r.links.connect(ctx, fmt.Sprintf("%s/%d", r.Run, r.Number), host, fail)()
	if r.lead == nil {
		if err := host.Serve(); err != nil {
			return err
		}
		r.links.leave(ctx)
		return nil
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := host.Serve(); err != nil {
			fail(err)
		}
	}()
	if err = r.lead.Drive(ctx, r.origin.Manifest); err != nil {
		fail(err)
		err = context.Cause(ctx)
	} else {
		r.links.dismiss(ctx)
	}
	<-served
	return err
}
