package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/worker"
)

// version is set by `make dist`. Any other build has what Go makes of its git tag or commit.
var version string

type release struct {
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisRelease() release {
	r := release{version, wire.Protocol, runtime.Version(), worker.Platform}
	if info, ok := debug.ReadBuildInfo(); ok {
		r.Version = cmp.Or(version, info.Main.Version)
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
