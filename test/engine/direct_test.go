//go:build unix

package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/jobs/nexmark/oracle"
	"github.com/tideway/tideway/jobs/pageviews/views"
	"github.com/tideway/tideway/stream"
)

// compile builds the jobs. Reading the folder keeps go test from reusing a result after it changes.
var compile = sync.OnceValue(func() error {
	_, err := os.ReadDir("../../jobs/nexmark")
	if said, failed := exec.Command("go", "build", "-o", binaries, "../../jobs/nexmark", "../../jobs/pageviews").CombinedOutput(); failed != nil {
		return fmt.Errorf("%w: %s", failed, said)
	}
	return err
})

// A command is a job's binary with its own arguments, in a folder that has its
// "storage" and its output, "out".
type command struct {
	t           *testing.T
	dir, binary string
	args        []string
}

func newCommand(t *testing.T, job string, args ...string) *command {
	t.Helper()
	must(t, compile())
	return &command{t, t.TempDir(), filepath.Join(binaries, job), append(args, "--storage", "storage", "--output", "out")}
}

func (c *command) path(names ...string) string { return filepath.Join(c.dir, filepath.Join(names...)) }

// pageviews returns the job over some logs, and the right answer.
func pageviews(t *testing.T, events, files int, args ...string) (*command, string) {
	t.Helper()
	c := newCommand(t, "pageviews", append(args, "--input", "logs", "--max-delay", "1s")...)
	want, err := oracle.WriteViews(c.path("logs"), 1, int64(events), int64(files))
	must(t, err)
	return c, want
}

type child struct {
	*exec.Cmd
	said  bytes.Buffer
	ended chan struct{}
}

func (c *command) start(flags ...string) *child {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	p := &child{Cmd: exec.CommandContext(ctx, c.binary, slices.Concat(c.args, flags)...), ended: make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr = c.dir, &p.said, &p.said
	c.t.Cleanup(cancel)
	must(c.t, p.Start())
	go func() { _ = p.Wait(); close(p.ended) }()
	c.t.Cleanup(func() { cancel(); <-p.ended })
	return p
}

func (p *child) over() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// exits waits for an exit code, and for the process to have said some things.
func (p *child) exits(t *testing.T, code int, saying ...string) {
	t.Helper()
	<-p.ended
	said := p.said.String()
	if p.ProcessState.ExitCode() != code || slices.ContainsFunc(saying, func(words string) bool { return !strings.Contains(said, words) }) {
		t.Fatalf("want exit code %d and %q, got %v:\n%s", code, saying, p.ProcessState, said)
	}
}

func (c *command) run(code int, flags string, saying ...string) {
	c.t.Helper()
	c.start(strings.Fields(flags)...).exits(c.t, code, saying...)
}

func (c *command) answers(read func(string) (string, error), want string) {
	c.t.Helper()
	got, err := read(c.path("out"))
	if must(c.t, err); got != want {
		c.t.Fatalf("the answer is %s, want %s", got, want)
	}
}

// newest returns the run's newest checkpoint, or an empty one if it cannot be read just now.
func (c *command) newest() *checkpoint.Manifest {
	var head struct {
		Run         string
		Checkpoints []checkpoint.Ref
	}
	if data, err := os.ReadFile(c.path("storage", "run.json")); err == nil && json.Unmarshal(data, &head) == nil && len(head.Checkpoints) > 0 {
		from := checkpoint.Origin{Location: c.path("storage", head.Run), Ref: head.Checkpoints[len(head.Checkpoints)-1]}
		if m, _, err := from.Load(context.Background()); err == nil {
			return m
		}
	}
	return new(checkpoint.Manifest)
}

// advance starts the job, and returns once it has committed some more records, or ended.
func (c *command) advance(records int64, flags ...string) *child {
	c.t.Helper()
	read := func() (n int64) {
		for _, count := range c.newest().Totals.Read {
			n += count
		}
		return n
	}
	before, p := read(), c.start(append(flags, "--checkpoint-interval", "20ms")...)
	await(c.t, "the job commits more input", func() bool { return p.over() || read() >= before+records })
	return p
}

// suspend runs a throttled job for a while, and presses Ctrl-C.
func (c *command) suspend() {
	c.t.Helper()
	p := c.advance(1)
	must(c.t, p.Process.Signal(os.Interrupt))
	p.exits(c.t, 130, "suspended", "the same command resumes it")
}

// slowly is a rate at which the tests' logs take longer than any wait.
var slowly = []string{"--rate", "50"}

func (c *command) hurry() { c.args = c.args[len(slowly):] }

func TestWorkloadsGiveTheOraclesAnswer(t *testing.T) {
	t.Parallel()
	events := scale(50_000, 400_000)
	for _, query := range oracle.Queries() {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			want := oracle.Expect(query, 3, int64(events))
			for _, flags := range []string{
				"--parallelism 1", "--parallelism 7",
				"--parallelism 1 --memory 16MiB --checkpoint-interval 50ms", "--parallelism 7 --memory 16MiB --checkpoint-interval 50ms",
			} {
				c := newCommand(t, "nexmark", "--query", query, "--seed", "3", "--events", strconv.Itoa(events))
				c.run(0, flags, "finished")
				c.answers(oracle.Read, want)
			}
		})
	}
}

func TestLogsThatCoverTheSameTimeAreAllCounted(t *testing.T) {
	t.Parallel()
	// The full size spans two windows, so the watermark closes one.
	c, want := pageviews(t, scale(50_000, 650_000), 37)
	for _, flags := range []string{"--parallelism 1", "--parallelism 5", "--parallelism 5 --memory 16MiB"} {
		must(t, os.RemoveAll(c.path("out")))
		c.run(0, "--fresh "+flags, "finished")
		c.answers(oracle.ReadCounts, want)
	}
}

func TestTheAnswerIsExactThroughKillsAndRescaling(t *testing.T) {
	t.Parallel()
	survive := func(c *command, events int64) {
		for _, parallelism := range []string{"2", "5", "1", "7", "3", "4"}[:scale(3, 6)] {
			p := c.advance(events/12, "--rate", fmt.Sprint(events/4), "--parallelism", parallelism, "--memory", "1MiB")
			_ = p.Process.Kill() // On a loaded machine it may have finished.
			if <-p.ended; p.ProcessState.ExitCode() > 0 {
				c.t.Fatal(&p.said)
			}
		}
		c.run(0, "--resume", "finished")
	}
	t.Run("pageviews", func(t *testing.T) {
		t.Parallel()
		c, want := pageviews(t, 200_000, 5)
		survive(c, 200_000)
		c.answers(oracle.ReadCounts, want)
	})
	for _, query := range []string{"q3", "q5", "q11", "ledger"}[:scale(1, 4)] {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			c := newCommand(t, "nexmark", "--query", query, "--events", "1000000")
			survive(c, 1_000_000)
			c.answers(oracle.Read, oracle.Expect(query, 1, 1_000_000))
		})
	}
}

func TestBadgerHoldsTheStateThatMemoryCannot(t *testing.T) {
	t.Parallel()
	logs, out := t.TempDir(), t.TempDir()
	want, err := oracle.WriteViews(logs, 1, 150_000, 3)
	must(t, err)
	ctx, suspend := context.WithTimeout(t.Context(), patience)
	defer suspend()
	var held int64
	cfg := stream.Config{Storage: t.TempDir(), Memory: 1 << 20, Parallelism: 2, Log: quiet, Watch: func(s stream.Status) {
		if held = max(held, spilled(s.Job)); held > 0 {
			suspend()
		}
	}}
	// The job is slowed until a look at it has found state in Badger.
	err = stream.Run(ctx, "test", cfg, func(job *stream.Job) { views.Count(job, views.Config{Input: logs, Output: out, Rate: 30_000}) })
	if refused(t, err, "suspended"); held == 0 {
		t.Fatal("nothing was spilled")
	}
	cfg.Watch = nil
	must(t, direct(t, cfg, func(job *stream.Job) { views.Count(job, views.Config{Input: logs, Output: out}) }))
	if got, err := oracle.ReadCounts(out); got != want {
		t.Errorf("the answer is %s (%v), want %s", got, err, want)
	}
}

func TestCtrlCSuspendsAndTheSameCommandResumes(t *testing.T) {
	t.Parallel()
	c, want := pageviews(t, 20_000, 3, slowly...)
	c.suspend()
	c.suspend()
	c.hurry()
	c.run(1, "", "arguments", "--resume", "--fresh")
	c.run(0, "--resume --parallelism 3", "resumed, and finished", "views 20,000")
	c.run(0, "", "has already finished")
	c.answers(oracle.ReadCounts, want)
}

func TestAChangedBinaryOrInputAsksWhatToDo(t *testing.T) {
	t.Parallel()
	c, _ := pageviews(t, 20_000, 3, slowly...)
	c.suspend()
	original := c.binary
	c.binary = c.path("rebuilt")
	// The copy is a child's work: a file that this process had open to write could not be run yet.
	must(t, exec.Command("sh", "-c", `cp "$0" "$1" && echo >>"$1"`, original, c.binary).Run())
	c.run(1, "", "binary has changed", "--resume", "--fresh")
	c.binary = original
	must(t, os.RemoveAll(c.path("logs")))
	want, err := oracle.WriteViews(c.path("logs"), 2, 10_000, 2)
	must(t, err)
	c.run(1, "", "input", "has changed", "--resume", "--fresh")
	c.hurry()
	c.run(0, "--fresh", "finished")
	c.answers(oracle.ReadCounts, want)
}

func TestABinaryFinishesFromASavepoint(t *testing.T) {
	t.Parallel()
	c, want := pageviews(t, 20_000, 3)
	savepoint := stopAfter(t, 10, func(job *stream.Job) {
		views.Count(job, views.Config{Input: c.path("logs"), Output: c.path("out"), MaxDelay: 1e9, Rate: 50})
	})
	c.args = append(c.args, "--input", c.path("logs"))
	c.run(1, "--from nowhere", "cannot open a savepoint", "nowhere")
	c.run(0, "--parallelism 3 --from "+savepoint, "views 20,000")
	c.answers(oracle.ReadCounts, want)
}

func TestBadPathsAreNamedAndLoseNothing(t *testing.T) {
	t.Parallel()
	c, want := pageviews(t, 1000, 2)
	c.run(1, "--input missing", "missing")
	must(t, os.WriteFile(c.path("plain"), nil, 0o600))
	c.run(1, "--output plain/out", "plain/out")
	c.run(1, "--storage plain/storage", "--storage")
	c.run(0, "", "finished")
	c.answers(oracle.ReadCounts, want)
}

func TestAGarbledLineIsADeadLetterWithItsPlace(t *testing.T) {
	t.Parallel()
	c, want := pageviews(t, 1000, 2)
	must(t, os.WriteFile(c.path("logs", "torn.jsonl"), []byte("\n{\"page\": tor\n"), 0o600))
	c.run(0, "", "dead letters:", "torn.jsonl at 1")
	c.answers(oracle.ReadCounts, want)
	if dead := letters(t, c.path("storage", c.newest().Run)); len(dead) != 1 || dead[0].Record != `{"page": tor` {
		t.Errorf("the dead letters are %+v", dead)
	}
}

func TestASecondRunOnOneStorageIsRefused(t *testing.T) {
	t.Parallel()
	c, _ := pageviews(t, 20_000, 2, slowly...)
	first := c.advance(1)
	c.run(1, "", "another run is using the storage")
	c.run(1, "--fresh", "another run is using the storage")
	must(t, first.Process.Signal(os.Interrupt))
	first.exits(t, 130)
}

func TestADamagedCheckpointIsNamedAndLosesNothing(t *testing.T) {
	t.Parallel()
	c, want := pageviews(t, 20_000, 2, slowly...)
	c.suspend()
	c.hurry()
	m := c.newest()
	for _, name := range []string{"run.json", m.Run + "/manifests/" + m.Ref.String(), m.Run + "/" + m.Files()[0].Name} {
		path := c.path("storage", name)
		whole, err := os.ReadFile(path)
		must(t, err)
		flipped := slices.Clone(whole)
		flipped[0] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:len(whole)/2], nil} {
			must(t, os.WriteFile(path, damaged, 0o600))
			c.run(1, "--resume", filepath.Base(name), "is damaged", "--fresh")
		}
		if must(t, os.Remove(path)); name != "run.json" {
			c.run(1, "--resume", filepath.Base(name), "--fresh")
		}
		must(t, os.WriteFile(path, whole, 0o600))
	}
	c.run(0, "--resume", "resumed, and finished")
	c.answers(oracle.ReadCounts, want)
}
