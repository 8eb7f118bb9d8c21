package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/wire"
)

func logsCommand() *cobra.Command {
	q := &wire.LogQuery{After: map[string]*timestamppb.Timestamp{}}
	cmd := &cobra.Command{
		Use:     "logs JOB",
		Short:   "Show what a job's processes have printed",
		Long:    "Show what a job's processes have printed. Each worker keeps its own part, so that of a worker that is down is missing.",
		Example: "  tideway logs pageviews --tail 20 --follow",
	}
	cmd.Flags().Uint32Var(&q.Tail, "tail", 200, "how many of the newest `lines` to show, up to 10,000")
	keepOn := cmd.Flags().BoolP("follow", "f", false, "keep showing new lines until the job ends")
	asJSON := jsonFlag(cmd)
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if q.Tail < 1 || q.Tail > wire.MaxTail {
			return fmt.Errorf("--tail %d: it has to be from 1 to %d", q.Tail, wire.MaxTail)
		}
		if q.Job = args[0]; !*keepOn {
			return showLogs(ctx, c, q, *asJSON)
		}
		var failed error
		_, err := c.Follow(ctx, q.Job, func(s *wire.Status) bool {
			q.Job = s.Job.Run
			failed = showLogs(ctx, c, q, *asJSON)
			q.Tail = wire.MaxTail
			return failed != nil || s.Job.State.Ended()
		})
		return cmp.Or(err, failed)
	})
}

// showLogs prints a line of text or JSON for each new line, and moves the query past them.
func showLogs(ctx context.Context, c *client.Client, q *wire.LogQuery, asJSON bool) error {
	log, err := c.Logs(ctx, q)
	if err != nil {
		return err
	}
	for _, worker := range log.Missing {
		say("%s did not answer, so its lines are missing", worker)
	}
	if q.Since == nil && len(log.Lines) > 0 {
		q.Since = log.Lines[0].Time // Older lines were left out on purpose.
	}
	for _, line := range log.Lines {
		q.After[line.Worker] = line.Time
		if !asJSON {
			show("%s %s #%d  %s", line.Time.AsTime().Local().Format("15:04:05.000"), line.Worker, line.Attempt, line.Text)
		} else if err := writeJSON(os.Stdout, message{line}, ""); err != nil {
			return err
		}
	}
	return nil
}
