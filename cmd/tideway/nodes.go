package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/wire"
)

func nodesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "nodes", Short: "List the coordinators and workers", Example: "  tideway nodes --address 10.0.0.1:7420"}
	asJSON := jsonFlag(cmd)
	cmd.AddCommand(removeCommand())
	return calling(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		list, err := c.Nodes(ctx, nil)
		if err != nil {
			return err
		}
		if *asJSON {
			return showJSON(messages(list.Nodes))
		}
		t := table{{"NAME", "STATE", "ADDRESS", "PLATFORM", "SLOTS USED"}}
		for _, n := range list.Nodes {
			slots := ""
			if n.Role == wire.WorkerRole {
				slots = fmt.Sprintf("%d of %d", n.Used, n.Slots)
			}
			t.add(n.Name, n.State, n.Address, n.Platform, slots)
		}
		t.show()
		return nil
	})
}

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove COORDINATOR",
		Short:   "Take a coordinator out of the cluster for good",
		Example: "  tideway nodes remove coordinator-k3x9qa",
	}
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if _, err := c.Dismiss(ctx, &wire.Node{Name: args[0]}); err != nil {
			return err
		}
		say("%s no longer has a vote; stop it if it still runs", args[0])
		return nil
	})
}
