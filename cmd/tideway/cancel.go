package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/wire"
)

func cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel JOB",
		Short:   "End a job at once, with no savepoint",
		Long:    "End a job at once, with no savepoint. For a week, `tideway restore` can still take it up from its newest checkpoint.",
		Example: "  tideway cancel pageviews",
	}
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		j, err := request(ctx, c, &wire.Proposal{Job: args[0], Request: &wire.Request{Kind: wire.Request_CANCEL}})
		if err == nil {
			say("%s is cancelled", j.Name)
		}
		return err
	})
}
