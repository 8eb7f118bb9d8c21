package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/worker"
)

type release struct {
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// thisRelease has the version that Go made of the checkout's tag or commit.
func thisRelease() release {
	r := release{Protocol: wire.Protocol, Go: runtime.Version(), Platform: worker.Platform}
	if info, ok := debug.ReadBuildInfo(); ok {
		r.Version = info.Main.Version
	}
	return r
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
