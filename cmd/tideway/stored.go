package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/runtime/process"
)

// A finder returns a run's folder with its newest checkpoint, which may be another
// each time. For any other location it returns that, with no checkpoint.
type finder func(context.Context) (checkpoint.Origin, error)

var errNoCheckpoint = errors.New("has not committed a checkpoint yet")

// reading makes cmd a verb that reads storage: that of the job that its first
// argument names or, with no cluster, the location that it is if it has a slash.
func reading(cmd *cobra.Command, run func(ctx context.Context, find finder, args []string) error) *cobra.Command {
	onCluster := calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		err := run(ctx, func(ctx context.Context) (checkpoint.Origin, error) { return findJob(ctx, c, args[0]) }, args)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; this verb reads the cluster's storage itself, so run it on a machine that has that", err)
		}
		return err
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "." || strings.ContainsAny(args[0], "/"+string(os.PathSeparator)) {
			return run(cmd.Context(), func(ctx context.Context) (checkpoint.Origin, error) { return findRun(ctx, args[0]) }, args)
		}
		err := onCluster(cmd, args)
		if info, failed := os.Stat(args[0]); err != nil && failed == nil && info.IsDir() {
			return fmt.Errorf("%w; if you mean the folder, write ./%s", err, args[0])
		}
		return err
	}
	return cmd
}

func findJob(ctx context.Context, c *client.Client, job string) (o checkpoint.Origin, err error) {
	s, err := c.Watch(ctx, &wire.Query{Job: job})
	if err != nil {
		return o, err
	}
	ref, ok := checkpoint.ParseRef(s.Job.Newest().GetId())
	if !ok {
		return o, fmt.Errorf("%s %w", job, errNoCheckpoint)
	}
	return checkpoint.Origin{Location: withoutKeys(s.Job.Storage), Ref: ref}, nil
}

func findRun(ctx context.Context, location string) (checkpoint.Origin, error) {
	o, found, err := process.StoredRun(ctx, location)
	if err == nil && !found {
		o.Location = location
	} else if err == nil && o.Ref == (checkpoint.Ref{}) {
		err = fmt.Errorf("the run in %s %w", blob.Redact(location), errNoCheckpoint)
	}
	return o, err
}
