//go:build unix

package test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tideway/tideway/jobs/nexmark/oracle"
)

func TestAJobIsRescaledUpgradedStoppedAndFinishedElsewhere(t *testing.T) {
	const events = 1_000_000
	c := newCluster(t, 1, 2)
	seed := rand.Int64N(1 << 30)
	t.Log("seed", seed)
	args := []string{"--query", "ledger", "--seed", fmt.Sprint(seed), "--events", fmt.Sprint(events), "--output", "digest"}
	c.tideway(slices.Concat([]string{"submit", binary("nexmark"), "--parallelism", "2", "--checkpoint-interval", "100ms", "--", "--rate", "2000"}, args)...)
	for _, parallelism := range []uint32{3, 1} {
		c.advances("nexmark", 0)
		c.tideway("rescale", "nexmark", fmt.Sprint(parallelism))
		var slots uint32
		for _, h := range c.advances("nexmark", 0).Attempt.Hosts {
			slots += h.Slots
		}
		if slots != parallelism {
			t.Fatalf("it has %d slots, want %d", slots, parallelism)
		}
	}
	c.refused("would need 5 slots", "rescale", "nexmark", "5")
	c.has(c.tideway(slices.Concat([]string{"upgrade", "nexmark", binary("nexmark"), "--", "--rate", "3000"}, args)...), "kept")
	if j := c.advances("nexmark", 0); j.Newest().Records == 0 || len(j.Failures) > 0 {
		t.Fatalf("the job is at %v", j)
	}
	savepoint := strings.TrimSuffix(c.tideway("stop", "nexmark"), "\n")
	c.Close()
	c.must(os.Rename(savepoint, c.path("moved")))
	c.must(os.RemoveAll(c.Storage()))

	c.run("nexmark", append(args, "--from", "moved", "--parallelism", "2")...)
	got, err := oracle.Read(c.path("digest"))
	if want := oracle.Expect("ledger", seed, events); err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestAnUpgradeIsCheckedFirstAndUndoneIfItFails(t *testing.T) {
	c := newCluster(t, 1, 2)
	j := c.submit("job", 2)
	upgrade := func(flags []string, args ...string) []string {
		return slices.Concat([]string{"upgrade", "job", binary("probe")}, flags, probe("job", args...))
	}
	c.has(c.tideway(upgrade([]string{"--dry-run"})...), `kept +numbers, tally, .*count`)
	c.has(c.refused("pass --drop tally", upgrade(nil, "--step", "renamed")...), `added +renamed`, `orphaned +tally`)
	c.has(c.tideway(upgrade([]string{"--dry-run", "--drop", "tally"}, "--step", "renamed")...), `dropped +tally`)
	c.refused(`step "count"`, upgrade(nil, "--window", "2s")...)
	c.refused("no licence for this job", upgrade(nil, "--fault", "build")...)
	if now := c.job("job"); now.Attempts != j.Attempts {
		t.Fatalf("a refused upgrade touched the job: %v", now)
	}

	c.has(c.refused("the upgrade failed, and job is running", upgrade(nil, "--fault", "open")...), "going back", "the source is gone")
	if now := c.advances("job", j.Attempts); !slices.Equal(now.Spec.Args, j.Spec.Args) {
		t.Errorf("it runs with %q", now.Spec.Args)
	}
	c.tideway("upgrade", "job", binary("probe"), "--parallelism", "3")
	c.finish("job")
}

func TestAFailedJobSaysWhyAndCanBeUpgraded(t *testing.T) {
	c := newCluster(t, 1, 1)
	const message = `the database refused \*\*\*`
	said := c.refused("job failed", submitting("job", 2, append([]string{"--wait", "--checkpoint-interval", "1h"}, probe("job", "--fault", "panic", "--password", "hunter2")...)...)...)
	for _, text := range []string{said, c.tideway("status", "job"), c.tideway("status", "job", "--json"), c.tideway("why", "job"), c.tideway("logs", "job"), c.tideway("jobs", "--json")} {
		c.has(text, message)
		if strings.Contains(text, "hunter2") || strings.Contains(text, "\x1b") {
			t.Errorf("a secret or a terminal command got through:\n%q", text)
		}
	}
	c.refused("job failed", "wait", "job")
	c.write("job.gate", "")
	c.tideway(append([]string{"upgrade", "job", binary("probe")}, probe("job")...)...)
	c.finish("job")
}

func TestOnlyOneRunGoesOnFromAStop(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.submit("job", 2)
	if got := c.tideway("savepoint", "job", "--to", "running"); got != c.path("running")+"\n" {
		t.Errorf("savepoint printed %q", got)
	}
	c.write("file", "")
	c.refused("already holds a savepoint", "savepoint", "job", "--to", "running")
	c.refused("cannot write a savepoint", "stop", "job", "--to", "file/below")
	c.refused("cannot open a savepoint", submitting("copy", 1, append([]string{"--from", "nothing"}, probe("copy")...)...)...)
	c.refused("--accept-repeats", submitting("copy", 1, append([]string{"--from", "running"}, probe("copy")...)...)...)
	c.refused("--accept-repeats", "restore", "job", "--from", "running")

	c.tideway("stop", "job", "--to", "first")
	c.refused("job was stopped before it finished", "wait", "job")
	c.must(os.CopyFS(c.path("first-copy"), os.DirFS(c.path("first"))))
	c.tideway("restore", "job", "--parallelism", "1")
	c.refused("or from a copy of it", submitting("copy", 1, append([]string{"--from", "first-copy"}, probe("job")...)...)...)
	c.refused("has already gone on", submitting("copy", 1, append([]string{"--from", "first"}, probe("job")...)...)...)
	c.tideway("cancel", "job")
	c.tideway("restore", "job")
	c.tideway("stop", "job", "--to", "second")
	c.has(c.tideway("checkpoints", "job"), `\n\d+-\d+ `, `second .* stop`, `running .* savepoint`)

	c.must(os.CopyFS(c.path("second-copy"), os.DirFS(c.path("second"))))
	other := c.cluster("other", 1, 2)
	other.tideway(submitting("job", 3, append([]string{"--from", "second"}, probe("job")...)...)...)
	other.refused("or from a copy of it", submitting("copy", 1, append([]string{"--from", "second-copy"}, probe("copy")...)...)...)
	other.tideway(submitting("copy", 1, append([]string{"--from", "second-copy", "--accept-repeats"}, probe("copy")...)...)...)
	other.tideway("cancel", "copy")
	c.refused("has already gone on", "restore", "job")
	c.Close()
	c.must(errors.Join(os.RemoveAll(c.Storage()), os.RemoveAll(c.path("second"))))
	other.tideway("restore", "job")
	other.finish("job")
}

func TestGoingBackRepeatsOutputAndSkipsNone(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.submit("job", 2)
	c.tideway("savepoint", "job", "--to", "early")
	saved := c.job("job").Newest().Records
	c.eventually("output past the savepoint", func() bool { return int64(len(c.rows("job", "tallies"))) > saved })
	c.advances("job", 0)
	c.tideway("cancel", "job")
	older := c.job("job").Checkpoints[0].Id
	c.refused("--accept-repeats", "restore", "job", "--from", older)
	c.refused("has no checkpoint 99-1", "restore", "job", "--from", "99-1")
	c.tideway("restore", "job", "--from", older, "--accept-repeats")
	c.tideway("restore", "job", "--from", "early", "--accept-repeats")
	c.write("job.gate", "")
	c.tideway("wait", "job")
	rows := c.rows("job", "tallies")
	if most := slices.Max(slices.Collect(maps.Values(rows))); len(rows) != 200_000 || most < 2 {
		t.Errorf("there are %d different rows, the commonest %d times", len(rows), most)
	}
}

func TestADrainClosesEveryWindow(t *testing.T) {
	c := newCluster(t, 1, 2)
	c.submit("job", 2, "--fault", "mute")
	c.eventually("why to name the quiet split", func() bool {
		return strings.Contains(c.tideway("why", "job"), `Split "split-3" of source "numbers" has been quiet`)
	})
	if rows := c.rows("job", "windows"); len(rows) > 0 {
		t.Fatalf("windows closed without the quiet split: %v", rows)
	}
	c.tideway("stop", "job", "--drain")
	var counted int64
	for r, times := range c.rows("job", "windows") {
		counted += r.Count * int64(times)
	}
	if read := c.job("job").Newest().Records; counted != read {
		t.Errorf("the windows hold %d of %d records", counted, read)
	}
}
