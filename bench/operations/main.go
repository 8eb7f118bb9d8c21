// Command operations times what operators wait for, on a coordinator and three
// workers with default settings, under a job with a million keys that takes
// 100,000 events a second. It needs Linux. Run it from anywhere in the module:
//
//	go run ./bench/operations
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/wire"
)

const (
	module = "github.com/tideway/tideway"
	job    = "operations"
	keys   = 1_000_000
	idle   = 5 * time.Second
)

func main() {
	rounds := flag.Int("rounds", 3, "how many clusters to measure")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *rounds)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, rounds int) error {
	dir, err := os.MkdirTemp("", "tideway-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	b := &bench{dir: dir, figures: map[string][]float64{}}
	// The second build of the job differs, so that an upgrade has to ship it.
	for _, args := range [][]string{
		{"-o", dir, module + "/cmd/tideway", module + "/bench/operations/job"},
		{"-o", b.path("job2"), "-ldflags=-buildid=2", module + "/bench/operations/job"},
	} {
		if err := b.exec(ctx, "go", append([]string{"build"}, args...)...); err != nil {
			return err
		}
	}
	for round := range rounds {
		if err := b.round(ctx, b.path(fmt.Sprint("round-", round))); err != nil {
			return err
		}
	}
	fmt.Printf("%-44s %8s %8s %8s\n", "", "least", "median", "most")
	for _, name := range b.names {
		f := slices.Sorted(slices.Values(b.figures[name]))
		fmt.Printf("%-44s %8.2f %8.2f %8.2f\n", name, f[0], f[len(f)/2], f[len(f)-1])
	}
	return nil
}

type bench struct {
	dir     string
	cluster *devcluster.Cluster
	names   []string
	figures map[string][]float64
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) note(name string, figure float64) {
	if b.figures[name] == nil {
		b.names = append(b.names, name)
	}
	b.figures[name] = append(b.figures[name], figure)
}

func (b *bench) time(name string, do func() error) error {
	began := time.Now()
	if err := do(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	b.note(name+" (s)", time.Since(began).Seconds())
	return nil
}

func (b *bench) exec(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	if b.cluster != nil {
		cmd.Env = append(wire.WithoutSettings(os.Environ()), b.cluster.Env()...)
	}
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
}

func (b *bench) round(ctx context.Context, dir string) error {
	err := b.time("start a coordinator and three workers", func() (err error) {
		b.cluster, err = devcluster.Start(ctx, devcluster.Config{Binary: b.path("tideway"), Dir: dir, Workers: 3})
		return err
	})
	if err != nil {
		return err
	}
	defer b.cluster.Close()
	if err := b.weigh(ctx); err != nil {
		return err
	}
	// Each of these verbs returns at the new attempt's first checkpoint.
	tideway := func(args ...string) func() error {
		return func() error { return b.exec(ctx, b.path("tideway"), args...) }
	}
	var victim *devcluster.Node
	var before *wire.Job
	recovered := func() error {
		_, err := b.until(ctx, func(j *wire.Job) bool { return j.Attempts > before.Attempts })
		return err
	}
	if err := b.time("submit, to the first checkpoint", tideway("submit", b.path("job"), "--parallelism", "2", "--", "--output", filepath.Join(dir, "out"))); err != nil {
		return err
	}
	for _, op := range []struct {
		name string
		do   func() error
	}{
		{"rescale 2 to 3, to the next checkpoint", tideway("rescale", job, "3")},
		{"rescale 3 to 2, to the next checkpoint", tideway("rescale", job, "2")},
		{"upgrade, to the next checkpoint", tideway("upgrade", job, b.path("job2"))},
		{"kill -9 a worker, to the next checkpoint", func() error { victim.Kill(); return recovered() }},
		{"freeze a worker, to the next checkpoint", func() error { return errors.Join(victim.Freeze(true), recovered()) }},
	} {
		if before, err = b.settle(ctx); err != nil {
			return err
		}
		victim = b.cluster.Worker(before.Attempt.Hosts[0].Name)
		if err := b.time(op.name, op.do); err != nil {
			return err
		}
	}
	return nil
}

// settle waits until every key has state and the attempt has run for a while.
// The pause is uneven, so that an operation falls anywhere between two checkpoints.
func (b *bench) settle(ctx context.Context) (*wire.Job, error) {
	j, err := b.until(ctx, func(j *wire.Job) bool { return j.Newest().Records >= keys })
	pause.For(ctx, 5*time.Second+rand.N(time.Second))
	return j, err
}

// until waits for the job to be running, and to satisfy done.
func (b *bench) until(ctx context.Context, done func(*wire.Job) bool) (*wire.Job, error) {
	s, err := b.cluster.Client.Follow(ctx, job, func(s *wire.Status) bool {
		return s.Job.State.Ended() || s.Job.State == wire.Job_RUNNING && done(s.Job)
	})
	if err == nil && s.Job.State.Ended() {
		err = fmt.Errorf("the job ended: %s", s.Job.LastFailure().GetMessage())
	}
	return s.GetJob(), err
}

// weigh notes what each node takes while it has nothing to do.
func (b *bench) weigh(ctx context.Context) error {
	nodes := b.cluster.Nodes()
	busy := make([]float64, len(nodes))
	for _, last := range []bool{false, true} {
		pause.For(ctx, idle)
		for i, n := range nodes {
			seconds, mebibytes, err := usage(n.Pid())
			if err != nil {
				return err
			}
			if last {
				b.note("an idle node's memory (MiB)", mebibytes)
				b.note("an idle node's CPU (% of a core)", 100*(seconds-busy[i])/idle.Seconds())
			}
			busy[i] = seconds
		}
	}
	return nil
}

// usage returns a process's CPU time so far, and its resident memory.
func usage(pid int) (seconds, mebibytes float64, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, 0, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system, pages float64
	_, err = fmt.Sscan(fields[11]+" "+fields[12]+" "+fields[21], &user, &system, &pages)
	return (user + system) / 100, pages * float64(os.Getpagesize()) / (1 << 20), err
}
