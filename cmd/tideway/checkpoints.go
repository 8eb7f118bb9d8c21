package main

import (
	"context"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/wire"
)

func checkpointsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "checkpoints JOB", Short: "List what a job can be restored from", Example: "  tideway checkpoints pageviews"}
	asJSON := jsonFlag(cmd)
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s, err := c.Watch(ctx, &wire.Query{Job: args[0]})
		if err != nil {
			return err
		}
		j := s.Job
		if *asJSON {
			return showJSON(map[string][]message{"checkpoints": messages(j.Checkpoints), "savepoints": messages(j.Savepoints)})
		}
		t := table{{"CHECKPOINT", "TAKEN", "SIZE", "RECORDS READ"}}
		for _, c := range slices.Backward(j.Checkpoints) {
			t.add(c.Id, ago(c.Time), inBytes(c.Size), humanize.Comma(c.Records))
		}
		if t.show(); len(j.Savepoints) == 0 {
			return nil
		}
		t = table{{}, {"SAVEPOINT", "TAKEN", "BY"}}
		for _, p := range slices.Backward(j.Savepoints) {
			by := wire.Request_SAVEPOINT
			if p.Stopped {
				by = wire.Request_STOP
			}
			t.add(p.Location, ago(p.Time), by.Word())
		}
		t.show()
		return nil
	})
}
