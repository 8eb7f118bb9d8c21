package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
)

// How many heartbeats a job process may miss: before its first, while its own
// main function sets up, and after that.
const startBeats, silentBeats = 60, 7

// A child is the job process for one order.
type child struct {
	orders  wire.Latest[*wire.Order]
	dismiss context.CancelFunc
	ended   chan struct{}
	probe   *probe
	// status is under the worker's lock.
	status *wire.Process
}

// adopt starts a child once the run's previous one has let go of its ports and
// its log. The caller holds the lock.
func (w *worker) adopt(o *wire.Order) *child {
	ctx, dismiss := context.WithCancel(w.life)
	c := &child{wire.NewLatest[*wire.Order](), dismiss, make(chan struct{}), newProbe(o.Job), &wire.Process{Run: o.Run, Attempt: o.Attempt}}
	previous := w.newest[o.Run]
	w.newest[o.Run] = c
	w.children.Go(func() {
		defer close(c.ended)
		if previous != nil {
			<-previous.ended
		}
		err := w.host(ctx, c, o)
		w.change(func() {
			if w.newest[o.Run] == c {
				delete(w.newest, o.Run)
			}
			if !c.status.Ended && ctx.Err() == nil {
				c.status.Ended, c.status.Error = true, wire.Text(err.Error())
			}
		})
	})
	return c
}

// host runs a job process until it ends or is dismissed, and says how it ended.
func (w *worker) host(ctx context.Context, c *child, o *wire.Order) error {
	binary, release, err := w.binaries.fetch(ctx, w.sharedStorage(), o.Spec.Binary)
	if err != nil {
		return err
	}
	defer release()
	log, err := w.logs.open(o.Run, o.Attempt)
	if err != nil {
		return err
	}
	defer log.close()
	scratch := w.scratch(fmt.Sprintf("%s-%d", o.Run, o.Attempt))
	defer func() { _ = os.RemoveAll(scratch) }() // The next start of the worker tries again.

	p, err := launch(ctx, binary, o.Spec, log.add)
	if err != nil {
		return err
	}
	listen, _, _ := net.SplitHostPort(w.Listen) // The worker listens there.
	briefing := &wire.Briefing{
		Secret: w.Secret.Bytes(), Listen: listen, Advertise: w.Advertise, Scratch: scratch, LogFormat: string(w.LogFormat),
		Memory: w.memory / int64(w.slots) * int64(o.Slots[o.Self]),
	}
	told := make(chan struct{})
	go func() { // A process that cannot be told has ended, and wait says why.
		defer close(told)
		if p.Send(briefing) == nil {
			c.tell(p)
		}
	}()
	frozen := w.listen(c, p)
	err = cmp.Or(frozen, p.wait())
	<-told
	if ctx.Err() == nil && !p.said {
		log.add(fmt.Sprintf("the job process ended (%s)", p.cmd.ProcessState))
	}
	return err
}

// tell passes orders and questions to a job process until it ends.
func (c *child) tell(p *process) {
	for err := error(nil); err == nil; {
		select {
		case o := <-c.orders:
			err = p.Send(o)
		case q := <-c.probe.questions:
			err = p.Send(&wire.Order{Profile: q})
		case <-p.alive.Done():
			return
		}
	}
}

// listen passes on what a job process says until it ends. It kills one that
// falls silent. Beats are counted, not timed, so a worker that was itself held
// up blames nobody.
func (w *worker) listen(c *child, p *process) (frozen error) {
	heard := make(chan *wire.Process)
	go func() {
		defer close(heard)
		for {
			status := new(wire.Process)
			if p.Receive(status) != nil {
				return
			}
			heard <- status
		}
	}()
	beats := time.NewTicker(wire.Heartbeat)
	defer beats.Stop()
	for left := startBeats; ; {
		select {
		case status, ok := <-heard:
			if !ok {
				return frozen
			}
			left = silentBeats
			c.probe.hear(status)
			if status.Run != "" { // The rest are bare heartbeats.
				p.said = status.Ended
				hide(status, p.redactor)
				w.change(func() { c.status = status })
			}
		case <-beats.C:
			if left--; left == 0 {
				frozen = errors.New("the job process froze, and was killed")
				p.kill()
			}
		}
	}
}

func hide(status *wire.Process, r secret.Redactor) {
	status.Error = r.Text(status.Error)
	status.Report, status.Totals = r.JSON(status.Report), r.JSON(status.Totals)
	if status.Answer != nil {
		status.Answer.Error = r.Text(status.Answer.Error)
	}
}
