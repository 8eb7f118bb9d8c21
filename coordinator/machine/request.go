package machine

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/wire"
)

var validName = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]{0,62}$`)

// Submit enters a new run. It keeps the record, which has its name, run, spec,
// storage and origin. Without a parallelism the job gets the largest worker's slots.
func (c *Cluster) Submit(now time.Time, record *wire.Job) error {
	switch old := c.named[record.Name]; {
	case c.runs[record.Run] != nil:
		return nil
	case !validName.MatchString(record.Name):
		return fmt.Errorf("%q cannot name a job: pass --name with up to 63 letters, digits, dots, dashes and underscores", record.Name)
	case old == nil:
	case !old.State.Ended() || old.Pending() != nil:
		return fmt.Errorf("job %s is already %s: change it with `tideway upgrade`, cancel it, or pass another --name", old.Name, old.State.Word())
	case old.precious():
		return fmt.Errorf("job %s has failed and still has state: go on from there with `tideway restore` or `tideway upgrade`, "+
			"or give the state up with `tideway cancel`", old.Name)
	}
	if record.Spec.Parallelism == 0 {
		record.Spec.Parallelism = 1
		for _, w := range c.eligible(record.Spec.Platform) {
			record.Spec.Parallelism = min(max(record.Spec.Parallelism, w.Slots), keygroup.Count)
		}
	}
	if err := checkParallelism(record.Spec); err != nil {
		return err
	}
	if old := c.named[record.Name]; old != nil && !now.After(old.Submitted.AsTime()) {
		now = old.Submitted.AsTime().Add(1) // The next leader tells the newest run by this time, whatever the clocks did.
	}
	record.Submitted = timestamppb.New(now)
	j := &job{Job: record}
	c.runs[j.Run], c.named[j.Name], c.live = j, j, append(c.live, j)
	c.save(j)
	return nil
}

func checkParallelism(spec *wire.Spec) error {
	if spec.Parallelism > keygroup.Count {
		return fmt.Errorf("parallelism %d is too high: the most is %d", spec.Parallelism, keygroup.Count)
	}
	return nil
}

// Check reports whether Ask would take a request.
func (c *Cluster) Check(now time.Time, name string, r *wire.Request) error {
	j, err := c.find(name)
	if err != nil || j.Request(r.Id) != nil {
		return err
	}
	state, pending := j.State, j.Pending()
	if pending.Relaunches() && pending.Was.Ended() && r.Kind != wire.Request_CANCEL {
		state = pending.Was
	}
	switch {
	case c.named[j.Name] != j:
		return fmt.Errorf("a newer run has taken the name %s", j.Name)
	case j.expired(now):
		return fmt.Errorf("job %s ended too long ago, and its checkpoints are being deleted", j.Name)
	case pending != nil && r.Kind != wire.Request_CANCEL && (!pending.Relaunches() || r.Kind == wire.Request_SAVEPOINT):
		return fmt.Errorf("job %s is in the middle of a %s: try again when that is over", j.Name, pending.Kind.Word())
	case !allows(state, r):
		return fmt.Errorf("job %s is %s, so there is nothing to %s%s", j.Name, state.Word(), verb(r), hint(state))
	case r.From.GetCheckpoint() != "" && !slices.ContainsFunc(j.Checkpoints, func(c *wire.Checkpoint) bool { return c.Id == r.From.Checkpoint }):
		return fmt.Errorf("job %s has no checkpoint %s: `tideway checkpoints` lists the few that are kept", j.Name, r.From.Checkpoint)
	case r.Relaunches():
		return c.checkRoom(j, Overlay(j.Spec, r.Spec))
	}
	return nil
}

func allows(state wire.Job_State, r *wire.Request) bool {
	switch r.Kind {
	case wire.Request_SAVEPOINT:
		return true
	case wire.Request_RESTORE:
		return state != wire.Job_FINISHED || r.From != nil
	case wire.Request_STOP, wire.Request_CANCEL, wire.Request_RESCALE, wire.Request_UPGRADE:
		return !state.Ended() || state == wire.Job_FAILED && !r.Drain
	default:
		return false
	}
}

func verb(r *wire.Request) string {
	if r.Drain {
		return "drain"
	}
	return r.Kind.Word()
}

func hint(state wire.Job_State) string {
	if state == wire.Job_FINISHED {
		return ""
	}
	return "; `tideway restore` starts it again"
}

// checkRoom refuses to take down a running job for one that could not start.
func (c *Cluster) checkRoom(j *job, spec *wire.Spec) error {
	if err := checkParallelism(spec); err != nil || j.Attempt == nil || j.State.Ended() {
		return err
	}
	c.count()
	if free, _ := c.room(j, spec.Platform); free < spec.Parallelism {
		return fmt.Errorf("job %s would need %d slots and could have %d, so it runs on as it is: start more workers first", j.Name, spec.Parallelism, free)
	}
	return nil
}

// Overlay returns a spec with another's parallelism and program, where it has them.
func Overlay(base, changes *wire.Spec) *wire.Spec {
	spec := proto.CloneOf(base)
	if changes.GetBinary() != "" {
		spec = proto.CloneOf(changes)
		spec.Interval = cmp.Or(spec.Interval, base.Interval)
	}
	spec.Parallelism = cmp.Or(changes.GetParallelism(), base.Parallelism)
	return spec
}

// Ask enters a request, and keeps it. It takes the place of a pending restore,
// rescale or upgrade, which may be waiting for what will never come.
func (c *Cluster) Ask(now time.Time, name string, r *wire.Request) error {
	if err := c.Check(now, name, r); err != nil {
		return err
	}
	j, _ := c.find(name) // Check found it.
	if j.Request(r.Id) != nil {
		return nil
	}
	// No hand-over is worth waiting for here, and one more checkpoint could push out the one to restore.
	if j.Attempt.GetTrial() != "" || j.State.Ended() || r.Kind == wire.Request_CANCEL || r.From != nil {
		c.retire(j)
	}
	if j.Pending() != nil {
		c.settle(now, j, "a later "+r.Kind.Word()+" took its place")
	}
	if !slices.Contains(c.live, j) {
		c.live = append(c.live, j)
	}
	r.Was, j.Requests = j.State, remember(j.Requests, r, history)
	c.save(j)
	switch {
	case r.Kind == wire.Request_CANCEL:
		c.end(now, j, wire.Job_CANCELLED)
		c.settle(now, j, "")
	case r.Relaunches():
		r.Spec, j.Setbacks, j.Alike = Overlay(j.Spec, r.Spec), 0, 0
		if j.State.Ended() {
			j.State, j.Ended = wire.Job_WAITING, nil
		}
	case j.Attempt != nil:
		c.notify(j.Attempt.Hosts[:1])
	}
	return nil
}

// settle ends the pending request, as failed if a reason is given. The job then
// goes on from its newest checkpoint with the spec that wrote it.
func (c *Cluster) settle(now time.Time, j *job, reason string) {
	r := j.Pending()
	r.Done, r.Error, r.Spec = true, reason, nil
	if reason != "" && r.Relaunches() && r.Was.Ended() {
		c.end(now, j, r.Was)
	}
	c.save(j)
}

// export meets a savepoint or stop for a job that has no attempt. It reports
// whether the job has to wait for that. A drain first has the job finish.
func (c *Cluster) export(now time.Time, j *job) bool {
	r := j.Pending()
	if r == nil || r.Relaunches() || r.Drain && !j.State.Ended() {
		return false
	}
	if j.Newest() == nil {
		c.settle(now, j, "the job has no checkpoint to save; `tideway cancel` ends it without one")
		return false
	}
	if j.exporting != r.Id {
		from, _ := j.Origin()
		j.exporting = r.Id
		c.effects.Exports = append(c.effects.Exports, Export{Run: j.Run, Request: r.Id, From: from, To: r.To, Stopped: r.Kind == wire.Request_STOP})
	}
	return true
}

// Exported takes the outcome of a savepoint or stop: why it failed, or "".
func (c *Cluster) Exported(now time.Time, run, request, failure string) {
	j := c.runs[run]
	if j == nil || j.Pending().GetId() != request {
		return
	}
	if r := j.Pending(); failure == "" {
		stopped := r.Kind == wire.Request_STOP
		j.Savepoints = remember(j.Savepoints, &wire.Savepoint{Location: r.To, Time: timestamppb.New(now), Stopped: stopped}, history)
		if stopped && j.State != wire.Job_FINISHED {
			c.end(now, j, wire.Job_STOPPED)
		}
	}
	c.settle(now, j, failure)
}
