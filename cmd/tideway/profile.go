package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/monitor"
	"github.com/tideway/tideway/internal/wire"
)

func profileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "profile JOB",
		Short: "Profile a running job, for go tool pprof",
		Long: `Profile all of a running job's processes at once. It writes a new file for each, and prints the files' names.
go tool pprof merges the files that it is given, and needs no binary.`,
		Example: `  tideway profile pageviews | xargs go tool pprof -top
  tideway profile pageviews --kind heap --dir /tmp`,
	}
	kind := cmd.Flags().String("kind", "cpu", "`kind` of profile: "+strings.Join(monitor.ProfileKinds, ", "))
	duration := cmd.Flags().Duration("duration", 10*time.Second, "`time` that a cpu profile covers, up to "+monitor.LongestProfile.String())
	dir := cmd.Flags().String("dir", ".", "`folder` for the files")
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if err := monitor.CheckProfile(*kind, *duration); err != nil {
			return err
		}
		s, err := c.Watch(ctx, &wire.Query{Job: args[0]})
		if err != nil {
			return err
		} else if s.Job.Attempt == nil {
			return fmt.Errorf("%s is %s, so it has no process to profile", s.Job.Name, s.Job.State.Word())
		} else if err := os.MkdirAll(*dir, 0o700); err != nil {
			return fmt.Errorf("--dir: %w", err)
		}
		var calls errgroup.Group
		for _, host := range s.Job.Attempt.Hosts {
			calls.Go(func() error {
				recording, err := c.Profile(ctx, &wire.ProfileQuery{Job: s.Job.Run, Worker: host.Name, Kind: *kind, Duration: durationpb.New(*duration)})
				if err != nil {
					return fmt.Errorf("%s: %w", host.Name, err)
				}
				path := filepath.Join(*dir, fmt.Sprintf("%s-%s-%s-%s.pprof", s.Job.Name, *kind, time.Now().Format("20060102-150405.000"), host.Name))
				if err = os.WriteFile(path, recording.Data, 0o600); err == nil {
					show("%s", path)
				}
				return err
			})
		}
		return calls.Wait()
	})
}
