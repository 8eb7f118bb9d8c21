package stream

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/zeebo/xxh3"

	"github.com/tideway/tideway/internal/logs"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/state"
)

// Main is a job binary's main function. It parses the command line, so that build
// can use the job's own flags, and then runs the job: directly, or as a worker of a
// cluster tells it to. It returns when the job has finished. If the job fails, it
// prints why and exits with 1; if Ctrl-C suspends it, with 130.
//
// A direct run has the flags of [Config], each also a TIDEWAY_* variable. A flag of
// the job's own wins over one of the same name.
func Main(name string, build func(*Job)) {
	err := runMain(name, build)
	if errors.Is(err, ErrSuspended) {
		os.Exit(130)
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func runMain(name string, build func(*Job)) error {
	cfg, format, err := parseFlags(flag.CommandLine, os.Args[1:])
	if err != nil {
		return err
	}
	program, err := compile(name, build)
	if err != nil {
		return err
	}
	if process.OnWorker() {
		for _, step := range program.Graph.Steps {
			if step.Local {
				return fmt.Errorf("%s: %s %q works only in a direct run", step.Site, step.Kind, step.Name)
			}
		}
		return process.Serve(program)
	}
	if cfg.Build, err = fingerprint(); err != nil {
		return err
	}
	if cfg.Memory == 0 {
		cfg.Memory = state.DefaultMemory()
	}
	process.LimitMemory(cfg.Memory)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C kills.
	if format == logs.JSON {
		slog.SetDefault(format.New(os.Stderr, slog.LevelInfo))
		return runLogged(ctx, program, cfg)
	}
	screen := newScreen(name, os.Stderr)
	cfg.Watch, cfg.Log = screen.watch, screen.logger()
	err = process.Direct(ctx, program, cfg)
	screen.summarize(err)
	return err
}

// runLogged is a direct run whose summary is a record in the log.
func runLogged(ctx context.Context, program *runtime.Program, cfg Config) error {
	var last Status
	cfg.Watch = func(s Status) { last = s }
	err := process.Direct(ctx, program, cfg)
	log := slog.With("job", program.Graph.Job, "storage", last.Storage, "totals", last.Totals)
	switch {
	case err == nil:
		log.Info("finished")
	case errors.Is(err, ErrSuspended):
		log.Info("suspended")
	default:
		log.Error("failed", "error", err)
	}
	return err
}

// fingerprint tells this binary from other builds.
func fingerprint() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	binary, err := os.Open(path)
	if err != nil {
		return "", err
	}
	hash := xxh3.New()
	_, err = io.Copy(hash, binary)
	return fmt.Sprint(hash.Sum64()), errors.Join(err, binary.Close())
}
