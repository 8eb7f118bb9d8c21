package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/worker"
)

type release struct {
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisRelease() release {
	return release{node.Version(), wire.Protocol, runtime.Version(), worker.Platform}
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show this command's version",
		Long:    "Show this command's version, and that of the protocol between workers and jobs, which has to be the same in both.",
		Example: "  tideway version",
		Args:    takes,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		r := thisRelease()
		if *asJSON {
			return showJSON(r)
		}
		show("tideway %s (protocol %d, %s, %s)", r.Version, r.Protocol, r.Go, r.Platform)
		return nil
	}
	return cmd
}
