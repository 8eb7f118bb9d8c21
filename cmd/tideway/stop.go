package main

import (
	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/wire"
)

func stopCommand() *cobra.Command {
	r := &wire.Request{Kind: wire.Request_STOP}
	cmd := &cobra.Command{
		Use:   "stop JOB",
		Short: "Suspend a job at a savepoint",
		Long:  "Suspend a job at a savepoint, and print where that is. No window closes, and going on from there repeats no output.",
		Example: `  savepoint=$(tideway stop pageviews)
  tideway stop pageviews --drain --to /mnt/savepoints/last`,
	}
	cmd.Flags().BoolVar(&r.Drain, "drain", false, "close every window first, as at the end of the input")
	return saving(r, cmd)
}
