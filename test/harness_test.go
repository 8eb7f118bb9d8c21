//go:build unix

// Package test operates clusters of real processes through the tideway command.
package test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/wire"
)

// patience bounds every wait. It is there to end a hang, not to time anything.
const patience = 4 * time.Minute

var binaries string

func TestMain(m *testing.M) {
	// The tests mostly wait, so more run at once than there are cores, unless the command line says otherwise.
	err := flag.Set("test.parallel", "6")
	if err == nil {
		binaries, err = os.MkdirTemp("", "tideway-test-")
	}
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(binaries) }()
	m.Run()
}

var build = sync.OnceValue(func() error {
	// Reading the source's folders keeps go test from reusing a result after they change.
	err := filepath.WalkDir("..", func(_ string, e fs.DirEntry, _ error) error {
		if e.IsDir() && e.Name() != ".." && strings.HasPrefix(e.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
	said, failed := exec.CommandContext(context.Background(), "go", "build", "-o", binaries, "../cmd/tideway", "../jobs/nexmark", "../jobs/pageviews", "../jobs/relay", "./probe", "./shop").CombinedOutput()
	if failed != nil {
		return fmt.Errorf("%w: %s", failed, said)
	}
	return err
})

func binary(name string) string { return filepath.Join(binaries, name) }

// A shell runs commands in a folder of its own.
type shell struct {
	*testing.T
	dir string
	env []string
	// storage is for the clusters that it starts, if not a folder of their own.
	storage string
}

func newShell(t *testing.T) *shell {
	t.Helper()
	t.Parallel()
	s := &shell{T: t, dir: t.TempDir()}
	s.must(build())
	return s
}

func (s *shell) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shell) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

func (s *shell) write(name, text string) {
	s.Helper()
	s.must(os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *shell) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary(program), args...)
	cmd.Dir = s.dir
	cmd.Env = append(wire.WithoutSettings(cmd.Environ()), s.env...)
	return cmd
}

func (s *shell) try(program string, args ...string) (stdout, stderr string, err error) {
	var out, errs strings.Builder
	cmd := s.command(program, args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	err = cmd.Run()
	return out.String(), errs.String(), err
}

// run expects a program to succeed, and returns its standard output.
func (s *shell) run(program string, args ...string) string {
	s.Helper()
	stdout, stderr, err := s.try(program, args...)
	if err != nil {
		s.Fatalf("%s %q: %v\n%s%s", program, args, err, stdout, stderr)
	}
	return stdout
}

func (s *shell) tideway(args ...string) string {
	s.Helper()
	return s.run("tideway", args...)
}

// refused expects tideway to fail and say why, and returns all that it printed.
func (s *shell) refused(why string, args ...string) string {
	s.Helper()
	stdout, stderr, err := s.try("tideway", args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 || !strings.Contains(stderr, why) {
		s.Fatalf("tideway %q gave %v, want a refusal with %q:\n%s%s", args, err, why, stdout, stderr)
	}
	return stdout + stderr
}

// has expects a text to match some patterns.
func (s *shell) has(text string, patterns ...string) {
	s.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			s.Fatalf("no %q in:\n%s", pattern, text)
		}
	}
}

func (s *shell) eventually(what string, happened func() bool) {
	s.Helper()
	for began := time.Now(); !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > patience {
			s.Fatal("gave up waiting for", what)
		}
	}
}

// A cluster is a shell whose commands go to nodes of its own. Each worker has two slots.
type cluster struct {
	*shell
	*devcluster.Cluster
}

func newCluster(t *testing.T, coordinators, workers int) *cluster {
	t.Helper()
	return newShell(t).cluster("cluster", coordinators, workers)
}

func (s *shell) cluster(name string, coordinators, workers int) *cluster {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	nodes, err := devcluster.Start(ctx, devcluster.Config{
		Binary: binary("tideway"), Dir: s.path(name), Storage: s.storage, Coordinators: coordinators, Workers: workers,
		WorkerArgs: []string{"--slots", "2", "--memory", "128MiB"},
	})
	s.must(err)
	s.Cleanup(func() {
		if nodes.Close(); s.Failed() {
			s.Log(nodes.Logs(4000))
		}
	})
	return &cluster{&shell{T: s.T, dir: s.dir, env: nodes.Env()}, nodes}
}

// start starts nodes, and waits for them to join.
func (c *cluster) start(nodes ...*devcluster.Node) {
	c.Helper()
	for _, n := range nodes {
		c.must(n.Start())
	}
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	c.must(c.Ready(ctx))
}

func (c *cluster) leader() *devcluster.Node {
	c.Helper()
	leader, err := c.Leader(c.Context())
	c.must(err)
	return leader
}

// until returns a job's record once that satisfies done.
func (c *cluster) until(job string, done func(*wire.Job) bool) *wire.Job {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	var last *wire.Job
	if _, err := c.Client.Follow(ctx, job, func(s *wire.Status) bool { last = s.Job; return done(last) }); err != nil {
		c.Fatalf("%v, with the job at %v", err, last)
	}
	return last
}

func (c *cluster) job(name string) *wire.Job {
	c.Helper()
	return c.until(name, func(*wire.Job) bool { return true })
}

// advances waits for a running job to commit a checkpoint that it has not yet
// begun, in an attempt later than a given one.
func (c *cluster) advances(job string, after uint32) *wire.Job {
	c.Helper()
	seen := map[string]bool{}
	return c.until(job, func(j *wire.Job) bool {
		if j.State.Ended() {
			c.Fatalf("the job has ended: %v", j)
		}
		seen[j.Newest().GetId()] = true
		return len(seen) > 2 && j.State == wire.Job_RUNNING && j.Attempts > after
	})
}

// probe returns the probe's arguments for a job, whose output goes to a folder of that name.
func probe(job string, more ...string) []string {
	return append([]string{"--", "--output", job, "--gate", job + ".gate"}, more...)
}

// submitting returns the command that submits the probe.
func submitting(job string, parallelism int, more ...string) []string {
	return append([]string{"submit", binary("probe"), "--name", job, "--parallelism", strconv.Itoa(parallelism), "--checkpoint-interval", "100ms"}, more...)
}

// submit starts the probe, and waits until it has state.
func (c *cluster) submit(job string, parallelism int, more ...string) *wire.Job {
	c.Helper()
	c.tideway(submitting(job, parallelism, probe(job, more...)...)...)
	return c.until(job, func(j *wire.Job) bool { return j.Newest().GetRecords() > 0 })
}

// finish lets the probe end, and checks every row that it has written.
func (c *cluster) finish(job string) {
	c.Helper()
	c.write(job+".gate", "")
	c.has(c.tideway("wait", job), `read +numbers: 200,000`)
	c.exact(job)
}

type row struct{ Key, Count int64 }

func (s *shell) exact(output string) {
	s.Helper()
	tallies, windows := map[row]int{}, map[row]int{}
	for n := range int64(200_000) {
		tallies[row{n % 100, n/100 + 1}], windows[row{n / 1000, 1000}] = 1, 1
	}
	for name, want := range map[string]map[row]int{"tallies": tallies, "windows": windows} {
		got := s.rows(output, name)
		for r := range want {
			if got[r] != 1 {
				s.Fatalf("%s has %+v %d times", name, r, got[r])
			}
		}
		if len(got) != len(want) {
			s.Fatalf("%s has %d different rows, want %d", name, len(got), len(want))
		}
	}
}

// rows counts how often each row is in a sink's folder.
func (s *shell) rows(folder ...string) map[row]int {
	s.Helper()
	files, err := fs.Glob(os.DirFS(s.path(folder...)), "[^._]*")
	s.must(err)
	rows := map[row]int{}
	for _, name := range files {
		text, err := os.ReadFile(filepath.Join(s.path(folder...), name))
		s.must(err)
		for line := range bytes.Lines(text) {
			var r row
			s.must(json.Unmarshal(line, &r))
			rows[r]++
		}
	}
	return rows
}
