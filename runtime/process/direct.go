package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	goruntime "runtime"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/state"
)

// Config is the settings of a direct run. Its zero value is safe.
type Config struct {
	// Parallelism is the number of tasks for each step. Zero is the cores.
	Parallelism int
	// Storage is the folder or s3:// URL for the run's checkpoints. By default it is
	// a folder under ./.tideway that is named for the job and its Arguments.
	Storage string
	// CheckpointInterval is a second by default, or longer if checkpoints would
	// take more than a tenth of the job's time.
	CheckpointInterval time.Duration
	// Memory is the budget for state, in bytes. Zero is a quarter of the machine's.
	Memory int64

	// Arguments tell this run from the job's other runs, and Build tells this
	// code from other builds of it. Only their hashes are stored.
	Arguments []string
	Build     string
	// Resume goes on from the run's checkpoint although Arguments, Build or a
	// bounded input has changed. Fresh throws that checkpoint away.
	Resume, Fresh bool
	// From is a savepoint to start the run at. AcceptRepeats allows one after which
	// output has already been written.
	From          string
	AcceptRepeats bool
	// Drop names steps whose stored state is to be given up.
	Drop []string

	// Metrics is a HOST:PORT at which to serve /metrics, /healthz and /readyz. With
	// a ProfileToken, those on this machine who give it get profiles there too.
	Metrics, ProfileToken string
	// Log takes warnings. Nil is slog's default.
	Log *slog.Logger
	// Watch, if set, is called a few times a second and once more at the end.
	Watch func(Status)
}

// Status is a look at a direct run.
type Status struct {
	report.Job
	// Storage is the folder of the run's checkpoints, and DeadLetters that of its
	// dead letters.
	Storage, DeadLetters string
	// Before counts what earlier attempts had done, and Resumed says that there were any.
	Before  report.Totals
	Resumed bool
	// ReadBefore is the size of the splits that they had finished.
	ReadBefore int64
	// Finished says that all input is read and all output delivered, and Already
	// that this was so before the call.
	Finished, Already bool
}

// ErrSuspended is the error of a direct run whose context ended.
var ErrSuspended = errors.New("the run is suspended, and can be resumed")

func (c *Config) check() error {
	const leastMemory = 1 << 20
	c.Parallelism = cmp.Or(c.Parallelism, min(goruntime.GOMAXPROCS(0), keygroup.Count))
	if c.Memory == 0 {
		c.Memory = state.DefaultMemory()
	}
	switch {
	case c.Parallelism < 1 || c.Parallelism > keygroup.Count:
		return fmt.Errorf("--parallelism is %d, and must be from 1 to %d", c.Parallelism, keygroup.Count)
	case c.Memory < leastMemory:
		return fmt.Errorf("--memory is %d bytes, and must be at least 1MiB", c.Memory)
	case c.CheckpointInterval < 0:
		return errors.New("--checkpoint-interval cannot be negative")
	case c.Resume && c.Fresh:
		return errors.New("--resume keeps the checkpoint and --fresh throws it away: pass one")
	}
	return nil
}

// Direct runs a job in this process, with a locked folder in place of a cluster.
func Direct(ctx context.Context, program *runtime.Program, cfg Config) (err error) {
	defer func() { err = errors.Join(err, Close(program)) }()
	if err := cfg.check(); err != nil {
		return err
	}
	stopMetrics, err := cfg.serveMetrics(ctx, &program.Graph)
	if err != nil {
		return err
	}
	defer stopMetrics()
	home, err := openHome(ctx, program.Graph.Job, &cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, home.close()) }()
	last, err := home.decide(ctx, program, &cfg)
	if err != nil {
		return err
	}
	status := Status{Storage: blob.Show(home.store, ""), DeadLetters: blob.Show(home.store, home.Run+"/"+checkpoint.DeadFolder)}
	if last != nil {
		status.Before, status.Totals, status.Resumed, status.Already = last.Totals, last.Totals, true, last.Finished && len(home.Kept) > 0
		for _, source := range last.Sources {
			for _, split := range source.Splits {
				if split.Done {
					status.ReadBefore += split.Size
				}
			}
		}
	}
	if status.Finished = status.Already; status.Already {
		cfg.watch(status)
		return nil
	}
	attempt, err := home.begin(ctx, program.Graph.Job, &cfg)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	r := Start(running, program, attempt)
	suspended := follow(ctx, r, stop, func() { status.Job = r.lead.Status(); cfg.watch(status) })
	status.Job, status.Finished = r.lead.Status(), home.finished
	if cfg.watch(status); suspended && !status.Finished && (r.err == nil || running.Err() != nil) {
		return fmt.Errorf("%w: %w", ErrSuspended, context.Cause(ctx))
	}
	if len(attempt.Kept) > 0 && errors.Is(r.err, segment.ErrDamaged) {
		return cannotResume(r.err)
	}
	return r.err
}

func (c *Config) watch(s Status) {
	if c.Watch != nil {
		c.Watch(s)
	}
}

// follow waits for an attempt, and reports whether ctx asked it to stop. If it
// cannot reach a checkpoint soon, it is aborted: the last one is as safe.
func follow(ctx context.Context, r *Running, abort func(), look func()) (suspended bool) {
	const patience = 10 * time.Second
	for looks := time.Tick(250 * time.Millisecond); ; {
		select {
		case <-looks:
			look()
		case <-r.done:
			return false
		case <-ctx.Done():
			stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
			defer cancel()
			if r.lead.Stop(stopping, lead.Stop{}); stopping.Err() != nil { //nolint:errcheck // the attempt's own error says more
				abort()
			}
			<-r.done
			return true
		}
	}
}

// Close closes the program's sources and sinks that want it.
func Close(program *runtime.Program) (err error) {
	for name, source := range program.Sources {
		if c, ok := source.Driver.(io.Closer); ok {
			err = errors.Join(err, closing(name, c))
		}
	}
	for name, sink := range program.Sinks {
		if c, ok := sink.(io.Closer); ok {
			err = errors.Join(err, closing(name, c))
		}
	}
	return err
}

func closing(step string, c io.Closer) error {
	if err := c.Close(); err != nil {
		return fmt.Errorf("close %s: %w", step, err)
	}
	return nil
}
