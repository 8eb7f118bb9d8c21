package coordinator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/coordinator/dashboard"
	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
)

// A leader is one spell of leadership. All that it starts ends with its scope.
type leader struct {
	*coordinator
	scope    context.Context
	tasks    sync.WaitGroup
	cluster  string
	term     uint64
	revision uint64
	events   chan event
	unused   unusedBinaries
	board    dashboard.Board

	// lock is held from an event until Raft has its outcome, so whoever else
	// takes it sees only what is replicated.
	lock     sync.Mutex
	machine  *machine.Cluster    // nil once it may be ahead of Raft
	sessions map[string]*session // by worker id
	decided  chan struct{}       // closed and replaced at each decision
}

// An event is something to tell the machine.
type event struct {
	tell func(time.Time, *machine.Cluster) error
	done chan error
}

// campaign leads whenever Raft says so.
func (c *coordinator) campaign(ctx context.Context) error {
	for ctx.Err() == nil {
		scope, depose := context.WithCancel(ctx)
		go func() {
			select {
			case <-c.raft.LeaderCh():
				depose()
			case <-scope.Done():
			}
		}()
		var err error
		if c.raft.State() == raft.Leader {
			err = c.lead(scope)
		} else {
			<-scope.Done()
		}
		depose()
		if err != nil && !errors.Is(err, errDeposed) {
			return err
		}
	}
	return nil
}

var errDeposed = errors.New("no longer the leader")

// lead catches up with the log and then decides, until the scope ends or a
// decision's fate is unknown.
func (c *coordinator) lead(scope context.Context) error {
	scope, end := context.WithCancel(scope)
	l := &leader{
		coordinator: c, scope: scope, term: c.raft.CurrentTerm(),
		events: make(chan event), sessions: map[string]*session{}, decided: make(chan struct{}),
	}
	defer l.tasks.Wait()
	defer end()
	if c.raft.Barrier(0).Error() != nil || c.raft.CurrentTerm() != l.term {
		pause.For(scope, 10*time.Millisecond) // Raft refuses at once while it hands over.
		return errDeposed
	}
	if err := c.ledger.failure(); err != nil {
		return err
	}
	records := proto.CloneOf(c.ledger.all())
	for _, j := range records.Jobs {
		c.locate(j)
	}
	l.cluster, l.revision, l.machine = records.Cluster, records.Revision, machine.New(time.Now(), records.Jobs)
	if l.cluster == "" {
		if err := l.found(); scope.Err() != nil {
			return errDeposed
		} else if err != nil {
			return err
		}
	}
	c.Log.Info("leading", "term", l.term)
	l.tasks.Go(l.attend)
	l.tasks.Go(l.keepHouse)
	l.board.Cluster = reads{l}
	l.tasks.Go(l.keepHistory)
	c.leader.Store(l)
	defer c.leader.Store(nil)
	return l.loop()
}

// found gives a new cluster its id: in storage first, where the next leader
// finds it if this one gets no further.
func (l *leader) found() (err error) {
	if l.cluster, err = node.Owner(l.scope, l.storage); err != nil {
		return err
	}
	if l.cluster == "" {
		l.cluster = node.RandomID()
		if err := node.Mark(l.scope, l.storage, l.cluster); err != nil {
			return fmt.Errorf("cannot write to the storage %s: %w", blob.Show(l.storage, ""), err)
		}
	}
	return l.replicate(&wire.Ledger{Cluster: l.cluster})
}

func (l *leader) replicate(command *wire.Ledger) error {
	l.revision++
	command.Format, command.Revision = format, l.revision
	data, err := proto.Marshal(command)
	if err != nil {
		return err
	}
	if applied := l.raft.Apply(data, 0); applied.Error() != nil || applied.Response() != nil {
		return errDeposed
	}
	return nil
}

// loop takes events in batches, so that many jobs' commits share a Raft entry.
func (l *leader) loop() error {
	alarm := time.NewTimer(0)
	for {
		var batch []event
		select {
		case e := <-l.events:
			batch = append(batch, e)
		case <-alarm.C:
		case <-l.scope.Done():
			return errDeposed
		}
		for more := true; more; {
			select {
			case e := <-l.events:
				batch = append(batch, e)
			default:
				more = false
			}
		}
		wake, err := l.decide(batch)
		if err != nil {
			return err
		}
		if alarm.Stop(); !wake.IsZero() {
			alarm.Reset(time.Until(wake))
		}
	}
}

func (l *leader) decide(batch []event) (wake time.Time, err error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	now, answers := time.Now(), make([]error, len(batch))
	for i, e := range batch {
		answers[i] = e.tell(now, l.machine)
	}
	effects := l.machine.Decide(now)
	if len(effects.Save)+len(effects.Forget) > 0 {
		if err := l.replicate(&wire.Ledger{Jobs: effects.Save, Forget: effects.Forget}); err != nil {
			l.machine = nil
			return wake, err
		}
	}
	for id, orders := range effects.Orders {
		if s := l.sessions[id]; s != nil {
			s.orders.Put(proto.CloneOf(orders))
		}
	}
	for _, e := range effects.Exports {
		l.tasks.Go(func() { l.export(e) })
	}
	for i, e := range batch {
		e.done <- answers[i]
	}
	close(l.decided)
	l.decided = make(chan struct{})
	return effects.Wake, nil
}

// tell gives the machine an event, and returns once the outcome is replicated.
func (l *leader) tell(what func(time.Time, *machine.Cluster) error) error {
	e := event{what, make(chan error, 1)}
	select {
	case l.events <- e:
	case <-l.scope.Done():
		return errNoLeader
	}
	select {
	case err := <-e.done:
		return err
	case <-l.scope.Done():
		return errNoLeader
	}
}

// note is tell for an event that cannot be refused. The next leader does
// without it if this one's time is over.
func (l *leader) note(what func(time.Time, *machine.Cluster)) {
	_ = l.tell(func(now time.Time, m *machine.Cluster) error { what(now, m); return nil })
}

// view lets read look at the machine.
func (l *leader) view(read func(*machine.Cluster) error) error {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.machine == nil {
		return errNoLeader
	}
	return read(l.machine)
}

// await returns once ready is content with the machine, or after a time.
func (l *leader) await(ctx context.Context, patience time.Duration, ready func(*machine.Cluster) bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		var done bool
		var next chan struct{}
		if l.view(func(m *machine.Cluster) error { done, next = ready(m), l.decided; return nil }) != nil || done {
			return
		}
		select {
		case <-next:
		case <-ctx.Done():
			return
		}
	}
}

// export writes the savepoint of a job that is not running.
func (l *leader) export(e machine.Export) {
	err := origin(e.From).Export(l.scope, e.To, e.Stopped)
	var failure string
	if l.scope.Err() != nil {
		return
	} else if err != nil {
		failure = wire.Text(secret.Hide(err.Error()))
	}
	l.note(func(now time.Time, m *machine.Cluster) { m.Exported(now, e.Run, e.Request, failure) })
}

func origin(o *wire.Origin) checkpoint.Origin {
	ref, _ := checkpoint.ParseRef(o.Checkpoint) // A savepoint has none.
	return checkpoint.Origin{Location: o.Location, Ref: ref}
}
