// Package machine makes the Raft leader's decisions, with no I/O and no clock.
//
// The leader tells a Cluster what happened and then calls Decide. It replicates
// the records that changed before it acts on anything else, so nothing is
// ordered or acknowledged that a later leader would not know of. Raft carries
// these outcomes and not the events, so a log replays alike in any version.
package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tideway/tideway/internal/wire"
)

const (
	// rollCall is how long a new leader waits for workers that it has yet to hear from.
	rollCall = 10 * time.Second
	// Retention is how long the record and the checkpoints of an ended job are
	// kept. A failed job's stay until it is cancelled.
	Retention = 7 * 24 * time.Hour
	// history is how many savepoints, requests and failures a record lists.
	history = 5
)

// A Cluster is what one leader knows, for as long as it leads.
type Cluster struct {
	since time.Time
	runs  map[string]*job
	named map[string]*job // the newest run of each name
	live  []*job          // those with anything left to do, oldest first
	// workers is by id. Those in gone were lost during the roll call.
	workers map[string]*worker
	gone    map[string]bool

	// What the next Decide returns.
	changed map[string]*job
	reorder map[string]bool
	effects Effects
}

// A job is a record, and what the leader knows of it that need not last.
type job struct {
	*wire.Job
	peers  []string
	report []byte
	// echoed is when a process of the attempt first said that it had lost a peer.
	echoed time.Time
	// firstCommit is when this leader first took a commit of the attempt.
	firstCommit time.Time
	// suspects has, for each failure since the job last made progress, the names of the
	// workers that may have caused it.
	suspects [][]string
	// exporting is the request for which an Export is under way.
	exporting string
}

// Effects is the work that a decision calls for. It shares memory with the
// Cluster, so the caller copies whatever it keeps past its next call.
type Effects struct {
	// Save and Forget change the replicated records. The rest waits for them.
	Save   []*wire.Job
	Forget []string
	// Orders is by worker id.
	Orders  map[string]*wire.Orders
	Exports []Export
	// Wake is when to call Decide again, if nothing happens first. Zero is never.
	Wake time.Time
}

// An Export copies out a checkpoint of a job that is not running. Its outcome
// goes to Exported.
type Export struct {
	Run, Request string
	From         *wire.Origin
	To           string
	// Stopped says that the job will not run on from there.
	Stopped bool
}

// New returns the view of a leader that has just taken over. It keeps the records.
func New(now time.Time, records []*wire.Job) *Cluster {
	c := &Cluster{
		since: now, runs: map[string]*job{}, named: map[string]*job{}, changed: map[string]*job{},
		workers: map[string]*worker{}, gone: map[string]bool{}, reorder: map[string]bool{},
	}
	slices.SortFunc(records, bySubmission)
	for _, record := range records {
		j := &job{Job: record}
		c.runs[j.Run], c.named[j.Name] = j, j
		c.live = append(c.live, j)
	}
	return c
}

func bySubmission(a, b *wire.Job) int {
	return cmp.Or(a.Submitted.AsTime().Compare(b.Submitted.AsTime()), cmp.Compare(a.Run, b.Run))
}

// Decide acts on everything that has happened since its last call.
func (c *Cluster) Decide(now time.Time) Effects {
	var ready []*job
	for _, j := range c.live {
		if j.Attempt != nil {
			c.supervise(now, j)
		}
		if j.Attempt == nil && !c.export(now, j) && j.State == wire.Job_WAITING && c.due(now, j.retryAt()) {
			ready = append(ready, j)
		}
	}
	c.schedule(now, ready)
	c.live = slices.DeleteFunc(c.live, func(j *job) bool { return !j.live() })

	effects := c.effects
	for _, run := range slices.Sorted(maps.Keys(c.changed)) {
		c.changed[run].Revision++
		effects.Save = append(effects.Save, c.changed[run].Job)
	}
	effects.Orders = c.orders()
	clear(c.changed)
	clear(c.reorder)
	c.effects = Effects{}
	return effects
}

func (j *job) live() bool { return !j.State.Ended() || j.Attempt != nil || j.Pending() != nil }

// due reports whether a time has come, and otherwise asks to be woken for it.
func (c *Cluster) due(now, t time.Time) bool {
	if now.Before(t) && (c.effects.Wake.IsZero() || t.Before(c.effects.Wake)) {
		c.effects.Wake = t
	}
	return !now.Before(t)
}

func (c *Cluster) save(j *job) { c.changed[j.Run] = j }

// remember appends to a list that keeps only its newest few.
func remember[T any](list []T, v T, keep int) []T {
	return append(list[max(0, len(list)+1-keep):], v)
}

// find takes a job's name or run.
func (c *Cluster) find(name string) (*job, error) {
	if j := cmp.Or(c.named[name], c.runs[name]); j != nil {
		return j, nil
	}
	return nil, fmt.Errorf("there is no job %q: `tideway jobs` lists them", name)
}

// Expired returns the jobs whose files may be deleted. Nothing revives them.
func (c *Cluster) Expired(now time.Time) []*wire.Job {
	var old []*wire.Job
	for _, j := range c.runs {
		if j.expired(now) {
			old = append(old, j.Job)
		}
	}
	slices.SortFunc(old, bySubmission)
	return old
}

func (j *job) expired(now time.Time) bool {
	return !j.live() && !j.precious() && now.Sub(j.Ended.AsTime()) >= Retention
}

// precious reports whether an ended job has state that nobody chose to give up.
func (j *job) precious() bool { return j.State == wire.Job_FAILED && j.Newest().GetRecords() > 0 }

// Forget drops the record of an expired run.
func (c *Cluster) Forget(run string) {
	if j := c.runs[run]; j != nil {
		if c.named[j.Name] == j {
			delete(c.named, j.Name)
		}
		delete(c.runs, run)
		c.effects.Forget = append(c.effects.Forget, run)
	}
}
