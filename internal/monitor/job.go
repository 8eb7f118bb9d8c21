package monitor

import (
	"strconv"
	"time"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/wire"
)

var (
	ofStep = []string{JobLabel, "step"}
	// A task goes by the first step of its chain, and its index.
	ofTask = []string{JobLabel, "step", "task"}

	read    = Counter("records_read_total", "Records that a source has read, as of the newest checkpoint.", ofStep...)
	written = Counter("records_written_total", "Records that a sink has been given, as of the newest checkpoint.", ofStep...)
	dropped = Counter("records_dropped_total", "Records that an at-most-once sink gave up on, as of the newest checkpoint.", ofStep...)
	dead    = Counter("dead_letters_total", "Dead letters that a step has made, as of the newest checkpoint.", ofStep...)
	counted = Counter("user_events_total", "The job's own counters, as of the newest checkpoint.", JobLabel, "counter")

	restoring = Gauge("job_restoring", "1 while the attempt loads its state.", JobLabel)
	epochs    = Counter("checkpoints_total", "Checkpoints that the attempt has committed.", JobLabel)
	committed = Gauge("checkpoint_timestamp_seconds", "When the attempt's newest checkpoint was committed.", JobLabel)
	took      = Gauge("checkpoint_duration_seconds", "How long the newest checkpoint took.", JobLabel)
	changed   = Gauge("checkpoint_written_bytes", "The state that the newest checkpoint wrote.", JobLabel)
	stored    = Gauge("checkpoint_size_bytes", "All that the newest checkpoint reaches.", JobLabel)

	taken     = Counter("task_records_total", "Records that a task has taken in this attempt.", ofTask...)
	busy      = Gauge("task_busy_ratio", "The share of recent time that a task worked.", ofTask...)
	blocked   = Gauge("task_blocked_ratio", "The share of recent time that a task waited for room downstream.", ofTask...)
	watermark = Gauge("task_watermark_timestamp_seconds", "A task's watermark.", ofTask...)
	memory    = Gauge("task_state_memory_bytes", "A task's state in memory.", ofTask...)
	spilled   = Gauge("task_state_disk_bytes", "A task's state on disk.", ofTask...)
	hot       = Gauge("task_hot_key_ratio", "The share of a task's recent records that have its hot key, or 0 if it has none.", ofTask...)
	splits    = Gauge("source_open_splits", "Splits that a task has yet to finish.", ofTask...)

	backlog      = Gauge("sink_backlog_records", "Records that wait in a task's outbox.", ofTask...)
	backlogBytes = Gauge("sink_backlog_bytes", "The size of the records that wait in a task's outbox.", ofTask...)
	failing      = Gauge("sink_breaker_open", "1 while a task's deliveries to a sink fail.", ofTask...)
)

// Job emits a job's metrics, which are the same on a cluster and in a direct run.
func (emit Emit) Job(name string, d wire.Details) {
	for _, step := range d.Graph.Steps {
		switch step.Kind {
		case graph.Source:
			emit(read, float64(d.Totals.Read[step.Name]), name, step.Name)
		case graph.Sink:
			emit(written, float64(d.Totals.Written[step.Name]), name, step.Name)
			emit(dropped, float64(d.Totals.Dropped[step.Name]), name, step.Name)
		}
		emit(dead, float64(d.Totals.Dead[step.Name]), name, step.Name)
	}
	for counter, n := range d.Totals.Counters {
		emit(counted, float64(n), name, counter)
	}
	if d.Report == nil {
		return
	}
	emit(restoring, Bool(d.Report.Restoring), name)
	if c := d.Report.Checkpoint; c != nil {
		emit(epochs, float64(c.Epoch), name)
		emit(committed, seconds(c.Started.Add(c.Took)), name)
		emit(took, c.Took.Seconds(), name)
		emit(changed, float64(c.Written), name)
		emit(stored, float64(c.Stored), name)
	}
	heads := map[int]string{}
	for _, step := range d.Graph.Steps {
		if _, seen := heads[step.Chain]; !seen {
			heads[step.Chain] = step.Name
		}
	}
	for _, t := range d.Report.Tasks {
		emit.task(name, heads[t.Chain], t)
		for _, o := range t.Outboxes {
			if d.Graph.Step(o.Step) != nil { // Every chain has one for dead letters too.
				emit.outbox(name, strconv.Itoa(t.Index), o)
			}
		}
	}
}

func (emit Emit) task(job, step string, t report.Task) {
	index := strconv.Itoa(t.Index)
	emit(taken, float64(t.Records), job, step, index)
	emit(busy, t.Busy, job, step, index)
	emit(blocked, t.Blocked, job, step, index)
	emit(memory, float64(t.Memory), job, step, index)
	emit(spilled, float64(t.Spilled), job, step, index)
	emit(hot, t.HotShare, job, step, index)
	if !t.Watermark.IsZero() {
		emit(watermark, seconds(t.Watermark), job, step, index)
	}
	if t.Source != nil {
		emit(splits, float64(t.Source.Splits-t.Source.Done), job, step, index)
	}
}

func (emit Emit) outbox(job, index string, o report.Outbox) {
	emit(backlog, float64(o.Records), job, o.Step, index)
	emit(backlogBytes, float64(o.Bytes), job, o.Step, index)
	emit(failing, Bool(o.Error != ""), job, o.Step, index)
}

func seconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
