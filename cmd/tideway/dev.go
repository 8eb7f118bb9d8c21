package main

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/worker"
)

func devCommand() *cobra.Command {
	cfg := devcluster.Config{Workers: 2, Output: os.Stderr}
	var each worker.Config
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a coordinator and two workers on this machine",
		Long:  "Run a coordinator and two workers on this machine, until Ctrl-C. Its jobs resume when it is run again.",
		Example: `  tideway dev
  tideway dev --data /tmp/cluster --listen 127.0.0.1:8420 --memory 256MiB`,
		Args: takes,
	}
	cmd.Flags().StringVar(&cfg.Dir, "data", filepath.Join(".tideway", "dev"), "`folder` for the cluster's storage and its nodes")
	cmd.Flags().StringVar(&cfg.Listen, "listen", defaultAddress, "the coordinator's `HOST:PORT`")
	workerFlags(cmd, &each)
	secretFile := secretFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cfg.Binary, err = os.Executable(); err != nil {
			return err
		}
		host, _, _ := net.SplitHostPort(cfg.Listen) // Start refuses a malformed one.
		cfg.SecretFile = *secretFile
		cfg.WorkerArgs = []string{"--listen", net.JoinHostPort(host, "0"), "--slots", number(each.Slots), "--memory", strconv.FormatInt(each.Memory, 10)}
		return dev(cmd.Context(), cfg)
	}
	return cmd
}

func dev(ctx context.Context, cfg devcluster.Config) error {
	cluster, err := devcluster.Start(ctx, cfg)
	if err != nil {
		return err
	}
	defer cluster.Close()
	say("The cluster is up at %s, with its data in %s. Ctrl-C stops it.", cfg.Listen, cfg.Dir)
	if cfg.Listen != defaultAddress {
		say("Other commands need --address %s, or that in TIDEWAY_ADDRESS.", cfg.Listen)
	}
	sayDashboard(ctx, cfg.Listen, cluster.Client.Secret())
	select {
	case <-ctx.Done():
		say("Stopping; jobs halt at a checkpoint.")
		return nil
	case <-cluster.Coordinators[0].Exited().Done():
		return context.Cause(cluster.Coordinators[0].Exited())
	}
}
