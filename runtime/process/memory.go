package process

import (
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tideway/tideway/internal/monitor"
)

// LimitMemory tunes the garbage collector, for the rest of the process's life, to
// collect seldom while there is room and to stay near a budget for state. It
// leaves the collector alone if GOGC or GOMEMLIMIT is set.
func LimitMemory(budget int64) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	const overhead = 80 << 20 // batches, segments and Badger
	limit := budget + budget/4 + overhead
	adviseHugePages(budget)
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(limit)
	// If the job's own code holds more, the limit gives way: the collector would
	// otherwise run without pause.
	go func() {
		for range time.Tick(500 * time.Millisecond) {
			debug.SetMemoryLimit(max(limit, monitor.LiveHeap()*5/4+overhead/8))
		}
	}()
}

// checkMemory fails a job that holds far more than its budget, before it can
// starve the others on its worker.
func checkMemory(budget int64) error {
	if limit := 2*budget + 512<<20; monitor.LiveHeap() > limit {
		return fmt.Errorf("the job process holds more than its %s of memory: keep large data in state, "+
			"or give the workers more --memory", humanize.IBytes(uint64(limit)))
	}
	return nil
}
