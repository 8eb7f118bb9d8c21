package main

import (
	"context"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/state"
	"github.com/tideway/tideway/worker"
)

func workerCommand() *cobra.Command {
	var cfg worker.Config
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker, which runs the processes of jobs",
		Long:  "Run a worker. On SIGTERM or Ctrl-C it hands its jobs over at a checkpoint, and then exits.",
		Example: `  tideway worker --data /var/lib/tideway --join 10.0.0.1:7420 --listen 10.0.0.7:7430
  tideway worker --data w1 --join 127.0.0.1:7420 --slots 4 --memory 2GiB`,
	}
	workerFlags(cmd, &cfg)
	return serving(cmd, &cfg.Config, "127.0.0.1:0", func() bool { return false }, func(ctx context.Context) error {
		return worker.Run(ctx, cfg)
	})
}

func workerFlags(cmd *cobra.Command, cfg *worker.Config) {
	cfg.Memory = state.DefaultMemory()
	cmd.Flags().IntVar(&cfg.Slots, "slots", runtime.GOMAXPROCS(0), "how many parallel slices of jobs a worker runs")
	cmd.Flags().Var((*size)(&cfg.Memory), "memory", "a worker's memory for state, shared equally by its slots")
}
