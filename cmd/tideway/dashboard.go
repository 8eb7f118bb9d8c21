package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/coordinator/dashboard"
	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/monitor"
	"github.com/tideway/tideway/internal/secret"
)

func dashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Print a link to the cluster's dashboard",
		Long: `Print a link to the cluster's dashboard. Whoever has it can read jobs' logs, keys and dead letters, and change nothing.
A coordinator shows the page only on its own machine. For a cluster elsewhere, or with --port, this command serves the page
on this machine until Ctrl-C, and fetches its data over the cluster's encrypted connection.`,
		Example: `  tideway dashboard
  tideway dashboard --address c1.internal:7420 --port 8080 --valid 168h`,
	}
	port := cmd.Flags().Uint16("port", 0, "loopback `port` on which to serve the page (default: any, if there is need)")
	validity := cmd.Flags().Duration("valid", dashboard.Validity, "`time` for which the link works")
	return calling(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		if *validity < time.Minute {
			return errors.New("--valid: give a time of a minute or more")
		}
		if _, err := c.Nodes(ctx, nil); err != nil {
			return err
		}
		addresses, err := cmd.Flags().GetStringSlice("address")
		if err != nil {
			return err
		}
		until := time.Now().Add(*validity)
		for _, address := range addresses {
			if !cmd.Flags().Changed("port") && showsDashboard(ctx, address, c.Secret()) {
				show("%s", dashboard.Link(c.Secret(), address, until))
				return nil
			}
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", *port))
		if err != nil {
			return fmt.Errorf("--port: %w; name a free one", err)
		}
		show("%s", dashboard.Link(c.Secret(), listener.Addr().String(), until))
		say("The link works for as long as this command runs. Ctrl-C stops it.")
		return monitor.Serve(ctx, listener, monitor.Local(dashboard.Handler(c.Secret(), c)), slog.Default())
	})
}

// showsDashboard reports whether one of the cluster's coordinators is at an address
// on this machine. One behind a container's published port only seems to be.
func showsDashboard(ctx context.Context, address string, key *secret.Secret) bool {
	if !monitor.IsLoopback(address) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	conn, err := (&tls.Dialer{Config: key.TLS()}).DialContext(ctx, "tcp", address)
	if err != nil {
		return false // Whatever else is there must not be handed a token.
	}
	defer conn.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, "http://"+address, nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// sayDashboard tells the user of a cluster that has just started where its dashboard is.
func sayDashboard(ctx context.Context, address string, key *secret.Secret) {
	if showsDashboard(ctx, address, key) {
		say("Its dashboard is at %s", dashboard.Link(key, address, time.Now().Add(dashboard.Validity)))
	} else {
		say("`tideway dashboard` shows its dashboard.")
	}
}
