package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tideway/tideway/internal/wire"
)

// Record returns a copy of a job's record, secrets and all.
func (c *Cluster) Record(name string) (*wire.Job, error) {
	j, err := c.find(name)
	if err != nil {
		return nil, err
	}
	return proto.CloneOf(j.Job), nil
}

// Revision returns that of a job's record, or zero.
func (c *Cluster) Revision(name string) uint32 {
	if j, err := c.find(name); err == nil {
		return j.Revision
	}
	return 0
}

// Status returns a job as users may see it.
func (c *Cluster) Status(now time.Time, name string) (*wire.Status, error) {
	j, err := c.find(name)
	if err != nil {
		return nil, err
	}
	c.count()
	s := c.status(now, j)
	s.Report, s.Newest = j.report, &wire.Origin{Location: j.Storage, Checkpoint: j.Newest().GetId()}
	return s, nil
}

// Reports returns the latest report of each attempt that has sent one.
func (c *Cluster) Reports() (all []*wire.Process) {
	for _, j := range c.live {
		if len(j.report) > 0 {
			all = append(all, &wire.Process{Run: j.Run, Attempt: j.Attempts, Report: j.report})
		}
	}
	return all
}

// Jobs returns the newest run of each name, by name.
func (c *Cluster) Jobs(now time.Time) []*wire.Status {
	c.count()
	var all []*wire.Status
	for _, name := range slices.Sorted(maps.Keys(c.named)) {
		all = append(all, c.status(now, c.named[name]))
	}
	return all
}

func (c *Cluster) status(now time.Time, j *job) *wire.Status {
	s := &wire.Status{Job: j.Redacted()}
	switch spec, _, _ := j.launch(); {
	case j.State != wire.Job_WAITING:
	case j.exporting != "" && j.exporting == j.Pending().GetId():
		s.Waiting = "its savepoint to be written"
	case now.Before(j.retryAt()):
		s.Waiting = fmt.Sprintf("a pause to end, after %d failures in a row", j.Setbacks)
	default:
		free, all := c.room(j, spec.Platform)
		s.Waiting = fmt.Sprintf("slots: it needs %d, and %d of the %d on %s workers are free; start a worker, or rescale the job",
			spec.Parallelism, free, all, spec.Platform)
	}
	return s
}

// Workers returns those that have a session, by name.
func (c *Cluster) Workers() []*wire.Node {
	c.count()
	var nodes []*wire.Node
	for _, w := range c.workers {
		n := &wire.Node{Name: w.name, Role: wire.WorkerRole, Address: w.address, State: wire.Ready, Platform: w.Platform, Slots: w.Slots, Used: w.used}
		if w.Leaving {
			n.State = wire.Leaving
		}
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b *wire.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// Binaries returns the SHA-256 of each binary that a job may yet run.
func (c *Cluster) Binaries() map[string]bool {
	used := map[string]bool{}
	for _, j := range c.runs {
		used[j.Spec.Binary], used[j.Pending().GetSpec().GetBinary()] = true, true
	}
	return used
}
