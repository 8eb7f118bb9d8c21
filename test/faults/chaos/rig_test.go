//go:build services && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/testserver"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/test/faults/audit"
)

const jobName = "audit"

// A rig is the job on its cluster, and the servers around it. Each node has a
// machine and a disk of its own. Any two workers have room for the job.
type rig struct {
	*testing.T
	*devcluster.Cluster
	storage         *proxy
	kafka, postgres *testserver.Broker
	output          disk
	sinks           []*sink
	// direct is the location of the cluster's storage, past any proxy.
	direct string
	// versions are job binaries that differ only in their checksums. The job runs the first.
	versions [2]string
	// spared are the nodes that no fault kills.
	spared []*devcluster.Node
	// explained is the last attempt whose failure has been looked at.
	explained uint32
}

func newRig(t *testing.T) *rig {
	t.Helper()
	dir := t.TempDir()
	r := &rig{T: t, storage: newProxy(t), kafka: testserver.Kafka(t), postgres: testserver.Postgres(t), output: newDisk(t, filepath.Join(dir, "output"))}
	files := filepath.Join(string(r.output), "rows")
	r.watch(fileSink(files), kafkaSink(t, r.kafka), postgresSink(t, r.postgres))
	r.direct, r.versions = r.storage.direct, [2]string{binary("job"), filepath.Join(dir, "job")}
	sh(t, "cp %q %q; echo >>%[2]q", r.versions[0], r.versions[1])
	r.start(r.storage.URL, 3)
	interval := "1s"
	if *soak > 0 {
		interval = "500ms" // The Raft log is first cut after 2,048 entries.
	}
	r.succeed("submit", r.versions[0], "--parallelism", "3", "--checkpoint-interval", interval, "--",
		"--seed", fmt.Sprint(*seed), "--rate", "100", "--files", files, "--kafka", r.kafka.Address, "--postgres", postgresURL(r.postgres))
	r.awaitOutput()
	return r
}

func binary(name string) string { return filepath.Join(*binaries, name) }

func (r *rig) watch(sinks ...*sink) {
	r.sinks = sinks
	for _, s := range sinks {
		s.checker = audit.NewChecker(audit.Input{Seed: *seed})
		s.stop = background(r, func(ctx context.Context) { s.watch(ctx, r) })
	}
}

// start starts some coordinators, and as many workers with too little memory.
func (r *rig) start(storage string, each int) {
	r.Helper()
	var err error
	r.Cluster, err = devcluster.Start(r.soon(), devcluster.Config{
		Binary: binary("tideway"), Dir: r.TempDir(), Storage: storage, Coordinators: each, Workers: each,
		WorkerArgs: []string{"--slots", "2", "--memory", "1MiB"},
		Place:      func(data string) devcluster.Machine { newDisk(r, data); return newMachine(r) },
	})
	must(r, err)
	r.Cleanup(func() {
		if r.Failed() {
			why, _ := r.tideway("why", jobName)
			r.Logf("%s\ntideway why:\n%s", r.Logs(6000), why)
		}
		for _, n := range r.Nodes() {
			n.Kill()
		}
		r.Close()
	})
}

// soon returns a context that ends at the deadline.
func (r *rig) soon() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	r.Cleanup(cancel)
	return ctx
}

// tideway runs the CLI, and returns all that it printed. It has time to outlast a fault.
func (r *rig) tideway(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary("tideway"), args...)
	cmd.Env = append(wire.WithoutSettings(cmd.Environ()), r.Env()...)
	said, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(said)), err
}

func (r *rig) succeed(args ...string) {
	r.Helper()
	if said, err := r.tideway(args...); err != nil {
		r.Fatalf("tideway %s: %v\n%s", args[0], err, said)
	}
}

// until returns the job's status once check has no complaint about it. The job must
// not fail, and no node may end unless it is told to.
func (r *rig) until(what string, check func(*wire.Job, wire.Details) error) (j *wire.Job, d wire.Details) {
	r.Helper()
	ctx := r.soon()
	eventually(r, what, func() error {
		for _, n := range r.Nodes() {
			must(r, n.Died())
		}
		s, err := r.Client.Watch(ctx, &wire.Query{Job: jobName})
		if err != nil {
			return err
		}
		j = s.Job
		if d, err = s.Details(); j.State == wire.Job_FAILED || err != nil {
			r.Fatalf("the job is %s (%v): %v", j.State.Word(), err, j.Failures)
		}
		r.explain(j.Failures)
		return check(j, d)
	})
	return j, d
}

func (r *rig) status() (*wire.Job, wire.Details) {
	r.Helper()
	return r.until("the job's status", func(*wire.Job, wire.Details) error { return nil })
}

// explain logs new failures. No fault excuses a crash.
func (r *rig) explain(failures []*wire.Failure) {
	r.Helper()
	for _, f := range failures {
		if f.Attempt <= r.explained {
			continue
		}
		r.explained = f.Attempt
		if r.Logf("    attempt %d: %.200s", f.Attempt, f.Message); crash.MatchString(f.Message) {
			r.Errorf("attempt %d crashed: %s", f.Attempt, f.Message)
		}
	}
}

// awaitOutput waits until every sink has more rows than a checkpoint that is yet to
// be committed accounts for. So a backlog does not count as new output.
func (r *rig) awaitOutput() {
	r.Helper()
	before, _ := r.status()
	_, d := r.until("a checkpoint", func(j *wire.Job, _ wire.Details) error {
		return unless(j.Newest().GetId() != before.Newest().GetId(), "the job is %s at %s", j.State.Word(), j.Newest().GetId())
	})
	r.until("new output", func(*wire.Job, wire.Details) (err error) {
		for _, s := range r.sinks {
			err = errors.Join(err, unless(s.seen.Load() > d.Totals.Written[s.name], "%s has %d rows of %d", s.name, s.seen.Load(), d.Totals.Written[s.name]))
		}
		return err
	})
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// store opens a folder of the cluster's storage.
func (r *rig) store(names ...string) blob.Store {
	r.Helper()
	store, err := blob.Open(blob.Join(r.direct, names...))
	must(r, err)
	return store
}

// account drains the job, and holds every sink and the dead letters to the oracle.
func (r *rig) account() {
	r.Helper()
	r.succeed("stop", jobName, "--drain")
	j, d := r.status()
	letters, err := audit.Letters(r.Context(), r.store(node.Runs, j.Run))
	must(r, err)
	for _, s := range r.sinks {
		s.stop()
		var rows []audit.Row
		eventually(r, "all of "+s.name, func() (err error) {
			rows, err = s.all(r.Context()) // A transaction that a killed process left open holds back Kafka's readers.
			return errors.Join(err, unless(int64(len(rows)) >= d.Totals.Written[s.name], "it has %d rows of %d", len(rows), d.Totals.Written[s.name]))
		})
		sum, err := s.checker.Finish(slices.Values(rows), letters)
		if must(r, err); sum.Events != d.Totals.Read[audit.SourceStep] {
			r.Fatalf("%s accounts for %d events, and the job read %d", s.name, sum.Events, d.Totals.Read[audit.SourceStep])
		}
		r.Logf("%s is exact after %d attempts: %d events gave %v", s.name, j.Attempts, sum.Events, sum.Rows)
	}
}

// jobProcesses returns the ids of a worker's children.
func jobProcesses(worker *devcluster.Node) (pids []int) {
	all, _ := filepath.Glob("/proc/[0-9]*/status") // The pattern is well formed.
	for _, path := range all {
		if status, err := os.ReadFile(path); err == nil && strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", worker.Pid())) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path))) // It matched.
			pids = append(pids, pid)
		}
	}
	return pids
}

// pass lets time go by, unless the test fails.
func (r *rig) pass(d time.Duration) {
	r.Helper()
	began := time.Now()
	eventually(r, "time to pass", func() error { return unless(time.Since(began) >= d, "it is longer than the deadline") })
}
