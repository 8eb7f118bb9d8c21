package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/grpclog"

	"github.com/tideway/tideway/internal/logs"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/secret"
)

// serving makes cmd a verb that runs a node.
func serving(cmd *cobra.Command, cfg *node.Config, listen string, founds func() bool, run func(context.Context) error) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&cfg.Data, "data", "", "this node's own `folder` (required)")
	flags.StringVar(&cfg.Listen, "listen", listen, "`HOST:PORT` to listen on; the next two ports are taken too")
	flags.StringVar(&cfg.Advertise, "advertise", "", "`host` or DNS name that other nodes dial, if not that of --listen")
	flags.StringSliceVar(&cfg.Join, "join", nil, "coordinators, each as `HOST:PORT`, with commas between")
	secretFile := secretFlag(cmd)
	verbose := flags.Bool("verbose", false, "log details, Raft's among them")
	flags.Var(&cfg.LogFormat, "log-format", logs.Usage)
	tethered := flags.Bool("tethered", false, "stop when standard input closes")
	cmd.Args = takes
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cfg.Data == "" {
			return errors.New("--data: name a folder for this node's own files")
		}
		if founds() {
			if err := secret.Ensure(*secretFile); err != nil {
				return err
			}
		}
		if cfg.Secret, err = awaitSecret(cmd.Context(), *secretFile); err != nil {
			return err
		}
		level := slog.LevelInfo
		if *verbose {
			level = slog.LevelDebug
		}
		cfg.Log = cfg.LogFormat.New(os.Stderr, level)
		grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, slog.NewLogLogger(cfg.Log.With("library", "grpc").Handler(), slog.LevelWarn).Writer()))
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		if *tethered {
			go func() { _, _ = io.Copy(io.Discard, os.Stdin); stop() }()
		}
		return run(ctx)
	}
	return cmd
}
