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

// relaunch follows a restore, rescale or upgrade to the new attempt's first checkpoint.
func relaunch(ctx context.Context, c *client.Client, p *wire.Proposal) error {
	j, err := request(ctx, c, p)
	switch {
	case err != nil:
	case p.DryRun:
		say("the state of %s fits; nothing was changed", j.Name)
	default:
		say("%s is %s at parallelism %d, and has committed checkpoint %s", j.Name, j.State.Word(), j.Spec.Parallelism, j.Newest().GetId())
	}
	return err
}
