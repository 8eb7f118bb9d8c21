//go:build unix

package test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/devcluster"
)

// It comes first because it takes longest.
func TestASlowRestoreIsNotTakenForAFailure(t *testing.T) {
	const failureTimeout = 7 * time.Second // for a silent job process, the longest of them
	c := newCluster(t, 1, 2)
	c.submit("slow", 2, "--hold", "hold")
	c.tideway("stop", "slow")
	c.write("hold", "")
	attempts := c.job("slow").Attempts
	restore := c.command("tideway", "restore", "slow")
	var said strings.Builder
	restore.Stderr = &said
	c.must(restore.Start())
	c.eventually("the restore to show", func() bool { return strings.Contains(c.tideway("why", "slow"), "restoring its state") })
	time.Sleep(10 * failureTimeout)
	c.has(c.tideway("status", "slow"), `restoring +.* loaded`)
	c.must(os.Remove(c.path("hold")))
	c.must(restore.Wait())
	c.has(said.String(), "restoring state: .* loaded")
	if j := c.job("slow"); j.Attempts != attempts+1 {
		t.Errorf("it restored %d times: %v", j.Attempts-attempts, j.Failures)
	}
	c.finish("slow")
}

func TestTheAnswerIsExactWhenEachNodeIsKilledInTurn(t *testing.T) {
	c := newCluster(t, 3, 3)
	j := c.submit("job", 3)
	for _, w := range c.Workers {
		w.Kill()
		c.advances("job", j.Attempts)
		c.start(w)
		c.tideway("rescale", "job", "3") // back onto all three
		j = c.job("job")
	}
	// The leader goes first and last, so that leadership is lost whoever takes it over.
	for i := range len(c.Coordinators) + 2 {
		victim := c.leader()
		if i > 0 && i <= len(c.Coordinators) {
			victim = c.Coordinators[i-1]
		}
		victim.Kill()
		if now := c.advances("job", 0); now.Attempts != j.Attempts {
			t.Fatalf("losing a coordinator restarted the job: %v", now.Failures)
		}
		c.start(victim)
	}
	frozen := c.leader()
	for _, freeze := range []bool{true, false} {
		c.must(frozen.Freeze(freeze))
		if now := c.advances("job", 0); now.Attempts != j.Attempts {
			t.Fatalf("a frozen leader restarted the job: %v", now.Failures)
		}
	}
	c.finish("job")
}

func TestAFrozenAttemptChangesNothingWhenItWakes(t *testing.T) {
	c := newCluster(t, 1, 3)
	j := c.submit("job", 2)
	lead := c.Worker(j.Attempt.Hosts[0].Name)
	c.must(lead.Freeze(true))
	j = c.advances("job", j.Attempts)
	c.must(lead.Freeze(false))
	c.start() // It rejoins.
	if now := c.advances("job", 0); now.Attempts != j.Attempts {
		t.Errorf("the waking worker disturbed the job: %v", now.Failures)
	}

	// A job process can freeze under a worker that is well.
	pids := regexp.MustCompile(fmt.Sprintf(`#%d +pid (\d+)`, j.Attempts)).FindStringSubmatch(c.tideway("logs", "job"))
	pid, err := strconv.Atoi(pids[1])
	c.must(err)
	c.must(syscall.Kill(pid, syscall.SIGSTOP))
	c.advances("job", j.Attempts)
	c.finish("job")
}

func TestAnEpochWhoseCommitReplyIsLostSurvives(t *testing.T) {
	c := newCluster(t, 3, 1)
	run := c.submit("job", 2).Run
	// The followers take the commit from their sockets only once the leader and
	// the job are dead. It takes another try if the leader steps down before the job asks.
	c.eventually("a commit that nobody heard of", func() bool {
		c.advances("job", 0)
		leader := c.leader()
		followers := slices.DeleteFunc(slices.Clone(c.Coordinators), func(n *devcluster.Node) bool { return n == leader })
		for _, n := range followers {
			c.must(n.Freeze(true))
		}
		time.Sleep(700 * time.Millisecond)
		leader.Kill()
		c.Workers[0].Kill()
		for _, n := range followers {
			c.must(n.Freeze(false))
		}
		newest, _ := checkpoint.ParseRef(c.job("job").Newest().Id)
		newest.Epoch++
		_, err := os.Stat(filepath.Join(c.Storage(), "runs", run, "manifests", newest.String()))
		c.start(leader, c.Workers[0])
		return errors.Is(err, fs.ErrNotExist) // Nothing that the job asked for is uncommitted.
	})
	c.finish("job")
}

func TestAJobThatCrashesOrEatsMemoryHurtsNoOther(t *testing.T) {
	c := newCluster(t, 1, 1)
	good := c.submit("good", 1)
	c.refused("panic", submitting("crash", 1, append([]string{"--wait", "--checkpoint-interval", "1h"}, probe("crash", "--fault", "panic")...)...)...)
	c.refused("holds more than its 640 MiB of memory", submitting("hog", 1, append([]string{"--wait", "--checkpoint-interval", "1h"}, probe("hog", "--fault", "hog")...)...)...)
	if now := c.advances("good", 0); now.Attempts != good.Attempts {
		t.Errorf("the good job was restarted: %v", now.Failures)
	}
	c.finish("good")
}
