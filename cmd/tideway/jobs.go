package main

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/client"
)

func jobsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "jobs", Short: "List the jobs", Example: "  tideway jobs --json"}
	asJSON := jsonFlag(cmd)
	return calling(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		list, err := c.Jobs(ctx, nil)
		if err != nil {
			return err
		}
		views := []statusView{}
		t := table{{"NAME", "STATE", "PARALLELISM", "ATTEMPTS", "RECORDS READ", "CHECKPOINT", "SUBMITTED"}}
		for _, s := range list.Jobs {
			view, err := viewOf(s)
			if err != nil {
				return err
			}
			j := s.Job
			views = append(views, view)
			t.add(j.Name, j.State.Word(), number(j.Spec.Parallelism), number(j.Attempts), humanize.Comma(j.Newest().GetRecords()), ago(j.Newest().GetTime()), ago(j.Submitted))
		}
		if *asJSON {
			return showJSON(views)
		}
		if t.show(); len(views) == 0 {
			say("The cluster has no jobs; start one with `tideway submit`.")
		}
		return nil
	})
}
