package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/coordinator"
)

func coordinatorCommand() *cobra.Command {
	var cfg coordinator.Config
	cmd := &cobra.Command{
		Use:   "coordinator",
		Short: "Run a coordinator, which keeps the cluster's jobs and serves its API",
		Long: `Run a coordinator. Alone, it forms a cluster and makes the secret if that is missing.
With --join it joins the cluster there, or with --expect forms one once that many have met.`,
		Example: `  tideway coordinator --data /var/lib/tideway --storage /mnt/shared/tideway --listen 10.0.0.1:7420
  tideway coordinator --data /var/lib/tideway --storage s3://bucket/tideway \
    --listen 0.0.0.0:7420 --advertise c1.internal --join c1.internal:7420,c2.internal:7420,c3.internal:7420 --expect 3`,
	}
	cmd.Flags().StringVar(&cfg.Storage, "storage", "", "folder or s3:// `URL` that all nodes share (required)")
	cmd.Flags().IntVar(&cfg.Expect, "expect", 0, "how many coordinators form a new cluster together")
	return serving(cmd, &cfg.Config, defaultAddress, func() bool { return len(cfg.Join) == 0 }, func(ctx context.Context) error {
		if cfg.Storage == "" {
			return errors.New("--storage: name a folder or an s3:// URL that all nodes share")
		}
		return coordinator.Run(ctx, cfg)
	})
}
