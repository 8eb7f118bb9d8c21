package coordinator

import (
	"errors"
	"slices"
	"time"

	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/monitor"
	"github.com/tideway/tideway/internal/wire"
)

var (
	leaderMetric  = monitor.Gauge("raft_leader", "1 if this coordinator leads.")
	ledMetric     = monitor.Gauge("raft_has_leader", "1 if this coordinator knows of a leader.")
	termMetric    = monitor.Gauge("raft_term", "The Raft term, which rises with each election.")
	appliedMetric = monitor.Gauge("raft_applied_index", "The last Raft entry that this coordinator has applied.")
	votersMetric  = monitor.Gauge("raft_voters", "Coordinators that have a vote.")

	workersMetric = monitor.Gauge("cluster_workers", "Workers that the leader is in touch with.")
	slotsMetric   = monitor.Gauge("cluster_slots", "The slots of those workers.")
	usedMetric    = monitor.Gauge("cluster_used_slots", "The slots that jobs hold.")

	stateMetric       = monitor.Gauge("job_state", "1 for the state that a job is in, and 0 for the others.", monitor.JobLabel, "state")
	attemptsMetric    = monitor.Counter("job_attempts_total", "Attempts that a job's run has begun.", monitor.JobLabel)
	setbacksMetric    = monitor.Gauge("job_setbacks", "A job's failures since it last made progress.", monitor.JobLabel)
	parallelismMetric = monitor.Gauge("job_parallelism", "The slots that a job takes.", monitor.JobLabel)
)

func (c *coordinator) ready() error {
	switch {
	case !slices.Contains(c.voters(), voter(c.Self.Name, c.Self.Address)):
		return errors.New("it has yet to join a cluster")
	case c.leaderless():
		return errors.New("the cluster has no leader")
	}
	return nil
}

// collect gives the figures of the cluster and its jobs only while this
// coordinator leads, so that a sum over all nodes counts each once.
func (c *coordinator) collect(emit monitor.Emit) {
	l := c.leader.Load()
	emit(leaderMetric, monitor.Bool(l != nil))
	emit(ledMetric, monitor.Bool(!c.leaderless()))
	emit(termMetric, float64(c.raft.CurrentTerm()))
	emit(appliedMetric, float64(c.raft.AppliedIndex()))
	emit(votersMetric, float64(len(c.voters())))
	if l == nil {
		return
	}
	jobs, workers, err := l.survey()
	if err != nil {
		return // It leads no longer.
	}
	var slots, used uint32
	for _, w := range workers {
		slots, used = slots+w.Slots, used+w.Used
	}
	emit(workersMetric, float64(len(workers)))
	emit(slotsMetric, float64(slots))
	emit(usedMetric, float64(used))
	for _, s := range jobs {
		j := s.Job
		for state := range wire.Job_State(len(wire.Job_State_name)) {
			emit(stateMetric, monitor.Bool(j.State == state), j.Name, state.Word())
		}
		emit(attemptsMetric, float64(j.Attempts), j.Name)
		emit(setbacksMetric, float64(j.Setbacks), j.Name)
		emit(parallelismMetric, float64(j.Spec.Parallelism), j.Name)
		if d, err := s.Details(); err == nil {
			emit.Job(j.Name, d)
		}
	}
}

// survey returns the newest run of each name with its report, and the workers.
func (l *leader) survey() (jobs []*wire.Status, workers []*wire.Node, err error) {
	err = l.view(func(m *machine.Cluster) error {
		jobs, workers = m.Jobs(time.Now()), m.Workers()
		reports := map[string][]byte{}
		for _, p := range m.Reports() {
			reports[p.Run] = p.Report
		}
		for _, s := range jobs {
			s.Report = reports[s.Job.Run]
		}
		return nil
	})
	return jobs, workers, err
}
