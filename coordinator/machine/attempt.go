package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/wire"
)

const (
	// echoPatience is how long the loss of a peer waits for news of its cause.
	echoPatience = time.Second
	// haltPatience is how long an attempt has to reach its last checkpoint.
	// After that it is ended anyway, which costs time and loses nothing.
	haltPatience = 30 * time.Second
	// steady is how long an attempt goes on committing before that alone counts as
	// progress. Merely lasting does not: a failure may take minutes to come each time.
	steady = time.Minute
	// A job fails after this many like failures in a row, or this many if it has never got anywhere.
	maxAlike, maxAlikeAtStart = 10, 3
	// It fails after this many of any kind, since a message may differ each time.
	maxSetbacks          = 30
	firstPause, maxPause = 250 * time.Millisecond, 30 * time.Second
)

// heardLead takes what the lead of a job's current attempt says.
func (c *Cluster) heardLead(now time.Time, j *job, p *wire.Process) {
	if len(p.Report) > 0 {
		j.report = p.Report
	}
	if p.Commit != nil && ref(p.Commit).Compare(ref(j.Newest())) > 0 {
		c.commit(now, j, p)
	}
	if r := j.Pending(); r != nil && r.Id == p.Answer.GetId() {
		c.Exported(now, j.Run, r.Id, p.Answer.Error)
	}
}

func ref(c *wire.Checkpoint) checkpoint.Ref {
	r, _ := checkpoint.ParseRef(c.GetId()) // No checkpoint is older than any.
	return r
}

func (c *Cluster) commit(now time.Time, j *job, p *wire.Process) {
	if j.firstCommit.IsZero() {
		j.firstCommit = now
	}
	if p.Commit.Records != j.Newest().GetRecords() || now.Sub(j.firstCommit) >= steady {
		j.Setbacks, j.Alike, j.suspects = 0, 0, nil
	}
	j.noteResumed()
	j.Checkpoints, j.Totals = remember(j.Checkpoints, p.Commit, checkpoint.Keep), p.Totals
	j.State, j.From, j.Drop = wire.Job_RUNNING, nil, nil
	if j.Attempt.Trial != "" {
		j.Spec, j.Attempt.Trial = j.Pending().Spec, ""
		c.settle(now, j, "")
	}
	if p.Commit.Finished {
		c.end(now, j, wire.Job_FINISHED)
	}
	c.notify(j.Attempt.Hosts[:1])
	c.save(j)
}

// A survey is how an attempt's processes are doing.
type survey struct {
	// over is set once the lead's process has ended well.
	over, leaving bool
	// The first of each kind of trouble.
	lost, failed, echo string
	listening          int
	// failing has the names of the workers whose processes failed by themselves.
	failing []string
}

func (c *Cluster) survey(now time.Time, j *job) (s survey) {
	for i, h := range j.Attempt.Hosts {
		w := c.workers[h.Id]
		if w == nil {
			if s.lost == "" && c.absent(now, h) {
				s.lost = "lost " + h.Name
			}
			continue
		}
		s.leaving = s.leaving || w.Leaving
		switch p := w.process(j); {
		case p == nil:
		case p.Echo:
			s.echo = cmp.Or(s.echo, p.Error)
		case p.Error != "":
			s.failed, s.failing = cmp.Or(s.failed, p.Error), append(s.failing, h.Name)
		case p.Ended:
			s.over = s.over || i == 0
		case p.Address != "":
			s.listening++
		}
	}
	return s
}

// supervise ends an attempt, or moves it along.
func (c *Cluster) supervise(now time.Time, j *job) {
	s := c.survey(now, j)
	if s.echo != "" && j.echoed.IsZero() {
		j.echoed = now
	}
	switch r := j.Pending(); {
	case s.over || j.halted() && s.lost+s.failed+s.echo != "":
		c.retire(j)
	case s.lost != "":
		c.fail(now, j, s.lost, false)
	case s.failed != "":
		j.suspect(s.failing)
		c.fail(now, j, s.failed, true)
	case s.echo != "":
		if c.due(now, j.echoed.Add(echoPatience)) {
			j.suspect(names(j.Attempt.Hosts)) // Either end of a cut may be the one to notice it.
			c.fail(now, j, s.echo, j.Newest() == nil)
		}
	case j.State.Ended():
		if c.due(now, j.Ended.AsTime().Add(haltPatience)) {
			c.retire(j)
		}
	case s.leaving || j.Attempt.Halted != nil || r.GetKind() == wire.Request_STOP || r.Relaunches() && r.Id != j.Attempt.Trial:
		c.halt(now, j)
	}
	if j.Attempt != nil && j.peers == nil && s.listening == len(j.Attempt.Hosts) {
		for _, h := range j.Attempt.Hosts {
			j.peers = append(j.peers, c.workers[h.Id].process(j).Address)
		}
		c.notify(j.Attempt.Hosts)
	}
}

// halted reports whether the attempt has committed its last checkpoint.
func (j *job) halted() bool {
	newest := j.Newest()
	return (newest.GetStopped() || newest.GetFinished()) && ref(newest).Attempt == uint64(j.Attempt.Number)
}

// halt has an attempt hand over at a checkpoint.
func (c *Cluster) halt(now time.Time, j *job) {
	a, r := j.Attempt, j.Pending()
	if j.State == wire.Job_STARTING && r.GetKind() != wire.Request_STOP {
		c.retire(j) // It has nothing to hand over.
		return
	}
	if a.Halted == nil {
		a.Halted, a.Drain = timestamppb.New(now), r.GetDrain()
		c.notify(a.Hosts[:1])
		c.save(j)
	}
	if !a.Drain && c.due(now, a.Halted.AsTime().Add(haltPatience)) {
		c.retire(j)
	}
}

// retire ends an attempt. From here on it can commit nothing.
func (c *Cluster) retire(j *job) {
	if j.Attempt == nil {
		return
	}
	if !j.State.Ended() {
		j.State = wire.Job_WAITING
	}
	c.notify(j.Attempt.Hosts)
	j.Attempt, j.peers, j.report, j.echoed, j.firstCommit = nil, nil, nil, time.Time{}, time.Time{}
	c.save(j)
}

// fail ends an attempt that went wrong. Only what is the job's own fault can
// undo a request or end the job.
func (c *Cluster) fail(now time.Time, j *job, message string, own bool) {
	a := j.Attempt
	c.retire(j)
	if !own || gist(message) != gist(j.LastFailure().GetMessage()) {
		j.Alike = 0
	}
	j.Failures = remember(j.Failures, &wire.Failure{Attempt: a.Number, Time: timestamppb.New(now), Message: message}, history)
	if own && a.Trial != "" {
		c.settle(now, j, message)
		return
	}
	j.Setbacks++
	j.Alike++
	if own && (j.Alike >= maxAlike || j.Setbacks >= maxSetbacks || j.Alike >= maxAlikeAtStart && j.Newest().GetRecords() == 0) {
		c.end(now, j, wire.Job_FAILED)
		if r := j.Pending(); r.GetDrain() || r.Relaunches() {
			c.settle(now, j, "the job failed: "+message)
		}
	}
}

// gist is a message without what differs between like failures: the words with
// digits, such as times, ports and attempt numbers.
func gist(message string) string {
	first, _, _ := strings.Cut(message, "\n")
	return strings.Join(slices.DeleteFunc(strings.Fields(first), func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) }), " ")
}

// retryAt is when the next attempt may start: at once after a first failure.
func (j *job) retryAt() time.Time {
	if j.Setbacks < 2 {
		return time.Time{}
	}
	return j.LastFailure().Time.AsTime().Add(min(firstPause<<min(j.Setbacks-2, 16), maxPause))
}

func (c *Cluster) end(now time.Time, j *job, state wire.Job_State) {
	j.State, j.Ended = state, timestamppb.New(now)
	if state == wire.Job_FINISHED && j.Pending().Relaunches() {
		c.settle(now, j, fmt.Sprintf("job %s finished first", j.Name))
	}
	c.save(j)
}
