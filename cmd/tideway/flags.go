package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"net/url"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/grpclog"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/logs"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/secret"
)

const defaultAddress = "127.0.0.1:7420"

func secretFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("secret-file", secret.DefaultFile(), "`file` that holds the cluster's secret")
}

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

// size is a flag's number of bytes, such as 512MiB.
type size int64

func (s *size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n < 1<<20 || n > math.MaxInt64/4 {
		return errors.New("want a size of at least 1MiB, such as 512MiB")
	}
	*s = size(n)
	return nil
}

func (s *size) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(*s)), " ", "") }
func (*size) Type() string     { return "size" }

// absolute returns a location that means the same to every node.
func absolute(location string) (string, error) {
	if location == "" {
		return "", nil
	}
	store, err := blob.Open(location)
	if err != nil {
		return "", err
	}
	return store.URL(), nil
}

// withoutKeys takes the keys, which the cluster has masked, out of a location that it
// reports. What is left can be opened with the user's own.
func withoutKeys(location string) string {
	u, err := url.Parse(location)
	if err != nil || u.User == nil {
		return location
	}
	u.User = nil
	return u.String()
}

func dropFlag(cmd *cobra.Command, steps *[]string) {
	cmd.Flags().StringArrayVar(steps, "drop", nil, "give up the stored state of this `step`; may be repeated")
}

func repeatsFlag(cmd *cobra.Command, accept *bool) {
	cmd.Flags().BoolVar(accept, "accept-repeats", false, "go on even if output that was already delivered will be written again")
}
