package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/wire"
)

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait JOB",
		Short:   "Follow a job to its end",
		Long:    "Follow a job to its end. The exit status is 0 only if it finished: it read all its input and delivered all its output.",
		Example: "  tideway wait pageviews && ls counts",
	}
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s, err := c.Watch(ctx, &wire.Query{Job: args[0]})
		if err != nil {
			return err
		}
		return await(ctx, c, s.Job.Run, s.Job.LastFailure().GetAttempt())
	})
}

func await(ctx context.Context, c *client.Client, run string, after uint32) error {
	s, err := follow(ctx, c, run, after, func(j *wire.Job) bool { return j.State.Ended() })
	if err != nil {
		return err
	}
	return conclude(s)
}

// conclude sums up a job that has ended, and fails unless it finished.
func conclude(s *wire.Status) error {
	j := s.Job
	switch j.State {
	case wire.Job_FINISHED:
		d, err := s.Details()
		show("%s finished in %v", j.Name, j.Ended.AsTime().Sub(j.Submitted.AsTime()).Round(10*time.Millisecond))
		totals(d).show()
		return err
	case wire.Job_FAILED:
		why, _, _ := strings.Cut(j.LastFailure().GetMessage(), "\n")
		return fmt.Errorf("%[1]s failed: %[2]s\n`tideway logs %[1]s` has more. Mend the cause and run `tideway restore %[1]s`, or give it new code or arguments with `tideway upgrade`", j.Name, why)
	default:
		return fmt.Errorf("%[1]s was %[2]s before it finished; `tideway restore %[1]s` takes it up again", j.Name, j.State.Word())
	}
}
