//go:build linux

// Package limits tries each limit just below and far above, in processes whose memory
// and time are capped. The test's own binary is the job.
package limits

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/state"
	"github.com/tideway/tideway/state/inspect"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "--input" {
		job()
		return
	}
	m.Run()
}

const (
	// patience ends a hang.
	patience = 4 * time.Minute
	// A process may map this many MiB, or more if it has a record of the largest size.
	usualCap, largestCap = "1024", "4096"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A shell runs commands in a folder of its own.
type shell struct {
	*testing.T
	dir, self string
	env       []string
	stdin     io.Reader
}

func newShell(t *testing.T) *shell {
	self, err := os.Executable()
	must(t, err)
	return &shell{T: t, dir: t.TempDir(), self: self}
}

func (s *shell) write(name string, content []byte) {
	must(s.T, os.WriteFile(filepath.Join(s.dir, name), content, 0o600))
}

// run expects a program to succeed or, given a refusal, to fail with those words.
func (s *shell) run(refusal, program string, args ...string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, append(wire.WithoutSettings(os.Environ()), s.env...), s.stdin
	said, err := cmd.CombinedOutput()
	if refusal == "" && err != nil || refusal != "" && (cmd.ProcessState.ExitCode() != 1 || !bytes.Contains(said, []byte(refusal))) {
		s.Fatalf("%q gave %v, want %q:\n%.4000s", args, err, refusal, said)
	}
}

// direct runs the job, and returns the run's folder.
func (s *shell) direct(refusal, input, memoryCap, memory string) string {
	s.Helper()
	s.run(refusal, s.self, "--input", input, "--cap", memoryCap, "--memory", memory, "--parallelism", "2", "--storage", "storage")
	run, _, err := process.StoredRun(s.Context(), filepath.Join(s.dir, "storage"))
	must(s.T, err)
	return run.Location
}

// outcome lists what a run has delivered, and its dead letters.
func (s *shell) outcome(run string) (all []string) {
	names, err := filepath.Glob(filepath.Join(s.dir, "out", "*"))
	must(s.T, err)
	for _, name := range names {
		text, err := os.ReadFile(name)
		must(s.T, err)
		all = append(all, strings.Split(strings.TrimSpace(string(text)), "\n")...)
	}
	store, err := blob.Open(run)
	must(s.T, err)
	letters, err := inspect.WrittenLetters(s.Context(), store)
	must(s.T, err)
	must(s.T, letters.Each(s.Context(), func(l spool.StoredLetter) error { all = append(all, l.Step+": "+l.Reason); return nil }))
	return all
}

func (s *shell) expect(run string, want []string) {
	s.Helper()
	if got, want := slices.Sorted(slices.Values(s.outcome(run))), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		s.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// keyOf returns a key that one of two tasks owns. The input is read by task 0.
func keyOf(t *testing.T, task int) string {
	keys, err := state.KeysOf[string]()
	must(t, err)
	for key := 'a'; ; key++ {
		if keygroup.Owner(keys.Hash(string(key)), 2) == task {
			return string(key)
		}
	}
}

// The fillers keep dead letters from being most of the input.
var fillers = strings.Repeat("filler 0 f\n", 200)

// edges returns input on both sides of each limit, for the reading task and for the other.
func edges(t *testing.T, largest bool) (input []byte, want []string) {
	const tooLarge, tooDeep = "it is larger than the limit of 256 MiB", "it is cyclic, or nests deeper than the limit of 1000"
	input = []byte(fillers)
	add := func(shape string, n int, key string, outcomes ...string) {
		line := fmt.Sprint(shape, " ", n, " ", key)
		input = fmt.Appendln(input, line)
		for _, o := range outcomes {
			want = append(want, strings.ReplaceAll(o, "LINE", line))
		}
	}
	for _, key := range []string{keyOf(t, 0), keyOf(t, 1)} {
		add("size", 20, key, fmt.Sprintf("LINE: key 1, size %d, depth 1", 20*mebibyte))
		add("size", 256, key, "keep: "+tooLarge)
		add("size", 100_000, key, "keep: "+tooLarge)
		add("key", mebibyte, key, fmt.Sprintf("LINE: key %d, size 0, depth 1", mebibyte))
		add("key", mebibyte+1, key, "keep: its key is larger than the limit of 1 MiB")
		add("depth", 1000, key, "LINE: key 1, size 0, depth 1000")
		add("depth", 1001, key, "keep: "+tooDeep)
		add("cycle", 0, key, "keep: "+tooDeep)
	}
	add("key", 100*mebibyte, "k", "keep: its key is larger than the limit of 1 MiB")
	add("depth", 300_000, "format", "keep: "+tooDeep, "json: "+tooDeep, "msgpack: "+tooDeep)
	add("cycle", 0, "format", "keep: "+tooDeep, "json: "+tooDeep, "msgpack: "+tooDeep)
	add("doubling", 100, "format", "keep: "+tooLarge, "json: "+tooLarge, "msgpack: "+tooLarge)
	if largest {
		add("size", 255, keyOf(t, 1), fmt.Sprintf("LINE: key 1, size %d, depth 1", 255*mebibyte))
	}
	return input, want
}

const (
	poisoned = "panic: this record is poison"
	knotted  = `state of "keep": field Next.Next`
)

func TestLimitsInADirectRun(t *testing.T) {
	t.Parallel()
	for _, memory := range []string{"256MiB", "1MiB"} {
		t.Run(memory, func(t *testing.T) {
			s := newShell(t)
			input, want := edges(t, false)
			s.write("input", input)
			s.expect(s.direct("", "input", usualCap, memory), want)

			// The same command meets the same failure, and says so again.
			for refusal, line := range map[string]string{poisoned: "poison 0 k\n", knotted: "knot 0 knot\n"} {
				s := newShell(t)
				s.write("input", []byte(fillers+line))
				s.direct(refusal, "input", usualCap, memory)
				s.direct(refusal, "input", usualCap, memory)
			}
		})
	}
}

func TestLimitsOnACluster(t *testing.T) {
	t.Parallel()
	s, tideway := newShell(t), filepath.Join(t.TempDir(), "tideway")
	if said, err := exec.CommandContext(t.Context(), "go", "build", "-o", tideway, "../../../cmd/tideway").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	c, err := devcluster.Start(ctx, devcluster.Config{Binary: tideway, Dir: t.TempDir(), Workers: 2, WorkerArgs: []string{"--slots", "1", "--memory", "1GiB"}})
	must(t, err)
	defer c.Close()
	s.env = c.Env()
	submit := func(refusal, name string, input []byte) *wire.Job {
		s.write(name, input)
		s.run(refusal, tideway, "submit", s.self, "--name", name, "--parallelism", "2", "--wait", "--", "--input", name, "--cap", largestCap)
		status, err := c.Client.Watch(ctx, &wire.Query{Job: name})
		must(t, err)
		return status.Job
	}

	if j := submit(poisoned, "poison", []byte("poison 0 "+keyOf(t, 1)+"\n")); j.State != wire.Job_FAILED || j.Attempts != 3 {
		t.Errorf("the job is %v after %d attempts", j.State, j.Attempts)
	}
	must(t, os.RemoveAll(filepath.Join(s.dir, "json")))
	must(t, os.RemoveAll(filepath.Join(s.dir, "msgpack")))
	input, want := edges(t, true)
	s.expect(submit("", "edges", input).Storage, want)

	// The padding is a hole in the file.
	binary, err := os.ReadFile(s.self)
	must(t, err)
	s.write("padded", binary)
	for _, size := range []int64{wire.MaxBinary + 1, 100 * wire.MaxBinary} {
		must(t, os.Truncate(filepath.Join(s.dir, "padded"), size))
		s.run("a job binary may have up to 1.0 GiB", tideway, "submit", "./padded")
	}
	for size, words := range map[int]string{wire.MaxMessage - 100: "needs an id", wire.MaxMessage: "larger than max"} {
		if _, err := c.Client.Submit(ctx, &wire.Submission{Name: strings.Repeat("x", size)}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("a request of %d bytes gave %.200v", size, err)
		}
	}
}

// gzipped compresses text once, and repeats the result: gzip reads on through them all.
func gzipped(t *testing.T, text string, times int) []byte {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, err := io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return bytes.Repeat(member.Bytes(), times)
}

func TestALongLineIsADeadLetter(t *testing.T) {
	t.Parallel()
	s, part := newShell(t), strings.Repeat("x", mebibyte)
	s.write("input.gz", slices.Concat(
		gzipped(t, fillers, 1), gzipped(t, part, 63), gzipped(t, part[1:]+"\n", 1),
		gzipped(t, part, 64), gzipped(t, "\ndepth 1 k\n", 1),
	))
	s.expect(s.direct("", "input.gz", usualCap, "16MiB"), []string{
		fmt.Sprintf("a line of %d: key 0, size 0, depth 1", 64*mebibyte-1), "depth 1 k: key 1, size 0, depth 1",
		"lines: the record is longer than the limit of 64 MiB; only its start is kept here",
	})
}

func TestALineWithoutEndIsRefused(t *testing.T) {
	t.Parallel()
	const refusal = "byte 0: a line has no end within the limit of 1 GiB"
	bomb := newShell(t)
	bomb.write("bomb.gz", gzipped(t, strings.Repeat("x", 4*mebibyte), 4<<10)) // 16 GiB
	bomb.direct(refusal, "bomb.gz", usualCap, "16MiB")

	zeros, err := os.Open("/dev/zero")
	must(t, err)
	defer zeros.Close()
	pipe := newShell(t)
	pipe.stdin = zeros
	pipe.direct(refusal, "-", usualCap, "16MiB")

	// This frame of zstd is empty, and asks for a window of 512 MiB.
	window := newShell(t)
	window.write("window.zst", []byte("\x28\xb5\x2f\xfd\x00\x98\x01\x00\x00"))
	window.direct("window size exceeded", "window.zst", usualCap, "16MiB")
}
