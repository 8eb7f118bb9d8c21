//go:build unix

package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/devcluster"
)

func TestTheDemoRecoversAndLeavesNothingBehind(t *testing.T) {
	s := newShell(t)
	s.env = []string{"TMPDIR=" + s.dir, "PATH="}
	s.has(s.tideway("demo"), "Killing worker-", "Recovered", "counts match a plain count", "/blog/post-1 ")
	if left, err := os.ReadDir(s.dir); err != nil || len(left) > 0 {
		t.Errorf("left %v (%v)", left, err)
	}
}

func TestDevRunsAPackageOnRelativePaths(t *testing.T) {
	s := newShell(t)
	address := devcluster.FreeAddress(t.Context())
	cgo, err := exec.CommandContext(t.Context(), "go", "env", "CGO_ENABLED").Output() // so that the build is cached
	s.must(err)
	s.env = []string{"TIDEWAY_ADDRESS=" + address, "TIDEWAY_LISTEN=" + address, "TIDEWAY_SECRET_FILE=secret", "TIDEWAY_SLOTS=3", "CGO_ENABLED=" + strings.TrimSpace(string(cgo))}
	dev := s.command("tideway", "dev")
	s.must(dev.Start())
	s.eventually("both workers", func() bool {
		nodes, _, _ := s.try("tideway", "nodes")
		return strings.Count(nodes, "0 of 3") == 2
	})

	view := `{"visitTimestamp":"2026-01-01T00:00:01Z","page":"/a"}` + "\n"
	s.write("views.jsonl", view+"garbled\n"+view+view)
	pkg, err := filepath.Abs("../jobs/pageviews")
	s.must(err)
	s.has(s.tideway("submit", pkg, "--wait", "--", "--input", "views.jsonl", "--output", "counts"), "pageviews finished", `dead letters +\w+: 1`, `cause .*views\.jsonl`)
	files, err := filepath.Glob(s.path("counts", "[^._]*"))
	if err != nil || len(files) != 1 {
		t.Fatalf("the output is %v (%v)", files, err)
	}
	counts, err := os.ReadFile(files[0])
	s.must(err)
	s.has(string(counts), `^\{"page":"/a",.*"views":3\}\n$`)

	s.must(dev.Process.Signal(os.Interrupt))
	s.must(dev.Wait())
	s.refused("cannot reach the cluster", "nodes")
}

func TestBadJobsGetClearErrors(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.write("script.sh", "#!/bin/sh\ntouch ran\n")
	c.write("views.jsonl", `{"visitTimestamp":"2026-01-01T00:00:01Z","page":"/a"}`+"\n")
	goTool, err := exec.LookPath("go")
	c.must(err)
	c.refused("script.sh is no job binary: it is not a Go executable", "submit", "script.sh")
	c.refused("is no job binary", "submit", goTool)
	c.refused("no such file or directory", "submit", "./missing")
	c.refused("no licence for this job", submitting("job", 1, probe("job", "--fault", "build")...)...)
	c.refused("flag provided but not defined: -typo", submitting("job", 1, probe("job", "--typo")...)...)
	c.refused("--from among the job's arguments is for a direct run", submitting("job", 1, probe("job", "--from", "savepoint")...)...)
	c.refused("cannot name a job", submitting("../job", 1, probe("job")...)...)
	c.refused("usage: tideway submit", "submit", binary("probe"), "stray")
	c.refused(`there is no job "job"`, "status", "job")

	c.refused("nothing.jsonl", "submit", binary("pageviews"), "--", "--input", "nothing.jsonl", "--output", "counts")
	c.has(c.tideway("status", "pageviews"), `state +failed`, `nothing\.jsonl`)
	c.refused("script.sh/counts", "submit", binary("pageviews"), "--", "--input", "views.jsonl", "--output", "script.sh/counts")
}

func TestADamagedCheckpointIsNamed(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.submit("job", 1)
	c.tideway("cancel", "job")
	j := c.job("job")
	manifest, _, err := checkpoint.Origin{Location: j.Storage, Ref: first(checkpoint.ParseRef(j.Newest().Id))}.Load(t.Context())
	c.must(err)
	segment := filepath.Join(j.Storage, manifest.Files()[0].Name)
	whole, err := os.ReadFile(segment)
	c.must(err)
	c.must(os.WriteFile(segment, whole[:len(whole)/2], 0o600))
	c.has(c.refused("the restore failed, and job is cancelled", "restore", "job"), regexp.QuoteMeta(segment))
	c.refused(segment, "savepoint", "job")
	c.must(os.WriteFile(segment, whole, 0o600))
	c.tideway("restore", "job")
	c.finish("job")
}

func first[A, B any](a A, _ B) A { return a }

func TestAJobWaitsForSlotsAndSaysSo(t *testing.T) {
	c := newCluster(t, 1, 1)
	const waiting = "waiting for slots: it needs 3, and 2 of the 2"
	_, said, err := c.try("tideway", submitting("job", 3, probe("job")...)...)
	c.must(err)
	for _, text := range []string{said, c.tideway("status", "job"), c.tideway("why", "job")} {
		c.has(text, waiting)
	}
	c.refused("job job is already waiting", submitting("job", 1, probe("job")...)...)
	c.start(c.NewWorker())
	c.advances("job", 0)

	c.has(c.tideway("jobs"), `job +running +3 `)
	c.has(c.tideway("status", "job"), `state +running attempt 1`)
	c.eventually("the tasks' figures", func() bool { return strings.Contains(c.tideway("status", "job"), "tally → tallies") })
	c.has(c.tideway("logs", "job", "--tail", "1"), `^.*\n$`)
	plan := append([]string{"plan", binary("probe")}, probe("job")...)
	c.has(c.tideway(plan...), `tally .*numbers, shuffled by key`, `numbers +windows +exactly once`)
	c.env = append(c.env, "TIDEWAY_JSON=true")
	for _, args := range [][]string{{"jobs"}, {"nodes"}, {"status", "job"}, {"why", "job"}, {"checkpoints", "job"}, {"logs", "job", "--tail", "1"}, plan} {
		if text := c.tideway(args...); !json.Valid([]byte(text)) {
			t.Errorf("%s printed no JSON:\n%s", args[0], text)
		}
	}
	c.finish("job")
}
