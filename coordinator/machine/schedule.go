package machine

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tideway/tideway/internal/wire"
)

// schedule starts an attempt for each job that fits. Jobs that have run before
// go first, so that a job never loses its slots by being rescaled or upgraded.
func (c *Cluster) schedule(now time.Time, ready []*job) {
	if len(ready) == 0 {
		return
	}
	c.count()
	slices.SortStableFunc(ready, func(a, b *job) int { return cmp.Compare(min(b.Attempts, 1), min(a.Attempts, 1)) })
	free := map[string]uint32{}
	for _, w := range c.workers {
		if !w.Leaving {
			free[w.Platform] += w.free()
		}
	}
	for _, j := range ready {
		spec, _, _ := j.launch()
		if spec.Parallelism > free[spec.Platform] {
			continue
		}
		free[spec.Platform] -= spec.Parallelism
		j.Attempts++
		j.State = wire.Job_STARTING
		workers := j.trusted(c.eligible(spec.Platform), spec.Parallelism)
		j.Attempt = &wire.Attempt{Number: j.Attempts, Started: timestamppb.New(now), Hosts: spread(workers, spec.Parallelism)}
		if r := j.Pending(); r.Relaunches() {
			j.Attempt.Trial = r.Id
		}
		c.notify(j.Attempt.Hosts)
		c.save(j)
	}
}

// count works out how many of each worker's slots are used. A finished job's
// processes hold none while they tidy up.
func (c *Cluster) count() {
	for _, w := range c.workers {
		w.used = 0
	}
	for _, j := range c.live {
		for _, h := range j.Attempt.GetHosts() {
			if w := c.workers[h.Id]; w != nil && !j.State.Ended() {
				w.used += h.Slots
			}
		}
	}
}

// eligible returns the workers that could take a job, by name.
func (c *Cluster) eligible(platform string) []*worker {
	var workers []*worker
	for _, w := range c.workers {
		if w.Platform == platform && !w.Leaving {
			workers = append(workers, w)
		}
	}
	slices.SortFunc(workers, func(a, b *worker) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.id, b.id)) })
	return workers
}

// spread gives each slot in turn to the worker with the most free.
func spread(workers []*worker, slots uint32) []*wire.Host {
	var hosts []*wire.Host
	chosen := map[*worker]*wire.Host{}
	for range slots {
		w := slices.MaxFunc(workers, func(a, b *worker) int { return cmp.Compare(a.free(), b.free()) })
		if chosen[w] == nil {
			chosen[w] = &wire.Host{Name: w.name, Id: w.id}
			hosts = append(hosts, chosen[w])
		}
		chosen[w].Slots++
		w.used++
	}
	return hosts
}

// room returns the slots that a job could have, counting its own, and all the
// slots of that platform. It needs a fresh count.
func (c *Cluster) room(j *job, platform string) (free, all uint32) {
	for _, w := range c.workers {
		if w.Platform == platform && !w.Leaving {
			free, all = free+w.free(), all+w.Slots
		}
	}
	for _, h := range j.Attempt.GetHosts() {
		if w := c.workers[h.Id]; w != nil && w.Platform == platform && !w.Leaving {
			free += h.Slots
		}
	}
	return free, all
}
