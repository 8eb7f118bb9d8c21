//go:build services && linux

// Package chaos runs an audited job on a cluster of real processes, strikes it
// with seeded faults, and checks from outside what it writes. It needs root,
// iproute2, util-linux, and the servers that test/services installs.
package chaos

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	seed     = flag.Uint64("seed", rand.Uint64N(1e9), "decides the input, and each fault with its victim and its length")
	count    = flag.Int("faults", 0, "how many faults to strike with (default: a few brief ones)")
	soak     = flag.Duration("soak", 0, "strike for this long, and fail if the use of any resource keeps growing")
	only     = flag.String("only", "", "a regular expression for the faults to draw from, such as 'leader.*rescale'")
	binaries = flag.String("binaries", "", "a folder that has tideway and job already built")
)

// sandboxed is set in the environment once the tests have their own namespaces.
const sandboxed = "CHAOS_SANDBOXED"

// TestMain runs the tests again in new network, mount and process namespaces. So
// they cannot touch the machine's, and leave nothing behind however they end.
func TestMain(m *testing.M) {
	if os.Getenv(sandboxed) != "" {
		m.Run()
		return
	}
	if os.Getuid() != 0 {
		log.Fatal("these tests make namespaces and mount file systems: run them as root")
	}
	dir, err := os.MkdirTemp("", "chaos")
	if err == nil {
		err = os.Chmod(dir, 0o755) // PostgreSQL runs as another user.
	}
	if err == nil {
		err = sandbox(dir)
	}
	if _ = os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
}

func sandbox(dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if flag.Parse(); *binaries == "" {
		*binaries = dir // The sandbox has no way to the module proxy.
		build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", dir, "../../../cmd/tideway", "./job")
		if said, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, said)
		}
	}
	// The shell stays, to reap the job processes of killed workers.
	const script = `mount -t tmpfs tmpfs /run && ip link set lo up && "$@"; exit`
	args := []string{"--net", "--mount", "--pid", "--mount-proc", "--kill-child", "sh", "-c", script, "sh"}
	cmd := exec.CommandContext(ctx, "unshare", slices.Concat(args, os.Args, []string{"-binaries", *binaries})...)
	cmd.Env = append(os.Environ(), sandboxed+"=1", "TMPDIR="+dir)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sh runs a script that must succeed.
func sh(t testing.TB, format string, args ...any) {
	t.Helper()
	script := fmt.Sprintf(format, args...)
	if said, err := exec.CommandContext(context.Background(), "sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, said)
	}
}

// background runs work until the test ends, or the returned function is called.
func background(t testing.TB, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// patience is the deadline for new output after a fault heals, and for all else.
// The longest pause before an attempt is 30 s, and the machine may be loaded.
const patience = 4 * time.Minute

// eventually waits until check has no complaint. It ends a test that has failed.
func eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	for began := time.Now(); !t.Failed(); time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Since(began) > patience {
			t.Errorf("gave up waiting for %s: %v", what, err)
		}
	}
	t.FailNow()
}
