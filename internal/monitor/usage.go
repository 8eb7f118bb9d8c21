package monitor

import (
	"runtime"
	"runtime/metrics"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/tideway/tideway/internal/wire"
)

var (
	goroutines = Gauge("job_process_goroutines", "A job process's goroutines.", JobLabel)
	heap       = Gauge("job_process_heap_live_bytes", "What a job process's last garbage collection found in use.", JobLabel)
	resident   = Gauge("job_process_resident_memory_bytes", "A job process's resident memory.", JobLabel)
	files      = Gauge("job_process_open_fds", "A job process's open file descriptors.", JobLabel)
	cpu        = Counter("job_process_cpu_seconds_total", "A job process's user and system time.", JobLabel)
)

func processCollector() prometheus.Collector {
	return collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
}

var self = sync.OnceValue(func() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(processCollector())
	return registry
})

// LiveHeap returns the bytes that the last garbage collection found in use.
func LiveHeap() int64 {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return int64(live[0].Value.Uint64())
}

// Usage measures this process. What the system does not tell is zero.
func Usage() *wire.Usage {
	u := &wire.Usage{Goroutines: float64(runtime.NumGoroutine()), Heap: float64(LiveHeap())}
	families, _ := self().Gather() // The collector leaves out what it cannot read.
	for _, family := range families {
		switch m := family.Metric[0]; family.GetName() {
		case "process_resident_memory_bytes":
			u.Resident = m.Gauge.GetValue()
		case "process_open_fds":
			u.Files = m.Gauge.GetValue()
		case "process_cpu_seconds_total":
			u.Cpu = m.Counter.GetValue()
		}
	}
	return u
}

// Usage emits what a job process has measured of itself.
func (emit Emit) Usage(job string, u *wire.Usage) {
	emit(goroutines, u.Goroutines, job)
	emit(heap, u.Heap, job)
	emit(files, u.Files, job)
	emit(cpu, u.Cpu, job)
	if u.Resident > 0 {
		emit(resident, u.Resident, job)
	}
}
