package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/test/faults/audit"
)

// Deadline is the virtual time within which new output must appear once all faults
// have healed: the longest pause between attempts, a new leader's wait for workers,
// and a few seconds to restore.
const Deadline = 45 * time.Second

// patience outlasts any faults that a scenario has.
const patience = 30 * time.Minute

var (
	errHang    = errors.New("the job hangs")
	errUnfired = errors.New("a crash point never fired")
)

// A Result is how a run went.
type Result struct {
	// Problems is empty if every promise was kept.
	Problems []error
	// Fired counts faults by effect, and Points by where they struck. Seen counts other things.
	Fired, Points, Seen map[string]int
	// Recovery is the virtual time from the last fault's healing to new output.
	Recovery time.Duration
	// Trace tells what happened.
	Trace string
}

// Run plays the scenario. It must be called in a bubble of package testing/synctest.
// With verbose, the trace has every call.
func (s Scenario) Run(verbose bool) Result {
	s.verbose = verbose
	w := &world{
		Scenario: s, began: time.Now(), workers: make([]*worker, s.workerCount),
		storage: storage{map[string][]byte{}, map[string]map[string][]byte{}},
		feed:    feed{changed: make(chan struct{}), released: map[int64]int64{}},
		sink:    sink{checker: audit.NewChecker(s.events), marks: map[string]uint64{}, parcels: map[string][]audit.Row{}},
		ledger:  ledger{reaches: map[string][]string{}},
		ports:   map[string]*listener{}, down: map[point]time.Time{}, draws: map[string]uint64{},
		Fired: map[string]int{}, Points: map[string]int{}, Seen: map[string]int{},
	}
	w.locked(func() {
		for i := range w.workers {
			w.boot(i)
		}
		w.elect()
	})
	go w.grow()
	err := (&user{world: w}).play()
	w.locked(func() {
		if w.problem(err); err == nil {
			w.problem(w.account())
		}
		w.over, w.feed.ended = true, true
		w.depose(0)
		for _, worker := range w.workers {
			worker.die(0)
		}
	})
	// Whatever is still running after this has leaked, and the bubble says so.
	time.Sleep(patience)
	w.Trace = w.trace.text.String()
	return w.Result
}

// play takes the job from its submission to its end.
func (u *user) play() error {
	time.Sleep(2 * u.latency) // The workers report in.
	if err := u.submit(nil); err != nil {
		return err
	}
	time.Sleep(time.Duration(u.random.Int64N(int64(500 * time.Millisecond))))
	if err := u.strike(); err != nil {
		return err
	} else if err := u.sever(); err != nil {
		return err
	}
	if err := u.recover(); err != nil {
		return err
	}
	u.locked(func() {
		u.feed.ended = true
		u.feed.announce()
		for _, f := range u.last {
			u.arm(f, false)
		}
	})
	if err := u.finish(); err != nil {
		return err
	}
	return u.settle()
}

// strike has the main fault fire, and the job rescaled.
func (u *user) strike() error {
	const tries = 200
	if u.timing == afterRescale {
		if err := u.rescale(); err != nil {
			return err
		}
	}
	var fired <-chan struct{}
	u.locked(func() { fired = u.arm(u.main, u.timing == duringRescale, u.sequels...) })
	if u.saving {
		if err := u.save(); err != nil {
			return err
		}
	}
	for range tries {
		select {
		case <-fired:
			if u.timing == beforeRescale {
				return u.rescale()
			}
			return nil
		case <-time.After(u.interval + time.Duration(u.random.Int64N(int64(2*u.interval)))):
		}
		if err := u.provoke(); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %v", errUnfired, u.main)
}

// sever makes some calls fail for good on one of the job's workers, once the job is under way.
func (u *user) sever() error {
	if len(u.severs) == 0 {
		return nil
	}
	return u.await("a running attempt", func() bool {
		j := u.job()
		if j.State != wire.Job_RUNNING || j.Newest().Records == 0 {
			return false
		}
		u.severed = j.Attempt.Hosts[int(u.Seed)%len(j.Attempt.Hosts)].Name
		u.logf("FAULT: %s can no longer %v", u.severed, u.severs)
		return true
	})
}

// provoke brings the main fault's point about, if a running job would not pass it.
func (u *user) provoke() error {
	switch o := u.main.op; {
	case u.timing == duringRescale || o == getSavepoint:
		return u.rescale()
	case o == putSavepoint:
		return u.save()
	case o == getState || o == getManifest || o == putFence || o == dial || o == send:
		err := u.await("new output", u.newOutput())
		u.locked(u.crashJob)
		return err
	}
	return nil
}

// newOutput returns a test for whether an event that is offered from now on has come through.
func (w *world) newOutput() func() bool {
	var mark int64
	w.locked(func() { mark = w.feed.offered })
	return func() bool { return w.sink.newest >= mark }
}

// recover lets the job recover under the faults that are left, and then times it without them.
func (u *user) recover() error {
	if err := u.await("new output", u.newOutput()); err != nil {
		return err
	} else if err := u.settle(); err != nil {
		return err
	}
	healed, fresh := time.Now(), u.newOutput()
	if err := u.await("new output", fresh); err != nil {
		return err
	} else if u.Recovery = time.Since(healed); u.Recovery > Deadline {
		return fmt.Errorf("%w: new output came %v after the faults had healed", errHang, u.Recovery)
	}
	return nil
}

// settle waits for the faults that have fired to heal, and lets no more fire.
func (u *user) settle() error {
	u.locked(func() { u.armed = nil })
	return u.await("the faults to heal", func() bool { return u.unhealed == 0 })
}

// account holds all output to the oracle, and the job's own count to the input.
func (w *world) account() error {
	var runs []blob.Store
	for _, j := range w.ledger.jobs {
		runs = append(runs, folder{&w.storage, j.Storage})
	}
	letters, err := audit.Letters(context.Background(), runs...)
	if err != nil {
		return err
	}
	sum, err := w.sink.checker.Finish(w.sink.rows(), letters)
	w.Seen["events"] += int(sum.Events)
	// A drain ends an endless input wherever the job is.
	if read := w.job().Newest().Records; sum.Events != read || w.input != endless && read != w.feed.offered {
		err = errors.Join(err, fmt.Errorf("the counts differ: of %d events the job says it read %d, and its output has %d", w.feed.offered, read, sum.Events))
	}
	return err
}
