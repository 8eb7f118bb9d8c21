//go:build services && linux

package chaos

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/node"
)

// A soak is measured in six periods. A process that is killed cannot show a leak, so
// one coordinator and one worker never are, and in the second half no job process
// is. In each half the first period warms up, and the third is held to the second.
const periods = 6

// A gauge is the use of one resource.
type gauge struct {
	name string
	// slack is the growth that is put down to noise, beyond a tenth.
	slack float64
	// ofJob is set for what starts afresh with each attempt, or takes half the soak to fill.
	ofJob   bool
	samples [periods][]float64
}

func (g *gauge) grows() error {
	for _, last := range []int{periods/2 - 1, periods - 1} {
		if g.ofJob && last < periods-1 {
			continue
		} else if median(g.samples[last-1]) == 0 || median(g.samples[last]) == 0 {
			return fmt.Errorf("%s was not measured in every period: soak for longer", g.name)
		}
		if before, after := median(g.samples[last-1]), median(g.samples[last]); after > 1.1*before+g.slack {
			return fmt.Errorf("%s keeps growing: from %.1f to %.1f in period %d", g.name, before, after, last+1)
		}
	}
	return nil
}

// A soaker measures the cluster after each recovery. A nil one measures nothing.
type soaker struct {
	*rig
	began  time.Time
	length time.Duration
	gauges []*gauge
	// badger is the peak of the second half. Its use rises and falls, a file at a time.
	badger float64
}

func (r *rig) startSoak(length time.Duration) *soaker {
	r.spared = []*devcluster.Node{r.Coordinators[0], r.Workers[0]}
	return &soaker{rig: r, began: time.Now(), length: length}
}

func (s *soaker) period() int { return int(periods * time.Since(s.began) / s.length) }

func (s *soaker) fits(b blow) bool {
	switch period := s.period(); {
	case period < periods/2:
		return !b.is(wholesale)
	case period < periods:
		return b.is(gentle) && !b.change.relaunches
	}
	return true
}

func (s *soaker) note(name string, value, slack float64, ofJob bool) {
	at := 0
	for at < len(s.gauges) && s.gauges[at].name != name {
		at++
	}
	if at == len(s.gauges) {
		s.gauges = append(s.gauges, &gauge{name: name, slack: slack, ofJob: ofJob})
	}
	samples := &s.gauges[at].samples[min(s.period(), periods-1)]
	*samples = append(*samples, value)
}

const mib = 1 << 20

func (s *soaker) sample() {
	if s == nil {
		return
	} else if s.period() >= periods {
		s.spared = nil
		return
	}
	for _, n := range s.spared {
		role, metrics := n.Args[0], s.scrape(n)
		s.note(role+": resident MiB", metrics("process_resident_memory_bytes")/mib, 16, false)
		s.note(role+": heap MiB", metrics("go_memstats_next_gc_bytes")/2/mib, 2, false)
		s.note(role+": goroutines", metrics("go_goroutines"), 10, false)
		s.note(role+": descriptors", metrics("process_open_fds"), 6, false)
	}
	var badger float64
	for _, w := range s.Workers {
		badger += used(filepath.Join(w.Data, "scratch"))
	}
	metrics := s.scrape(s.Workers...)
	s.note("job: resident MiB", metrics("tideway_job_process_resident_memory_bytes")/mib, 16, true)
	s.note("job: heap MiB", metrics("tideway_job_process_heap_live_bytes")/mib, 8, true)
	s.note("job: goroutines", metrics("tideway_job_process_goroutines"), 10, true)
	s.note("job: descriptors", metrics("tideway_job_process_open_fds"), 10, true)
	if s.period() >= periods/2 {
		s.badger = max(s.badger, badger)
	}
	s.note("job: Badger MiB, at its peak", max(s.badger, badger)/mib, 32, true)
	s.note("Raft log and snapshots MiB", (used(filepath.Join(s.spared[0].Data, "raft.db"))+used(filepath.Join(s.spared[0].Data, "snapshots")))/mib, 0.5, true)
	j, d := s.status()
	files, bytes := s.stored(j.Run)
	s.note("storage: files", files, 200, false)
	s.note("storage: MiB", bytes/mib, 8, false)
	if d.Report != nil && d.Report.Checkpoint != nil {
		s.note("checkpoint: ms", float64(d.Report.Checkpoint.Took.Milliseconds()), 300, false)
	}
	s.note("attempts so far", float64(j.Attempts), math.Inf(1), false)
}

// scrape returns what sums a metric over some nodes.
func (r *rig) scrape(nodes ...*devcluster.Node) func(name string) float64 {
	r.Helper()
	var text strings.Builder
	for _, n := range nodes {
		request, err := http.NewRequestWithContext(r.soon(), http.MethodGet, "http://"+n.Address+"/metrics", nil)
		must(r, err)
		reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		must(r, err)
		_, err = io.Copy(&text, reply.Body)
		must(r, err)
		must(r, reply.Body.Close())
	}
	return func(name string) (sum float64) {
		for _, found := range regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (\S+)$`).FindAllStringSubmatch(text.String(), -1) {
			value, err := strconv.ParseFloat(found[1], 64)
			must(r, err)
			sum += value
		}
		return sum
	}
}

// stored measures the job's checkpoints. Its dead letters are output, and meant to grow.
func (r *rig) stored(run string) (files, bytes float64) {
	r.Helper()
	for _, folder := range []string{"manifests", checkpoint.StateFolder, checkpoint.OutboxFolder} {
		tree, root, err := blob.OpenTree(r.store(node.Runs, run, folder).URL())
		must(r, err)
		all, err := tree.Walk(r.Context(), root, func(string, bool) bool { return true })
		must(r, err)
		for _, file := range all {
			files, bytes = files+1, bytes+float64(file.Size)
		}
	}
	return files, bytes
}

func (s *soaker) judge() {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "median of each %v\t1\t2\t3\t4\t5\t6\n", s.length/periods)
	for _, g := range s.gauges {
		fmt.Fprint(table, g.name)
		for _, samples := range g.samples {
			fmt.Fprintf(table, "\t%.1f", median(samples))
		}
		fmt.Fprintln(table)
		if err := g.grows(); err != nil && s.period() >= periods {
			s.Error(err)
		}
	}
	must(s, table.Flush())
	s.Logf("\n%s", &text)
}

func TestASoakTellsGrowthFromNoise(t *testing.T) {
	for grows, uses := range map[bool][][periods]float64{
		false: {{10, 100, 100, 100, 100, 100}, {100, 90, 103, 130, 100, 110}},
		true:  {{100, 120, 140, 160, 180, 210}, {100, 120, 140, 140, 140, 140}, {100, 100, 100, 100, 100, 120}, {}},
	} {
		for _, use := range uses {
			g := gauge{slack: 5}
			for i, value := range use {
				g.samples[i] = []float64{value, value, 1000 * value}
			}
			if err := g.grows(); grows != (err != nil) {
				t.Errorf("for %v, got: %v", use, err)
			}
		}
	}
}
