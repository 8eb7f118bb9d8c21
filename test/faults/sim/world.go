// Package sim runs the audited job on a cluster that is simulated in one process,
// in virtual time, while faults befall it.
//
// The coordinator's machine and all of each job process are the real ones, down to
// gRPC and TLS. Simulated are storage, the network, the source, the sink, Raft (one
// list of records) and the workers that start job processes.
//
// A seed fixes the input, the faults and every latency. It does not fix the order in
// which Go runs goroutines that are ready at the same instant, so two runs of one
// seed can differ.
package sim

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tideway/tideway/internal/wire"
)

// A world is one run. Its lock covers all that is simulated, and is never held while
// time passes.
type world struct {
	Scenario
	began time.Time

	mu      sync.Mutex
	storage storage
	feed    feed
	sink    sink
	ledger  ledger
	leader  *leader
	workers []*worker
	ports   map[string]*listener

	armed []*armed
	// down has when each outage ends.
	down map[point]time.Time
	// severed names the worker on which the scenario's severs fail.
	severed string
	// unhealed counts the faults that are still under way.
	unhealed int
	over     bool

	draws map[string]uint64
	Result
	trace trace
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// draw returns a duration below most. It depends on the seed, the key and how often
// that key has drawn, and so not on what other goroutines are doing. The caller holds the lock.
func (w *world) draw(key string, most time.Duration) time.Duration {
	w.draws[key]++
	return time.Duration(xxh3.HashStringSeed(key, w.Seed<<20+w.draws[key]) % uint64(most))
}

// lag lets the time of a message pass.
func (w *world) lag(key string) {
	w.mu.Lock()
	d := w.draw(key, w.latency)
	w.mu.Unlock()
	time.Sleep(d)
}

// heal calls f, with the lock held, after a time for which a fault lasts. The caller holds the lock.
func (w *world) heal(after time.Duration, f func()) {
	w.unhealed++
	time.AfterFunc(after, func() {
		w.locked(func() {
			if w.unhealed--; !w.over {
				f()
			}
		})
	})
}

// await reports whether done, which is called with the lock held, came true in time.
func (w *world) await(patience time.Duration, done func() bool) (ok bool) {
	for began := time.Now(); ; time.Sleep(5*time.Millisecond + time.Since(began)/50) {
		if w.locked(func() { ok = done() }); ok || time.Since(began) >= patience {
			return ok
		}
	}
}

// job returns the replicated record of the newest run. The caller holds the lock.
func (w *world) job() *wire.Job { return w.ledger.jobs[len(w.ledger.jobs)-1] }

// problem notes a broken promise, if err is one. The caller holds the lock.
func (w *world) problem(err error) {
	const most = 8
	if err != nil && len(w.Problems) < most {
		w.Problems = append(w.Problems, err)
		w.logf("PROBLEM: %v", err)
	}
}

func (w *world) logf(format string, args ...any) {
	_, _ = io.WriteString(&w.trace, fmt.Sprintf("%10.6f ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...)+"\n") // It cannot fail.
}

// A trace is the story of a run. It has a lock of its own, since job processes log to it.
type trace struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *trace) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(line)
}
