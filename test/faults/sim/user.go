package sim

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/wire"
)

// A user asks things of the cluster, as the CLI would, until they are done.
type user struct {
	*world
	names, revivals int
	// parallelism is the last that was asked for.
	parallelism uint32
}

func (u *user) newName(prefix string) string {
	u.names++
	return fmt.Sprint(prefix, u.names)
}

func (u *user) newSavepoint() string { return location(savepoints, u.newName("s")) }

// location names a folder of the simulated storage, as a job process would spell it.
func location(names ...string) string {
	root, _ := filepath.Abs("/simulated") // It fails only for a relative path.
	return filepath.Join(root, filepath.Join(names...))
}

func (u *user) newSpec() *wire.Spec {
	for old := u.parallelism; u.parallelism == old; {
		u.parallelism = uint32(u.least + u.random.IntN(maxParallelism+1-u.least))
	}
	return &wire.Spec{Parallelism: u.parallelism, Interval: durationpb.New(u.interval)}
}

var errFailed = errors.New("the job has failed")

// await waits for something that the job should bring about. A job may give up only
// if it fails time after time before it has read anything, and is then restored.
func (u *user) await(what string, done func() bool) error {
	for {
		var failed *wire.Job
		if !u.world.await(patience, func() bool {
			if done() {
				return true
			} else if j := u.job(); j.State == wire.Job_FAILED {
				failed = j
			}
			return failed != nil
		}) {
			return fmt.Errorf("%w: gave up waiting for %s", errHang, what)
		} else if failed == nil {
			return nil
		} else if failed.Newest().GetRecords() > 0 || u.revivals > len(u.sequels)+len(u.last) {
			return fmt.Errorf("%w, with no new output: %s", errFailed, failed.LastFailure().GetMessage())
		}
		u.revivals++
		u.locked(func() { u.Seen["jobs that gave up before their first record"]++ })
		if _, err := u.ask(&wire.Request{Kind: wire.Request_RESTORE}); err != nil {
			return err
		}
	}
}

// enter tells one leader after another something, until the ledger shows it or it is refused.
func (u *user) enter(tell func(time.Time, *machine.Cluster) error, entered func() bool) error {
	refusal := make(chan error, 1)
	for told := (*leader)(nil); ; {
		var done bool
		var l *leader
		if !u.world.await(patience, func() bool { done, l = entered(), u.leader; return done || len(refusal) > 0 || l != nil && l != told }) {
			return fmt.Errorf("%w: no leader takes a request", errHang)
		} else if done {
			return nil
		} else if len(refusal) > 0 {
			return <-refusal
		}
		told = l
		u.locked(u.offer) // So the request finds the job busy.
		l.tell(func(now time.Time, m *machine.Cluster) {
			if err := tell(now, m); err != nil {
				wire.Latest[error](refusal).Put(err)
			}
		})
	}
}

func (u *user) submit(from *wire.Origin) error {
	run := u.newName("run")
	j := &wire.Job{Name: "audit", Run: run, Storage: location(run), Spec: u.newSpec(), From: from}
	return u.enter(func(now time.Time, m *machine.Cluster) error { return m.Submit(now, proto.CloneOf(j)) },
		func() bool { return len(u.ledger.jobs) > 0 && u.job().Run == run })
}

// ask makes a request, and reports whether it was met. Faults may have it refused or undone.
func (u *user) ask(r *wire.Request) (met bool, err error) {
	r.Id = u.newName("request")
	u.logf("asking for %v", r)
	err = u.enter(func(now time.Time, m *machine.Cluster) error { return m.Ask(now, "audit", proto.CloneOf(r)) },
		func() bool { return u.job().Request(r.Id) != nil })
	if errors.Is(err, errHang) {
		return false, err
	} else if err == nil {
		if !u.world.await(patience, func() bool { r = u.job().Request(r.Id); return r.Done }) {
			return false, fmt.Errorf("%w: a %s never ends", errHang, r.Kind.Word())
		} else if r.Error == "" {
			return true, nil
		}
		err = errors.New(r.Error)
	}
	u.logf("the request failed: %v", err)
	u.locked(func() { u.Seen["requests refused or undone"]++ })
	return false, nil
}

// insist makes a request until it is met.
func (u *user) insist(request func() *wire.Request) error {
	for began := time.Now(); time.Since(began) < patience; time.Sleep(brief + time.Since(began)/10) {
		if met, err := u.ask(request()); met || err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: no %s succeeds", errHang, request().Kind.Word())
}

// save asks for a savepoint, which faults may spoil.
func (u *user) save() error {
	_, err := u.ask(&wire.Request{Kind: wire.Request_SAVEPOINT, To: u.newSavepoint()})
	return err
}

// rescale returns once the job has committed at another parallelism.
func (u *user) rescale() error {
	defer u.locked(func() { u.Seen["rescales by "+string(u.route)]++ })
	if u.route == live || u.route == upgraded {
		kind, spec := wire.Request_RESCALE, u.newSpec()
		if u.route == upgraded {
			kind, spec.Binary = wire.Request_UPGRADE, u.newName("binary")
		}
		return u.insist(func() *wire.Request { return &wire.Request{Kind: kind, Spec: spec} })
	}
	committed := func() bool { return u.job().Newest() != nil }
	from := new(wire.Origin)
	if err := u.await("a checkpoint", committed); err != nil {
		return err
	} else if err := u.insist(func() *wire.Request {
		from.Location = u.newSavepoint()
		return &wire.Request{Kind: wire.Request_STOP, To: from.Location}
	}); err != nil {
		return err
	}
	if u.route == restored {
		spec := u.newSpec()
		return u.insist(func() *wire.Request { return &wire.Request{Kind: wire.Request_RESTORE, Spec: spec, From: from} })
	} else if err := u.submit(from); err != nil {
		return err
	}
	return u.await("the new run's first checkpoint", committed)
}

// finish waits for the end of a bounded input, and drains any other.
func (u *user) finish() error {
	finished := func() bool { return u.job().State == wire.Job_FINISHED }
	if u.input == bounded {
		return u.await("the job to finish", finished)
	} else if err := u.await("the last acknowledgement", func() bool { return u.input != pushed || u.feed.acknowledged == u.feed.offered }); err != nil {
		return err
	}
	if _, err := u.ask(&wire.Request{Kind: wire.Request_STOP, Drain: true, To: u.newSavepoint()}); err != nil {
		return err
	}
	return u.await("the drain", finished)
}
