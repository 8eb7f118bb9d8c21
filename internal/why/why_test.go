package why

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/wire"
)

func TestEachHoldUpIsNamed(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	g := graph.Graph{Steps: []graph.Step{{Name: "views"}, {Name: "count", Chain: 1}, {Name: "out", Chain: 1}}}
	source := func(blocked float64, splits ...report.Split) report.Task {
		return report.Task{Blocked: blocked, Source: &report.Source{Step: "views", Behind: splits}}
	}
	live, quiet := report.Split{ID: "p0", Timed: true, Watermark: now}, report.Split{ID: "p1", Timed: true, Quiet: time.Minute}
	for name, c := range map[string]struct {
		report report.Job
		want   []string
	}{
		"nothing": {report.Job{Tasks: []report.Task{source(0, live)}}, []string{"Nothing is holding clicks back."}},
		"quiet splits": {
			report.Job{Tasks: []report.Task{source(0, live, quiet), source(0, report.Split{ID: "p2", Timed: true, Quiet: time.Hour})}},
			[]string{`Split "p1" of source "views" has been quiet for 1m0s, and holds time back at the very start`, `Split "p2"`},
		},
		"a quiet split that is ahead": {
			report.Job{Tasks: []report.Task{source(0, live, report.Split{ID: "p1", Timed: true, Quiet: time.Hour, Watermark: now.Add(time.Second)})}},
			[]string{"Nothing"},
		},
		"a lagging split": {
			report.Job{Tasks: []report.Task{source(0, live, report.Split{ID: "p1", Timed: true, Watermark: now.Add(-time.Hour)})}},
			[]string{`Split "p1" of source "views" holds time back at 2026-01-01T11:00:00Z, 1h0m0s behind another.`},
		},
		"a failing split": {report.Job{Tasks: []report.Task{source(0, report.Split{ID: "p0", Error: "timeout"})}}, []string{`cannot read split "p0": timeout`}},
		"back-pressure, which is not quiet": {
			report.Job{Tasks: []report.Task{source(0.9, quiet), {Chain: 1, Busy: 0.99}}},
			[]string{"Task 0 of count → out is busy 99% of the time, and causes back-pressure"},
		},
		"a hot key": {
			report.Job{Tasks: []report.Task{{Chain: 1, Records: 1000}, {Chain: 1, Index: 1, Records: 9000, HotKey: "/home", HotShare: 0.9}}},
			[]string{"The 2 tasks of count → out are uneven: task 1 has taken 90%", "Key /home is hot: it has 90%"},
		},
		"a sink that is down": {
			report.Job{Tasks: []report.Task{{Outboxes: []report.Outbox{{Step: "out", Records: 1000, Error: "503"}}}, {Outboxes: []report.Outbox{{Step: "out", Records: 500}}}}},
			[]string{`Sink "out" cannot deliver, and 1,500 records (0 B) wait in its outbox: 503`},
		},
		"slow checkpoints": {
			report.Job{
				At: now, InFlight: &report.Checkpoint{Started: now.Add(-5 * time.Second), Waiting: []int{1}},
				Checkpoint: &report.Checkpoint{Took: 9 * time.Second, Encode: time.Second, Upload: 7 * time.Second, Written: 1 << 30},
			},
			[]string{"under way for 5s, and waits for count → out.", "took 9s, mostly waiting for storage to take 1.0 GiB."},
		},
	} {
		got := Explain(now, &wire.Status{Job: &wire.Job{Name: "clicks", State: wire.Job_RUNNING}}, wire.Details{Graph: g, Report: &c.report})
		if !slices.EqualFunc(got, c.want, strings.Contains) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
