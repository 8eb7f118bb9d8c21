package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/wire"
)

// A ledger stands for Raft: records that only the leader of the newest term can change.
type ledger struct {
	term int
	// jobs has a record for each run, oldest first.
	jobs []*wire.Job
	// reaches has the files of each checkpoint that has committed, by run and ID.
	reaches map[string][]string
}

// A leader is one spell of Raft leadership, around the real machine.
type leader struct {
	actor
	term    int
	machine *machine.Cluster
	events  chan func(time.Time, *machine.Cluster)
	scope   context.Context
}

// elect makes a new leader, which calls every worker. The caller holds the lock.
func (w *world) elect() {
	w.ledger.term++
	scope, end := context.WithCancel(context.Background())
	l := &leader{
		term: w.ledger.term, scope: scope, events: make(chan func(time.Time, *machine.Cluster)),
		machine: machine.New(time.Now(), proto.CloneOf(&wire.Ledger{Jobs: w.ledger.jobs}).Jobs),
	}
	l.actor = actor{world: w, name: fmt.Sprint("leader ", l.term)}
	l.kill = func() {
		if end(); !l.dead {
			l.dead = true
			l.replace(brief)
		}
	}
	l.forsake = func() (func() bool, func()) {
		l.replace(brief)
		return func() bool { return w.ledger.term > l.term }, l.kill
	}
	w.leader = l
	w.logf("%s is elected", l.name)
	for _, worker := range w.workers {
		worker.poke()
	}
	go l.loop()
}

// replace has another leader elected after a time, unless that is already in hand.
func (l *leader) replace(after time.Duration) {
	if l.leader == l {
		l.leader = nil
		l.heal(after, l.elect)
	}
}

// depose kills the leader. The caller holds the lock.
func (w *world) depose(gap time.Duration) {
	if l := w.leader; l != nil {
		l.replace(gap)
		l.kill()
	}
}

// tell gives the machine an event. Nothing may come of it, if the leader falls.
func (l *leader) tell(event func(time.Time, *machine.Cluster)) {
	select {
	case l.events <- event:
	case <-l.scope.Done():
	}
}

func (l *leader) loop() {
	defer l.locked(l.kill)
	for alarm := time.NewTimer(0); ; {
		select {
		case event := <-l.events:
			event(time.Now(), l.machine)
		case <-alarm.C:
		case <-l.scope.Done():
			return
		}
		effects := l.machine.Decide(time.Now())
		if len(effects.Save) > 0 && l.replicate(proto.CloneOf(&wire.Ledger{Jobs: effects.Save}).Jobs) != nil {
			return
		}
		l.locked(func() {
			for _, w := range l.workers {
				if orders := effects.Orders[w.id]; orders != nil && !l.dead {
					w.orders.Put(briefed{l.term, proto.CloneOf(orders)})
				}
			}
		})
		for _, e := range effects.Exports {
			go l.export(e, proto.CloneOf(e.From))
		}
		if alarm.Stop(); !effects.Wake.IsZero() {
			alarm.Reset(time.Until(effects.Wake))
		}
	}
}

func (l *leader) replicate(jobs []*wire.Job) error {
	return act(&l.actor, replicate, "", func() error {
		if l.term != l.ledger.term {
			return errors.New("no longer the leader")
		}
		for _, j := range jobs {
			l.apply(j)
		}
		return nil
	})
}

func (w *world) apply(j *wire.Job) {
	at := slices.IndexFunc(w.ledger.jobs, func(old *wire.Job) bool { return old.Run == j.Run })
	if at < 0 {
		at, w.ledger.jobs = len(w.ledger.jobs), append(w.ledger.jobs, new(wire.Job))
	}
	old := w.ledger.jobs[at]
	w.ledger.jobs[at] = j
	if f := j.LastFailure(); f.GetAttempt() != old.LastFailure().GetAttempt() {
		w.logf("%s attempt %d failed: %s", j.Run, f.Attempt, f.Message)
	}
	if j.State != old.State {
		w.logf("%s is %s, at attempt %d on %v", j.Run, j.State.Word(), j.Attempts, j.Attempt.GetHosts())
	}
	if c := j.Newest(); c.GetId() != old.Newest().GetId() {
		w.logf("%s commits %s, with %d records", j.Run, c.Id, c.Records)
		w.Seen["commits"]++
		w.ledger.reaches[j.Run+c.Id] = w.checkDurable(origin(&wire.Origin{Location: j.Storage, Checkpoint: c.Id}))
	}
	if s := j.LastSavepoint(); s.GetLocation() != old.LastSavepoint().GetLocation() {
		w.Seen["savepoints"]++
		w.checkDurable(checkpoint.Origin{Location: s.Location})
	}
}

func origin(o *wire.Origin) checkpoint.Origin {
	ref, _ := checkpoint.ParseRef(o.Checkpoint) // A savepoint has none.
	return checkpoint.Origin{Location: o.Location, Ref: ref}
}

func (l *leader) export(e machine.Export, at *wire.Origin) {
	var failure string
	from := blob.Patient(l.open(at.Location))
	m, err := origin(at).LoadFrom(l.scope, from)
	if err == nil {
		m.Stopped = e.Stopped
		err = m.Export(l.scope, from, l.open(e.To))
	}
	if err != nil {
		failure = err.Error()
	}
	l.tell(func(now time.Time, m *machine.Cluster) { m.Exported(now, e.Run, e.Request, failure) })
}

// errUnrestorable is for a checkpoint or savepoint that the cluster lists, and that lacks a file.
var errUnrestorable = errors.New("a checkpoint cannot be restored")

// checkDurable returns the files that a checkpoint reaches, all of which must be synced.
func (w *world) checkDurable(o checkpoint.Origin) (files []string) {
	f := folder{&w.storage, o.Location}
	m, err := o.LoadFrom(context.Background(), f)
	if err != nil {
		w.problem(fmt.Errorf("%w: %w", errUnrestorable, err))
		return nil
	}
	for _, file := range m.Files() {
		if files = append(files, f.path(file.Name)); !f.durable(f.path(file.Name)) {
			w.problem(fmt.Errorf("%w: %v reaches %s, which is not durable", errUnrestorable, m.Ref, f.path(file.Name)))
		}
	}
	return append(files, f.path("manifests/"+o.Ref.String()))
}

func (w *world) checkDeletion(file string) {
	for _, j := range w.ledger.jobs {
		for _, c := range j.Checkpoints {
			if slices.Contains(w.ledger.reaches[j.Run+c.Id], file) {
				w.problem(fmt.Errorf("%w: %s is kept and reaches %s, which is deleted", errUnrestorable, c.Id, file))
			}
		}
	}
}
