package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/jobs/pageviews/views"
	"github.com/tideway/tideway/stream"
)

// The demo's input: ten minutes of views, read in about six seconds.
const (
	demoViews = 600_000
	demoRate  = 100_000
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Count page views on a local cluster, kill a worker, and check the answer",
		Example: "  tideway demo",
		Args:    takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "tideway-demo-")
			if err != nil {
				return err
			}
			return errors.Join(demo(cmd.Context(), dir), os.RemoveAll(dir))
		},
	}
}

// demoJob is what this binary does when the demo has submitted it.
func demoJob() {
	cfg := views.Config{MaxDelay: time.Second, Rate: demoRate}
	flag.StringVar(&cfg.Input, "input", "", "the demo's log files")
	flag.StringVar(&cfg.Output, "output", "", "folder for the counts")
	stream.Main("pageviews", func(job *stream.Job) { views.Count(job, cfg) })
}

func demo(ctx context.Context, dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	input, output := filepath.Join(dir, "logs"), filepath.Join(dir, "counts")
	want, err := writeViews(input)
	if err != nil {
		return err
	}
	show("Wrote %s page views to two servers' logs.", humanize.Comma(demoViews))
	began := time.Now()
	cluster, err := devcluster.Start(ctx, devcluster.Config{Binary: self, Dir: dir, Workers: 2, WorkerArgs: []string{"--slots", "2"}})
	if err != nil {
		return err
	}
	defer cluster.Close()
	show("Started a coordinator and two workers in %v.\n\nSubmitting the job that counts views by page and minute.", since(began))
	run, err := submit(ctx, cluster.Client, self, &wire.Submission{Spec: &wire.Spec{Args: []string{"--input", input, "--output", output}}})
	if err != nil {
		return err
	}
	if err := killMidway(ctx, cluster, run); err != nil {
		return err
	}
	if err := await(ctx, cluster.Client, run, math.MaxUint32); err != nil {
		return err
	}
	got, err := readCounts(output)
	if err != nil {
		return err
	}
	if !maps.Equal(got, want) {
		return errors.New("the job's counts differ from a plain count of the logs")
	}
	show("\nAll %s counts match a plain count of the logs: nothing was lost, and nothing counted twice.\n", humanize.Comma(int64(len(got))))
	topPages(got).show()
	return nil
}

func killMidway(ctx context.Context, cluster *devcluster.Cluster, run string) error {
	s, err := follow(ctx, cluster.Client, run, 0, func(j *wire.Job) bool { return j.State.Ended() || j.Newest().GetRecords() >= demoViews/4 })
	if err != nil {
		return err
	}
	if s.Job.State.Ended() || s.Job.Attempt == nil {
		return fmt.Errorf("the job is %s before any worker was killed", stage(s))
	}
	victim, attempt := s.Job.Attempt.Hosts[0].Name, s.Job.Attempts
	show("\n%s views are counted. Killing %s with SIGKILL.", humanize.Comma(s.Job.Newest().Records), victim)
	killed := time.Now()
	cluster.Worker(victim).Kill()
	if _, err = follow(ctx, cluster.Client, run, 0, func(j *wire.Job) bool { return j.State.Ended() || j.Attempts > attempt && j.State == wire.Job_RUNNING }); err == nil {
		show("Recovered: the next checkpoint came %v after the kill.\n", since(killed))
	}
	return err
}

func since(t time.Time) time.Duration { return time.Since(t).Round(10 * time.Millisecond) }
