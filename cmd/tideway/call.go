package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/secret"
)

// calling makes cmd a verb that calls a cluster.
func calling(cmd *cobra.Command, run func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	cmd.Flags().StringSlice("address", []string{defaultAddress}, "coordinators, each as `HOST:PORT`, with commas between")
	secretFlag(cmd)
	cmd.Args = takes
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd.Context(), cmd.Flags())
		if err != nil {
			return err
		}
		defer c.Close()
		if err = run(cmd.Context(), c, args); err != nil && cmd.Context().Err() != nil {
			return errors.New("interrupted; the cluster goes on with whatever it was asked")
		}
		return err
	}
	return cmd
}

// connect returns a client of the cluster that a calling verb's flags name.
func connect(ctx context.Context, flags *pflag.FlagSet) (*client.Client, error) {
	addresses, err := flags.GetStringSlice("address")
	if err != nil {
		return nil, err
	}
	key, err := awaitSecret(ctx, flags.Lookup("secret-file").Value.String())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w, or start a cluster on this machine with `tideway dev`", err)
	} else if err != nil {
		return nil, err
	}
	return client.New(addresses, key)
}

// awaitSecret gives a cluster that was started just now, as by `tideway dev &`,
// two seconds to make its secret.
func awaitSecret(ctx context.Context, file string) (*secret.Secret, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for {
		key, err := secret.Load(file)
		if !errors.Is(err, fs.ErrNotExist) || !pause.For(ctx, 20*time.Millisecond) {
			return key, err
		}
	}
}
