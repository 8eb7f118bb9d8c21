package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/wire"
)

func rescaleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rescale JOB PARALLELISM",
		Short:   "Change how many slots a job takes",
		Long:    "Halt a job at a checkpoint, and go on from there with more or fewer slots. It is refused if too few are free.",
		Example: "  tideway rescale pageviews 8",
	}
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		slots, err := strconv.ParseUint(args[1], 10, 32)
		if err != nil || slots == 0 {
			return fmt.Errorf("%q is no parallelism: give a whole number from 1 to %d", args[1], keygroup.Count)
		}
		return relaunch(ctx, c, &wire.Proposal{Job: args[0], Request: &wire.Request{Kind: wire.Request_RESCALE, Spec: &wire.Spec{Parallelism: uint32(slots)}}})
	})
}
