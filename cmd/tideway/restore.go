package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/wire"
)

func restoreCommand() *cobra.Command {
	r := &wire.Request{Kind: wire.Request_RESTORE, Spec: &wire.Spec{}}
	p := &wire.Proposal{Request: r}
	cmd := &cobra.Command{
		Use:   "restore JOB",
		Short: "Start a job again, from its newest checkpoint or from one that you name",
		Example: `  tideway restore pageviews
  tideway restore pageviews --from 3-1207 --accept-repeats
  tideway restore pageviews --from /mnt/savepoints/monday --accept-repeats`,
	}
	from := cmd.Flags().String("from", "", "a `checkpoint` as \"tideway checkpoints\" lists it, or a savepoint")
	cmd.Flags().Uint32Var(&r.Spec.Parallelism, "parallelism", 0, "how many `slots` it takes (default: as before)")
	dropFlag(cmd, &r.Drop)
	repeatsFlag(cmd, &p.AcceptRepeats)
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if ref, ok := checkpoint.ParseRef(*from); ok && ref.String() == *from {
			r.From = &wire.Origin{Checkpoint: *from}
		} else if *from != "" {
			location, err := absolute(*from)
			if err != nil {
				return err
			}
			r.From = &wire.Origin{Location: location}
		}
		p.Job = args[0]
		return relaunch(ctx, c, p)
	})
}
