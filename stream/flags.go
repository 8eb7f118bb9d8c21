package stream

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tideway/tideway/internal/logs"
	"github.com/tideway/tideway/runtime/process"
)

// parseFlags adds the engine's flags to a job's, and parses both. The job's own
// become the run's Arguments.
func parseFlags(flags *flag.FlagSet, args []string) (cfg Config, format logs.Format, err error) {
	own := flag.NewFlagSet("", flag.ContinueOnError)
	own.IntVar(&cfg.Parallelism, "parallelism", 0, "`number` of tasks for each step (default: the cores)")
	own.StringVar(&cfg.Storage, "storage", "", "`folder` or s3:// URL for checkpoints (default: under ./.tideway)")
	own.DurationVar(&cfg.CheckpointInterval, "checkpoint-interval", 0, "`time` between checkpoints (default: 1s, or more if they are slow)")
	own.Func("memory", "`size` of state to keep in memory, such as 512MiB (default: a quarter of the machine's)", func(s string) error {
		n, err := humanize.ParseBytes(s)
		if cfg.Memory = int64(n); err != nil || n == 0 || n > math.MaxInt64/2 {
			return errors.New("want a size such as 512MiB")
		}
		return nil
	})
	own.BoolVar(&cfg.Resume, "resume", false, "go on from the run's checkpoint although the binary or the input has changed")
	own.BoolVar(&cfg.Fresh, "fresh", false, "throw the run's checkpoint away, and start again")
	own.StringVar(&cfg.From, "from", "", "`savepoint` to start at")
	own.BoolVar(&cfg.AcceptRepeats, "accept-repeats", false, "start at a savepoint after which output was already written")
	own.Func("drop", "`step` whose stored state is given up; may be repeated", func(s string) error {
		cfg.Drop = append(cfg.Drop, s)
		return nil
	})
	own.StringVar(&cfg.Metrics, "metrics", "", "`HOST:PORT` at which to serve Prometheus metrics and health (default: none)")
	own.Var(&format, "log-format", logs.Usage)
	cfg.ProfileToken = os.Getenv("TIDEWAY_PROFILE_TOKEN") // A flag would show in the list of processes.
	engine := map[string]bool{}
	own.VisitAll(func(f *flag.Flag) {
		variable := "TIDEWAY_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" {
			if bad := f.Value.Set(value); bad != nil {
				err = errors.Join(err, fmt.Errorf("%s=%q: %w", variable, value, bad))
			}
		}
		if engine[f.Name] = flags.Lookup(f.Name) == nil; engine[f.Name] {
			flags.Var(f.Value, f.Name, f.Usage)
		}
	})
	// Flags of some kinds cannot say their value, so it is noted as it is set.
	flags.VisitAll(func(f *flag.Flag) {
		if !engine[f.Name] && f.Value.String() == "" {
			if _, plain := f.Value.(flag.Getter); !plain {
				f.Value = &noted{Value: f.Value}
			}
		}
	})
	err = errors.Join(err, flags.Parse(args))
	flags.Visit(func(f *flag.Flag) {
		if !engine[f.Name] {
			cfg.Arguments = append(cfg.Arguments, f.Name+"="+f.Value.String())
		} else if process.OnWorker() {
			err = errors.Join(err, fmt.Errorf("--%s among the job's arguments is for a direct run; on a cluster, give it to tideway, before \"--\"", f.Name))
		}
	})
	cfg.Arguments = append(cfg.Arguments, flags.Args()...)
	return cfg, format, err
}

// A noted is a flag that remembers what it was given, as one made by flag.Func does not.
type noted struct {
	flag.Value
	given []string
}

func (n *noted) String() string { return strings.Join(n.given, ",") }

func (n *noted) Set(s string) error {
	n.given = append(n.given, s)
	return n.Value.Set(s)
}

func (n *noted) IsBoolFlag() bool {
	b, ok := n.Value.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}
