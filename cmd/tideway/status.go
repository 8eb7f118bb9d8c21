package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/why"
	"github.com/tideway/tideway/internal/wire"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status JOB",
		Short: "Show a job's state, totals, steps, sinks and last failure",
		Example: `  tideway status pageviews --watch
  tideway status pageviews --json | jq .totals`,
	}
	asJSON := jsonFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "show it again every second, until the job ends; with --json, each time on one line")
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if *watch {
			return watchStatus(ctx, c, args[0], *asJSON)
		}
		s, err := c.Watch(ctx, &wire.Query{Job: args[0]})
		if err != nil {
			return err
		}
		view, err := viewOf(s)
		if err != nil {
			return err
		}
		if *asJSON {
			return showJSON(view)
		}
		fmt.Print(page(s, view.Details))
		return nil
	})
}

// watchStatus redraws a terminal, and otherwise prints one page after another.
// Ctrl-C is how a watch is meant to end, so it is no error.
func watchStatus(ctx context.Context, c *client.Client, job string, asJSON bool) error {
	form := "%s\n"
	if term.IsTerminal(int(os.Stdout.Fd())) {
		form = "\x1b[H\x1b[J%s"
	}
	for {
		s, err := c.Watch(ctx, &wire.Query{Job: job})
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		view, err := viewOf(s)
		if err != nil {
			return err
		}
		if asJSON {
			err = writeJSON(os.Stdout, view, "")
		} else {
			_, err = fmt.Printf(form, page(s, view.Details))
		}
		if job = s.Job.Run; err != nil || s.Job.State.Ended() || !pause.For(ctx, time.Second) {
			return err
		}
	}
}

// page is a job's status, fit for a terminal.
func page(s *wire.Status, d wire.Details) string {
	parts := []string{append(facts(s, d), totals(d)...).String()}
	if d.Report != nil && len(d.Report.Tasks) > 0 && !s.Job.State.Ended() {
		parts = append(parts, steps(d).String())
		if t := sinks(d.Report); len(t) > 1 {
			parts = append(parts, t.String())
		}
	}
	if f := s.Job.LastFailure(); f != nil {
		parts = append(parts, plain(fmt.Sprintf("Attempt %d failed %s: %s\n", f.Attempt, ago(f.Time), f.Message)))
	}
	return strings.Join(parts, "\n")
}

// A statusView is a job as --json has it.
type statusView struct {
	Job     message `json:"job"`
	Waiting string  `json:"waiting,omitempty"`
	wire.Details
}

// viewOf moves the JSON that travels inside a status out into the open.
func viewOf(s *wire.Status) (statusView, error) {
	d, err := s.Details()
	j := s.Job
	j.Totals, j.Spec.Graph = nil, nil
	if next := j.Pending().GetSpec(); next != nil {
		next.Graph = nil
	}
	return statusView{message{j}, s.Waiting, d}, err
}

func facts(s *wire.Status, d wire.Details) table {
	j := s.Job
	t := table{
		{"job", j.Name}, {"state", stage(s)}, {"run", j.Run}, {"submitted", ago(j.Submitted)}, {"parallelism", number(j.Spec.Parallelism)},
		{"binary", fmt.Sprintf("%.12s (%s)", j.Spec.Binary, j.Spec.Platform)}, {"arguments", strings.Join(j.Spec.Args, " ")}, {"storage", j.Storage},
	}
	if c := j.Newest(); c != nil {
		t.add("checkpoint", fmt.Sprintf("%s, %s, %s", c.Id, ago(c.Time), inBytes(c.Size)))
	}
	if p := j.LastSavepoint(); p != nil {
		t.add("savepoint", p.Location+", "+ago(p.Time))
	}
	if r := j.Pending(); r != nil {
		t.add("under way", r.Kind.Word())
	}
	if d.Report != nil && d.Report.Restoring {
		t.add("restoring", inBytes(d.Report.Restored)+" loaded")
	}
	return t
}

// steps has a row for each chain: its tasks' sums, and the worst of their shares and watermarks.
func steps(d wire.Details) table {
	chains := map[int]report.Task{}
	for _, task := range d.Report.Tasks {
		sum := chains[task.Chain]
		sum.Records, sum.Memory, sum.Spilled = sum.Records+task.Records, sum.Memory+task.Memory, sum.Spilled+task.Spilled
		sum.Busy, sum.Blocked = max(sum.Busy, task.Busy), max(sum.Blocked, task.Blocked)
		if sum.Watermark.IsZero() || !task.Watermark.IsZero() && task.Watermark.Before(sum.Watermark) {
			sum.Watermark = task.Watermark
		}
		chains[task.Chain] = sum
	}
	t := table{{"STEPS", "RECORDS IN", "BUSY", "BLOCKED", "WATERMARK", "STATE IN MEMORY", "ON DISK"}}
	for _, chain := range slices.Sorted(maps.Keys(chains)) {
		sum, watermark := chains[chain], "-"
		if !sum.Watermark.IsZero() {
			watermark = sum.Watermark.UTC().Format(time.RFC3339)
		}
		t.add(why.Chain(&d.Graph, chain), humanize.Comma(sum.Records), fmt.Sprintf("%.0f%%", 100*sum.Busy), fmt.Sprintf("%.0f%%", 100*sum.Blocked),
			watermark, inBytes(sum.Memory), inBytes(sum.Spilled))
	}
	return t
}

// sinks has a row for each sink's backlog.
func sinks(r *report.Job) table {
	sums := r.Backlogs()
	t := table{{"SINK", "UNDELIVERED", "SIZE", "BREAKER", "ERROR"}}
	for _, step := range slices.Sorted(maps.Keys(sums)) {
		o := sums[step]
		t.add(step, humanize.Comma(o.Records), inBytes(o.Bytes), o.Breaker, cmp.Or(o.Error, "-"))
	}
	return t
}

// totals has a row for each source, sink, counter and cause of dead letters.
func totals(d wire.Details) (t table) {
	for _, kind := range []struct {
		word   string
		counts map[string]int64
	}{{"read", d.Totals.Read}, {"written", d.Totals.Written}, {"dropped", d.Totals.Dropped}, {"counter", d.Totals.Counters}, {"dead letters", d.Totals.Dead}} {
		for _, step := range slices.Sorted(maps.Keys(kind.counts)) {
			t.add(kind.word, step+": "+humanize.Comma(kind.counts[step]))
		}
	}
	for _, cause := range d.Totals.Causes {
		t.add("cause", cause)
	}
	return t
}
