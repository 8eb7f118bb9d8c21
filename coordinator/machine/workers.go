package machine

import (
	"slices"
	"time"

	"github.com/tideway/tideway/internal/wire"
)

// A worker is one that has a session with the leader.
type worker struct {
	id, name, address string
	*wire.Update
	// used is as of the last count.
	used uint32
}

func (w *worker) free() uint32 { return w.Slots - min(w.used, w.Slots) }

// process returns what the worker says of its part in a job's attempt, or nil.
func (w *worker) process(j *job) *wire.Process {
	for _, p := range w.Processes {
		if p.Attempt == j.Attempt.Number && p.Run == j.Run {
			return p
		}
	}
	return nil
}

// Heard takes a worker's update. The first one brings the worker in.
func (c *Cluster) Heard(now time.Time, id, name, address string, update *wire.Update) {
	if c.workers[id] == nil {
		c.reorder[id] = true
	}
	c.workers[id] = &worker{id: id, name: name, address: address, Update: update}
	for _, p := range update.Processes {
		// Only the lead of the current attempt is listened to. That is the fence.
		if j := c.runs[p.Run]; j != nil && j.Attempt != nil && j.Attempt.Number == p.Attempt && j.Attempt.Hosts[0].Id == id {
			c.heardLead(now, j, p)
		}
	}
}

// Lost takes note that a worker's session broke, or could not be opened.
func (c *Cluster) Lost(now time.Time, id string) {
	delete(c.workers, id)
	if now.Sub(c.since) < rollCall {
		c.gone[id] = true
	}
}

// absent reports whether a worker that has no session is to be given up on.
func (c *Cluster) absent(now time.Time, h *wire.Host) bool {
	for _, w := range c.workers {
		if w.name == h.Name {
			return true // It has restarted.
		}
	}
	return c.gone[h.Id] || c.due(now, c.since.Add(rollCall))
}

// Surveyed reports whether every worker of a run's attempt has been heard from. A new
// leader knows too few slots until then, which is by the end of its roll call.
func (c *Cluster) Surveyed(run string) bool {
	j := c.runs[run]
	return j == nil || !slices.ContainsFunc(j.Attempt.GetHosts(), func(h *wire.Host) bool { return c.workers[h.Id] == nil })
}

// notify has new orders sent to some of an attempt's workers.
func (c *Cluster) notify(hosts []*wire.Host) {
	for _, h := range hosts {
		c.reorder[h.Id] = true
	}
}

// orders returns the whole orders of each worker for which any has changed.
func (c *Cluster) orders() map[string]*wire.Orders {
	all := map[string]*wire.Orders{}
	for id := range c.reorder {
		if c.workers[id] != nil {
			all[id] = &wire.Orders{}
		}
	}
	if len(all) == 0 {
		return nil
	}
	for _, j := range c.live {
		for i, h := range j.Attempt.GetHosts() {
			if to := all[h.Id]; to != nil {
				to.Orders = append(to.Orders, j.order(i))
			}
		}
	}
	return all
}

func (j *job) order(self int) *wire.Order {
	a := j.Attempt
	o := &wire.Order{Job: j.Name, Run: j.Run, Attempt: a.Number, Storage: j.Storage, Self: uint32(self), Peers: j.peers, Halt: a.Halted != nil, Drain: a.Drain}
	o.Spec, o.From, o.Drop = j.launch()
	for _, h := range a.Hosts {
		o.Slots = append(o.Slots, h.Slots)
	}
	for _, kept := range j.Checkpoints {
		o.Kept = append(o.Kept, kept.Id)
	}
	r := j.Pending()
	if r.GetKind() == wire.Request_SAVEPOINT {
		o.Savepoint = r
	}
	o.Probation = a.Trial != "" && r.Kind == wire.Request_UPGRADE
	return o
}

// launch returns what the job's present or next attempt runs, and where it starts.
func (j *job) launch() (spec *wire.Spec, from *wire.Origin, drop []string) {
	from, drop = j.Origin()
	r := j.Pending()
	switch {
	case !r.Relaunches() || j.Attempt != nil && j.Attempt.Trial == "":
		return j.Spec, from, drop
	case r.From != nil:
		return r.Spec, r.From, r.Drop
	default:
		return r.Spec, from, slices.Concat(drop, r.Drop)
	}
}
