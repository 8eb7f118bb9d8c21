package process

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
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
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for range time.Tick(500 * time.Millisecond) {
			metrics.Read(live)
			debug.SetMemoryLimit(max(limit, int64(live[0].Value.Uint64())*4/3+overhead/4))
		}
	}()
}
