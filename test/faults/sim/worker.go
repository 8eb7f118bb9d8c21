package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/wire"
)

// maxParallelism is also each worker's slots, so that any one can host the job.
const maxParallelism = 4

// A worker is one life of the agent that starts job processes to match its orders.
// Unlike the real one, it starts an attempt while the last is still ending.
type worker struct {
	*world
	name, id string
	life     context.Context
	end      context.CancelFunc
	news     wire.Latest[struct{}]
	orders   wire.Latest[briefed]
	term     int
	// ordered has the processes that its orders name, and started all that it ever ran.
	ordered, started []*jobProcess
	// cutOff is set while it has no session with the leader.
	cutOff bool
	// stale is what it has yet to say of processes that are no longer wanted.
	stale []*wire.Process
}

// briefed is orders, and the term of the leader that gave them.
type briefed struct {
	term int
	*wire.Orders
}

// boot starts the worker at some place in the list. The caller holds the lock.
func (w *world) boot(at int) {
	k := &worker{world: w, name: fmt.Sprint("worker", at), news: wire.NewLatest[struct{}](), orders: wire.NewLatest[briefed]()}
	k.id = fmt.Sprint(k.name, "@", time.Since(w.began))
	k.life, k.end = context.WithCancel(context.Background())
	w.workers[at] = k
	k.poke()
	go func() {
		_ = k.news.Relay(k.life, func(struct{}) error { k.report(); return nil }) // It ends with the worker.
		k.report()
	}()
	go func() { _ = k.orders.Relay(k.life, func(b briefed) error { k.obey(b); return nil }) }()
}

func (w *worker) poke() { w.news.Put(struct{}{}) }

// die kills the worker and its processes, and starts it again after a time. The caller holds the lock.
func (w *worker) die(gap time.Duration) {
	if w.life.Err() != nil {
		return
	}
	w.end()
	for _, p := range w.started {
		p.kill()
	}
	at := slices.Index(w.workers, w)
	w.heal(gap+w.draw(w.name, brief), func() { w.boot(at) })
}

// cut breaks the worker's session for a time. The caller holds the lock.
func (w *worker) cut(gap time.Duration) {
	w.cutOff = true
	w.poke()
	w.heal(gap, func() { w.cutOff = false; w.poke() })
}

// report tells the leader how the worker is, or that it is lost.
func (w *worker) report() {
	w.lag(w.name + " update")
	w.mu.Lock()
	l, lost := w.leader, w.cutOff || w.life.Err() != nil
	update := &wire.Update{Slots: maxParallelism}
	if l != nil && !lost {
		for _, p := range w.ordered {
			update.Processes = append(update.Processes, p.status)
		}
		w.Seen["stale reports"] += len(w.stale)
		update.Processes, w.stale = append(update.Processes, w.stale...), nil
		update = proto.CloneOf(update)
	}
	w.mu.Unlock()
	if l == nil {
		return
	} else if lost {
		l.tell(func(now time.Time, m *machine.Cluster) { m.Lost(now, w.id) })
	} else {
		l.tell(func(now time.Time, m *machine.Cluster) { m.Heard(now, w.id, w.name, "", update) })
	}
}

func (w *worker) obey(b briefed) {
	w.lag(w.name + " orders")
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cutOff || w.life.Err() != nil || b.term < w.term {
		return
	}
	var wanted []*jobProcess
	for _, o := range b.Orders.Orders {
		at := slices.IndexFunc(w.ordered, func(p *jobProcess) bool { return p.status.Run == o.Run && p.status.Attempt == o.Attempt })
		if at < 0 {
			at, w.ordered = len(w.ordered), append(w.ordered, w.start(o))
		}
		w.ordered[at].orders.Put(o)
		wanted = append(wanted, w.ordered[at])
	}
	for _, p := range w.ordered {
		if !slices.Contains(wanted, p) && !p.forsaken {
			p.dismiss()
		}
	}
	w.ordered, w.term = wanted, b.term
}
