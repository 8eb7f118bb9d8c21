package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
)

func submitCommand() *cobra.Command {
	s := &wire.Submission{Spec: &wire.Spec{}}
	cmd := &cobra.Command{
		Use:   "submit BINARY|PACKAGE [-- job arguments]",
		Short: "Start a job",
		Long: `Start a job, and follow it to its first checkpoint. A package is built for the workers' platform.
The job runs in the present folder on each worker that has it, so relative paths work on a local cluster.`,
		Example: `  tideway submit ./jobs/pageviews --wait -- --input logs --output counts
  tideway submit ./pageviews --name views --parallelism 8 --from /mnt/savepoints/monday -- --input /mnt/logs --output /mnt/counts`,
	}
	flags := cmd.Flags()
	flags.StringVar(&s.Name, "name", "", "the job's name on the cluster (default: its own)")
	flags.Uint32Var(&s.Spec.Parallelism, "parallelism", 0, "how many `slots` it takes (default: the savepoint's, or the largest worker's)")
	interval := flags.Duration("checkpoint-interval", 0, "time between checkpoints (default: 1s, or longer if they are costly)")
	flags.StringVar(&s.From, "from", "", "`savepoint` to start from")
	dropFlag(cmd, &s.Drop)
	repeatsFlag(cmd, &s.AcceptRepeats)
	wait := flags.Bool("wait", false, "follow the job to its end")
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		if *interval < 0 {
			return fmt.Errorf("--checkpoint-interval %v: it cannot be negative", *interval)
		}
		if len(s.Drop) > 0 && s.From == "" {
			return errors.New("--drop needs --from: a new job has no state to give up")
		}
		if s.From, err = absolute(s.From); err != nil {
			return err
		}
		if s.Spec.Args = args[1:]; *interval > 0 {
			s.Spec.Interval = durationpb.New(*interval)
		}
		run, err := submit(ctx, c, args[0], s)
		if err != nil {
			return err
		}
		if *wait {
			return await(ctx, c, run, 0)
		}
		status, err := follow(ctx, c, run, 0, settled)
		if err != nil {
			return err
		}
		if status.Job.State.Ended() {
			return conclude(status)
		}
		say("%[1]s is %[2]s; see `tideway status %[1]s`", status.Job.Name, stage(status))
		return nil
	})
}

func submit(ctx context.Context, c *client.Client, target string, s *wire.Submission) (run string, err error) {
	if err := ship(ctx, c, target, s.Spec); err != nil {
		return "", err
	}
	s.Id = node.RandomID()
	receipt, err := c.Submit(ctx, s)
	if err != nil {
		return "", err
	}
	return receipt.Run, showFit(receipt)
}
