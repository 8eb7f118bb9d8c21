// Command tideway runs the nodes of a cluster, and operates the jobs on it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/runtime/process"
)

func main() {
	if process.OnWorker() {
		demoJob()
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := root().ExecuteContext(ctx); err != nil {
		say("tideway: %s", secret.Hide(err.Error()))
		os.Exit(1)
	}
}

func root() *cobra.Command {
	cobra.EnableCommandSorting = false
	cmd := &cobra.Command{
		Use:   "tideway",
		Short: "Run stream processing jobs, exactly once, on a cluster",
		Long: `Run stream processing jobs, exactly once, on a cluster.

Each flag is also a variable: --secret-file is TIDEWAY_SECRET_FILE, and so on.`,
		Example: `  tideway demo
  tideway new orders && cd orders
  tideway dev &
  tideway submit . --wait`,
		Version:           thisRelease().Version,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	cmd.SetFlagErrorFunc(explainFlag)
	cmd.AddCommand(versionCommand())
	group(cmd, "Run a cluster", demoCommand(), devCommand(), coordinatorCommand(), workerCommand(), nodesCommand(), dashboardCommand())
	group(cmd, "Run a job", newCommand(), planCommand(), submitCommand(), waitCommand(), cancelCommand())
	group(cmd, "Look at a job", jobsCommand(), statusCommand(), whyCommand(), logsCommand(), checkpointsCommand(), stateCommand(), deadLettersCommand(), profileCommand())
	group(cmd, "Change a job", savepointCommand(), stopCommand(), restoreCommand(), rescaleCommand(), upgradeCommand())
	complete(cmd)
	return cmd
}

func group(root *cobra.Command, title string, verbs ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, verb := range verbs {
		verb.GroupID = title
		root.AddCommand(verb)
	}
}

// variable is the environment variable that stands in for a flag.
func variable(f *pflag.Flag) string {
	return "TIDEWAY_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
}

func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		if value := os.Getenv(variable(f)); value != "" && !f.Changed {
			if bad := flags.Set(f.Name, value); bad != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable(f), bad))
			}
		}
	})
	return err
}
