package sim

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/test/faults/audit"
)

// killed is how a worker says that a process crashed.
const killed = "the job process ended (signal: killed)"

// A jobProcess is the real one, on pipes from a simulated worker.
type jobProcess struct {
	actor
	orders  wire.Latest[*wire.Order]
	dismiss context.CancelFunc
	status  *wire.Process
	// asked and granted are the last commits that it has asked for, and been told of.
	asked, granted string
	// forsaken keeps it running, though it is no longer wanted.
	forsaken bool
}

// start is called with the lock held.
func (w *worker) start(o *wire.Order) *jobProcess {
	wanted, dismiss := context.WithCancel(context.Background())
	p := &jobProcess{orders: wire.NewLatest[*wire.Order](), dismiss: dismiss, status: &wire.Process{Run: o.Run, Attempt: o.Attempt}}
	p.actor = actor{world: w.world, name: fmt.Sprintf("%s/%d/%d", o.Run, o.Attempt, o.Self), host: w, kill: p.exit, forsake: p.forsakeAttempt}
	w.started = append(w.started, p)
	if o.Self == 0 {
		w.Seen["attempts"]++
	}
	ordersIn, ordersOut := io.Pipe()
	answersIn, answersOut := io.Pipe()
	ours := wire.Pipe{In: bufio.NewReader(answersIn), Out: ordersOut}
	port := p.listen()
	context.AfterFunc(wanted, func() { _ = ordersOut.Close() })
	go func() { _ = p.orders.Relay(wanted, func(o *wire.Order) error { return p.order(ours, o) }) }() // It ends with the process.
	go func() {
		p.hear(ours)
		p.locked(p.exit)
		_ = port.Close()
	}()
	go func() {
		p.main(wire.Pipe{In: bufio.NewReader(ordersIn), Out: answersOut}, port)
		_ = answersOut.Close()
	}()
	return p
}

func (p *jobProcess) main(worker wire.Pipe, port *listener) {
	builder := plan.New("audit", false)
	rows := audit.Rows((*stream.Job)(builder), p.source())
	stream.Write(rows, "rows", stream.SinkFunc(p.sealing, p.deliver))
	program, err := builder.Finish()
	if err != nil {
		p.locked(func() { p.problem(err) })
		return
	}
	briefing := &wire.Briefing{Secret: bytes.Repeat([]byte("test"), 8), Advertise: p.host.name, Memory: 1 << 30}
	_ = process.Attend(program, briefing, worker, process.Attempt{ // It has told the worker of any error.
		Listener: port, Dial: p.dial, Wrap: func(s blob.Store) blob.Store { return p.open(s.URL()) },
		Log: slog.New(slog.NewTextHandler(&p.trace, &slog.HandlerOptions{Level: slog.LevelWarn})).With("in", p.name),
	})
}

// exit ends the process, if it has not ended. The caller holds the lock.
func (p *jobProcess) exit() {
	if p.dismiss(); !p.dead && !p.status.Ended {
		p.status.Ended, p.status.Error = true, killed
		p.host.poke()
	}
	p.dead = true
}

// hear passes on what the process says, until it ends.
func (p *jobProcess) hear(from wire.Pipe) {
	for status := new(wire.Process); from.Receive(status) == nil; status = new(wire.Process) {
		id := status.Commit.GetId()
		if status.Run == "" || id != p.asked && !p.cross(point{before, commit}, id, func() { p.host.sayLate(status) }) {
			continue
		}
		p.locked(func() {
			if !p.dead {
				p.status, p.asked = status, id
				p.host.poke()
			}
		})
	}
}

func (p *jobProcess) order(to wire.Pipe, o *wire.Order) error {
	var asked string
	if p.locked(func() { asked = p.asked }); asked != p.granted && slices.Contains(o.Kept, asked) {
		if !p.cross(point{after, commit}, asked, nil) {
			return nil
		}
		p.granted = asked
	}
	return to.Send(o)
}

// cross reports whether a commit's request or answer gets past a point. Such a message
// is lost only with the leader, whose successor has everything said again.
func (p *jobProcess) cross(at point, id string, late func()) bool {
	err := p.pass(at, id, late)
	if err == errFault { //nolint:errorlint // pass does not wrap
		p.locked(func() { p.depose(brief) })
	}
	return err == nil
}

// sayLate has the leader told something out of date, and sometimes kills the job just
// after, so that it restarts from whatever the leader made of that. The caller holds the lock.
func (w *worker) sayLate(status *wire.Process) {
	w.stale = append(w.stale, status)
	if w.poke(); w.draw("second blow", 2) == 0 {
		w.heal(2*w.latency, w.crashJob)
	}
}

// crashJob kills the processes that are wanted. The caller holds the lock.
func (w *world) crashJob() {
	w.logf("the job's processes are killed")
	w.Fired[string(crash)]++
	for _, worker := range w.workers {
		for _, p := range worker.ordered {
			p.kill()
		}
	}
}

// forsakeAttempt cuts the process's worker off. All of its attempt runs on as zombies,
// with storage, the source, the sink and each other, and at last reports what it did.
func (p *jobProcess) forsakeAttempt() (succeeded func() bool, rest func()) {
	run, attempt := p.status.Run, p.status.Attempt
	var zombies []*jobProcess
	for _, w := range p.workers {
		for _, z := range w.started {
			if z.status.Run == run && z.status.Attempt == attempt {
				z.forsaken, zombies = true, append(zombies, z)
			}
		}
	}
	p.host.cut(50*time.Millisecond + p.draw("cut", brief))
	succeeded = func() bool {
		j := p.job()
		newest, _ := checkpoint.ParseRef(j.Newest().GetId()) // No checkpoint is older than any.
		return j.Run != run || j.State.Ended() || newest.Attempt > uint64(attempt)
	}
	return succeeded, func() {
		for _, z := range zombies {
			if !z.dead && succeeded() {
				p.Seen["zombies that outlived their successor's first commit"]++
			}
			if z.status.Commit != nil {
				z.host.sayLate(z.status)
			}
			if z.forsaken = false; !slices.Contains(z.host.ordered, z) {
				z.dismiss()
			}
		}
	}
}
