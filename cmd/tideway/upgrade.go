package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/wire"
)

func upgradeCommand() *cobra.Command {
	r := &wire.Request{Kind: wire.Request_UPGRADE, Spec: &wire.Spec{}}
	p := &wire.Proposal{Request: r}
	cmd := &cobra.Command{
		Use:   "upgrade JOB BINARY|PACKAGE [-- job arguments]",
		Short: "Give a job new code or arguments, and keep its state",
		Long: `Check a new binary against a job's stored state, halt the job at a checkpoint, and go on with the new one.
If that fails before its first checkpoint, the old one resumes. The job keeps its arguments unless new ones follow "--".`,
		Example: `  tideway upgrade pageviews ./jobs/pageviews --dry-run
  tideway upgrade pageviews ./pageviews-v2 --drop old-step -- --input logs --output counts`,
	}
	cmd.Flags().BoolVar(&p.DryRun, "dry-run", false, "only say what would become of the state")
	cmd.Flags().Uint32Var(&r.Spec.Parallelism, "parallelism", 0, "how many `slots` it takes (default: as before)")
	dropFlag(cmd, &r.Drop)
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		p.Job, p.NewArgs, r.Spec.Args = args[0], cmd.ArgsLenAtDash() >= 0, args[2:]
		if _, err := c.Watch(ctx, &wire.Query{Job: p.Job}); err != nil { // before a long build
			return err
		}
		if err := ship(ctx, c, args[1], r.Spec); err != nil {
			return err
		}
		return relaunch(ctx, c, p)
	})
}
