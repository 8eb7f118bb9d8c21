package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tideway/tideway/internal/wire"
)

// An op is a kind of call to the outside.
type op string

const (
	putState     op = "put state"
	putOutbox    op = "put outbox"
	putManifest  op = "put manifests"
	putLetters   op = "put dead-letters"
	putJournal   op = "put journal"
	putFence     op = "put fence"
	putSavepoint op = "put savepoint"

	getState     op = "get state"
	getOutbox    op = "get outbox"
	getManifest  op = "get manifests"
	getJournal   op = "get journal"
	getSavepoint op = "get savepoint"
	list         op = "list"

	deleteState    op = "delete state"
	deleteOutbox   op = "delete outbox"
	deleteManifest op = "delete manifests"
	deleteJournal  op = "delete journal"

	// commit is before the lead's request leaves, and after it is replicated but before
	// the lead hears so. replicate is any change that the Raft leader makes to the records.
	commit    op = "commit"
	replicate op = "replicate"
	deliver   op = "deliver"
	readInput op = "read input"
	release   op = "release input"
	dial      op = "dial"
	send      op = "send"
)

var ops = []op{
	putState, putOutbox, putManifest, putLetters, putJournal, putFence, putSavepoint,
	getState, getOutbox, getManifest, getJournal, getSavepoint, list,
	deleteState, deleteOutbox, deleteManifest, deleteJournal,
	commit, replicate, deliver, readInput, release, dial, send,
}

// A side says whether a call has taken effect.
type side string

const (
	before side = "before"
	after  side = "after"
)

var sides = []side{before, after}

// A point is where a fault can strike.
type point struct {
	side side
	op   op
}

func (p point) String() string { return fmt.Sprint(p.side, " ", p.op) }

// An effect is what befalls the caller at a point.
type effect string

const (
	// crash kills the caller, and lostWorker a worker with all its processes.
	crash      effect = "crash"
	lostWorker effect = "lost worker"
	// powerCut kills everything, and drops from storage what was not synced.
	powerCut effect = "power cut"
	// newLeader kills the Raft leader.
	newLeader effect = "new leader"
	// failure fails the call: after it, that is a lost reply. outage fails all like it for a time.
	failure effect = "failure"
	outage  effect = "outage"
	// delay, before a call, fails it and has it take effect much later. After, it holds the reply.
	delay effect = "delay"
	// zombie has the cluster give the caller up, which goes on beside its successor.
	zombie effect = "zombie"
)

var effects = []effect{crash, lostWorker, powerCut, newLeader, failure, outage, delay, zombie}

// A fault is an effect at a point.
type fault struct {
	point
	effect effect
	// skip is how many times the point is passed unharmed.
	skip int
	// lasts is for how long, if the effect is one that lasts.
	lasts time.Duration
}

func (f fault) String() string { return fmt.Sprintf("%s %v (%v)", f.effect, f.point, f.lasts) }

type armed struct {
	fault
	// rescaling makes it wait for a rescale to be under way.
	rescaling bool
	sequels   []fault
	fired     chan struct{}
}

// arm sets a fault to fire once, and then to arm its sequels. The caller holds the lock.
func (w *world) arm(f fault, rescaling bool, sequels ...fault) <-chan struct{} {
	a := &armed{f, rescaling, sequels, make(chan struct{})}
	w.armed = append(w.armed, a)
	return a.fired
}

// An actor is one that makes calls: a job process, or a Raft leader.
type actor struct {
	*world
	name string
	// dead is set once it has ended. Its goroutines may linger, but can do nothing.
	dead bool
	// host is nil for a leader.
	host *worker
	// kill ends it. forsake has the cluster give it up, and returns how to tell that it
	// has been succeeded, and how to lay it to rest. All are called with the lock held.
	kill    func()
	forsake func() (succeeded func() bool, rest func())
}

var (
	errDead  = errors.New("the caller is dead")
	errFault = errors.New("a simulated failure")
)

// call does something outside the actor, with the lock held, between two points at
// which faults may strike. Like a disk, it does not heed the caller's context.
func (a *actor) call[T any](o op, name string, do func() (T, error)) (result T, err error) {
	key := a.name + string(o) + name
	a.lag(key)
	if err := a.pass(point{before, o}, name, func() { _, _ = do() }); err != nil {
		return result, err
	}
	a.locked(func() { result, err = do() })
	a.lag(key)
	if lost := a.pass(point{after, o}, name, nil); lost != nil {
		return *new(T), lost
	}
	return result, err
}

// act is call for what has no result.
func act(a *actor, o op, name string, do func() error) error {
	_, err := a.call(o, name, func() (struct{}, error) { return struct{}{}, do() })
	return err
}

// pass takes an actor past a point, and returns why it gets no further. If late is
// set, it is the call that lies ahead.
func (a *actor) pass(p point, name string, late func()) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.dead {
		return errDead
	} else if a.verbose {
		a.logf("%s: %v %s", a.name, p, name)
	}
	at := slices.IndexFunc(a.armed, func(f *armed) bool {
		if f.point != p || f.rescaling && !a.rescaling() {
			return false
		}
		f.skip--
		return f.skip < 0
	})
	var err error
	if at >= 0 {
		f := a.armed[at]
		a.armed = slices.Delete(a.armed, at, at+1)
		a.logf("FAULT: %v, to %s at %s", f.fault, a.name, name)
		a.count(f.fault)
		close(f.fired)
		for _, sequel := range f.sequels {
			a.arm(sequel, false)
		}
		err = a.suffer(f.fault, late)
	}
	if a.dead {
		return errDead
	} else if time.Now().Before(a.down[p]) || a.host != nil && a.host.name == a.severed && slices.Contains(a.severs, p.op) {
		return errFault
	}
	return err
}

// rescaling reports whether the job is changing its parallelism, live or by way of a stop.
func (w *world) rescaling() bool {
	r, j := w.job().Pending(), w.job()
	return r.Relaunches() || r.GetKind() == wire.Request_STOP || j.From != nil
}

func (w *world) count(f fault) {
	w.Fired[string(f.effect)]++
	w.Points[f.point.String()]++
	if j := w.job(); w.rescaling() {
		w.Seen["faults during a rescale"]++
	} else if j.State == wire.Job_STARTING && j.Attempts > 1 {
		w.Seen["faults during a recovery"]++
	}
}

// suffer is called with the lock held, and lets go of it to hold the actor up.
func (a *actor) suffer(f fault, late func()) error {
	switch f.effect {
	case crash:
		a.kill()
	case lostWorker:
		if a.host != nil {
			a.host.die(f.lasts)
		} else {
			a.workers[0].die(f.lasts)
		}
	case powerCut:
		for _, w := range a.workers {
			w.die(f.lasts)
		}
		a.depose(f.lasts)
		a.storage.dropUnsynced()
	case newLeader:
		a.depose(f.lasts)
	case outage:
		a.down[f.point] = time.Now().Add(f.lasts)
		a.heal(f.lasts, func() {})
		return errFault
	case delay:
		if late != nil {
			a.heal(f.lasts, late)
			return errFault
		}
		a.hold(f.lasts, func() bool { return false })
	case zombie:
		// It is held at the point until its successor has committed or, if the fault is
		// brief, only for that long. Then it runs on.
		succeeded, rest := a.forsake()
		if f.lasts < brief {
			a.hold(f.lasts, succeeded)
		} else {
			a.hold(time.Minute, succeeded)
		}
		a.heal(min(f.lasts, 2*time.Second)+brief, rest)
	case failure:
		return errFault
	}
	return nil
}

const brief = 300 * time.Millisecond

func (a *actor) hold(most time.Duration, until func() bool) {
	a.unhealed++
	a.mu.Unlock()
	a.await(most, until)
	a.mu.Lock()
	a.unhealed--
}
