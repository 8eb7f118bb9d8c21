package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/wire"
)

func savepointCommand() *cobra.Command {
	return saving(&wire.Request{Kind: wire.Request_SAVEPOINT}, &cobra.Command{
		Use:   "savepoint JOB",
		Short: "Copy a job's state out, while it runs on",
		Long:  "Copy a job's state out, while it runs on, and print where. A savepoint can be moved, and is never deleted.",
		Example: `  tideway savepoint pageviews
  tideway savepoint pageviews --to s3://backups/pageviews/monday`,
	})
}

// saving makes cmd a verb that ends in a savepoint.
func saving(r *wire.Request, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&r.To, "to", "", "the savepoint's own folder or `URL`, which all nodes can reach (default: in the cluster's storage)")
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		if r.To, err = absolute(r.To); err != nil {
			return err
		}
		j, err := request(ctx, c, &wire.Proposal{Job: args[0], Request: r})
		if err == nil {
			show("%s", withoutKeys(j.LastSavepoint().GetLocation()))
		}
		return err
	})
}
