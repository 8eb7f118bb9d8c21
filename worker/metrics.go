package worker

import (
	"errors"

	"github.com/tideway/tideway/internal/monitor"
)

var (
	slotsMetric     = monitor.Gauge("worker_slots", "The worker's slots.")
	budgetMetric    = monitor.Gauge("worker_state_budget_bytes", "The worker's memory for state.")
	processesMetric = monitor.Gauge("worker_processes", "Job processes that the worker runs.")
	ledMetric       = monitor.Gauge("worker_has_leader", "1 while a leader is in touch with the worker.")
)

func (w *worker) ready() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.leaving:
		return errors.New("it is leaving")
	case w.session == nil:
		return errors.New("no leader is in touch")
	}
	return nil
}

func (w *worker) collect(emit monitor.Emit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	emit(slotsMetric, float64(w.slots))
	emit(budgetMetric, float64(w.memory))
	emit(processesMetric, float64(len(w.newest)))
	emit(ledMetric, monitor.Bool(w.session != nil))
	// A dismissed process may linger beside that of a new run with the same name.
	for run, c := range w.ordered {
		if usage := c.probe.usage.Load(); usage != nil && w.newest[run] == c {
			emit.Usage(c.probe.job, usage)
		}
	}
}
