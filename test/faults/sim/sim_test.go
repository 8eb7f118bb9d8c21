package sim

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var (
	seed     = flag.Uint64("seed", 0, "the first seed")
	runs     = flag.Int("runs", 0, "how many seeds to run; by default, the one that -seed names, or else a short set")
	failures = flag.Int("failures", 1, "how many runs may fail before the rest are left out")
	verbose  = flag.Bool("calls", false, "trace every call, and show the trace of runs that pass too")
)

func TestMain(m *testing.M) {
	// One thread makes a seed replay more closely. -cpu overrides it.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(800)
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// play runs a scenario, and fails the test with its story if it breaks a promise.
func play(t *testing.T, s Scenario) (r Result) {
	t.Helper()
	replay := fmt.Sprintf("%v\nreplay: go test ./test/faults/sim -run %s -seed %d", s, t.Name(), s.Seed)
	// Virtual time cannot end a goroutine that spins, or that waits for a lock.
	defer time.AfterFunc(5*time.Minute, func() { debug.SetTraceback("all"); panic("virtual time stands still in " + replay) }).Stop()
	defer func() {
		if leak := recover(); leak != nil {
			debug.SetTraceback("all")
			panic(fmt.Sprint(leak, " in ", replay))
		}
	}()
	synctest.Test(t, func(*testing.T) { r = s.Run(*verbose) })
	if len(r.Problems) > 0 {
		t.Errorf("\n%s\n%v\n%s", r.Trace, errors.Join(r.Problems...), replay)
	} else if *verbose {
		t.Logf("%v\n%s", s, r.Trace)
	}
	return r
}

// seeds returns those that the flags ask for. The short set crashes at every point at
// every timing, and then takes one seed in eleven through the other effects.
func seeds() (all []uint64) {
	n := *runs
	flag.Visit(func(f *flag.Flag) {
		if f.Name == "seed" {
			n = max(n, 1)
		}
	})
	for i := range uint64(n) {
		all = append(all, *seed+i)
	}
	for i := 0; n == 0 && i < Cycle; i++ {
		if crashes := i < Cycle/len(effects); testing.Short() && i%37 == 0 || !testing.Short() && (crashes || i%11 == 0) {
			all = append(all, uint64(i))
		}
	}
	return all
}

func TestSeeds(t *testing.T) {
	began, total := time.Now(), Result{Fired: map[string]int{}, Points: map[string]int{}, Seen: map[string]int{}}
	played, failed := 0, 0
	for _, seed := range seeds() {
		r := play(t, Draw(seed))
		add(total.Fired, r.Fired)
		add(total.Points, r.Points)
		add(total.Seen, r.Seen)
		total.Recovery = max(total.Recovery, r.Recovery)
		if played, failed = played+1, failed+min(1, len(r.Problems)); failed == *failures {
			break
		} else if played%1000 == 0 {
			t.Logf("%d runs so far", played)
		}
	}
	t.Logf("%d runs in %v, of which %d failed; new output at most %v after healing\nfaults by effect:%s\nby point:%s\nalso:%s", played,
		time.Since(began).Round(time.Millisecond), failed, total.Recovery.Round(time.Millisecond), table(total.Fired), table(total.Points), table(total.Seen))
}

func add(total, more map[string]int) {
	for name, n := range more {
		total[name] += n
	}
}

func table(counts map[string]int) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "\n%9d %s", counts[name], name)
	}
	return text.String()
}

// A stop has no successor to fence the journal, so a zombie once went on acknowledging
// input that the savepoint lacked.
func TestAStopFencesAZombie(t *testing.T) {
	for seed := range uint64(4) {
		s := Draw(8 + seed)
		s.main, s.sequels, s.last = fault{point: point{after, putManifest}, effect: zombie, skip: 2, lasts: brief - 1}, nil, nil
		s.timing, s.route, s.saving, s.input, s.events.Splits, s.workerCount, s.least = beforeRescale, resubmitted, false, pushed, 1, 1, 1
		play(t, s)
	}
}

func TestAJobLeavesAWorkerThatIsCutOffForGood(t *testing.T) {
	peers, storage := []op{dial, send}, []op{putState, putOutbox, putManifest, getState, getOutbox, getManifest, list}
	for _, severs := range [][]op{peers, storage} {
		for seed := range uint64(2) {
			s := Draw(seed)
			s.main, s.sequels, s.last, s.severs = fault{point: point{before, putManifest}, effect: failure}, nil, nil, severs
			s.timing, s.route, s.saving, s.input, s.workerCount, s.least = afterRescale, live, false, endless, 3, 3
			play(t, s)
		}
	}
}
