package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/why"
	"github.com/tideway/tideway/internal/wire"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status JOB",
		Short:   "Show a job's state, totals, steps and last failure",
		Example: "  tideway status pageviews\n  tideway status pageviews --json | jq .totals",
	}
	asJSON := jsonFlag(cmd)
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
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
		append(facts(s), totals(view.Details)...).show()
		if view.Report != nil && len(view.Report.Tasks) > 0 && !s.Job.State.Ended() {
			show("")
			steps(view.Details).show()
		}
		if f := s.Job.LastFailure(); f != nil {
			show("\nAttempt %d failed %s: %s", f.Attempt, ago(f.Time), f.Message)
		}
		return nil
	})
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

func facts(s *wire.Status) table {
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
	if d, err := s.Details(); err == nil && d.Report != nil && d.Report.Restoring {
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
