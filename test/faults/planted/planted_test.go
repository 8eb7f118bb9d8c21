// Package planted tests the fault tests. It plants one bug at a time in the engine's
// source, through go's -overlay, and shows that the simulation catches it.
package planted

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var plant = flag.Bool("plant", false, "build the engine with each bug, and run the simulation until it is caught")

// An edit replaces some text, which a file must have exactly once.
type edit struct{ file, old, new string }

var bugs = []struct {
	name  string
	edits []edit
	// caught matches what the simulation must say.
	caught string
}{
	{"publish before the commit", []edit{
		{"runtime/spool/outbox.go", "(!o.clear || !o.eager() && p.epoch > o.committed)", "!o.clear"},
	}, "output repeated"},
	{"skip alignment", []edit{
		{"shuffle/inbox.go", "from.held = m.Kind == Barrier", "from.held = false"},
		{"runtime/task.go", "t.inbox.Release()", ""},
	}, "output repeated|wrong output"},
	{"forget the watermark", []edit{
		{"runtime/operator/source.go", "sp.Watermark = max(sp.Watermark, s.watermark)", "sp.Watermark = s.watermark"},
	}, "output lost|wrong output"},
	{"skip the attempt check at the commit", []edit{
		{"coordinator/machine/workers.go", " && j.Attempt.Number == p.Attempt && j.Attempt.Hosts[0].Id == id", ""},
		{"coordinator/machine/attempt.go", "ref(p.Commit).Compare(ref(j.Newest())) > 0", "ref(p.Commit) != ref(j.Newest())"},
	}, "output repeated"},
	{"skip the attempt check in the journal", []edit{
		{"runtime/spool/journal.go", "attempt > j.attempt {", "false {"},
	}, "output lost"},
	{"delete a live segment", []edit{
		{"checkpoint/retain.go", "!ok || live[name] ||", "!ok || live[name] && slices.Contains(kept, ref) ||"},
	}, "the job has failed, with no new output"},
	{"acknowledge before the upload", []edit{
		{"runtime/epoch.go", "range ack.uploads {", "range ack.uploads[:0] {"},
	}, "a checkpoint cannot be restored"},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overlay writes edited copies of files, and returns the file that tells go of them.
func overlay(t *testing.T, edits []edit) string {
	dir, replace := t.TempDir(), map[string]string{}
	for _, e := range edits {
		file, err := filepath.Abs(filepath.Join("../../..", e.file))
		must(t, err)
		source, err := os.ReadFile(file)
		if must(t, err); strings.Count(string(source), e.old) != 1 {
			t.Fatalf("%s no longer has %q exactly once: plant the bug anew", e.file, e.old)
		}
		replace[file] = filepath.Join(dir, filepath.Base(file))
		must(t, os.WriteFile(replace[file], []byte(strings.Replace(string(source), e.old, e.new, 1)), 0o600))
	}
	list, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(t, err)
	name := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(name, list, 0o600))
	return name
}

var seedLine = regexp.MustCompile(`^\s*replay: .* -seed (\d+)`)

// hunt runs the simulation until a run reports a problem that matches, and returns that
// and the run's seed. They are empty if none does.
func hunt(t *testing.T, simulation, caught string, args ...string) (problem, seed string) {
	ctx, stop := context.WithCancel(t.Context())
	cmd := exec.CommandContext(ctx, simulation, append([]string{"-test.v", "-test.run=TestSeeds"}, args...)...)
	out, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = t.Output()
	must(t, cmd.Start())
	defer func() { stop(); _ = cmd.Wait() }() // It fails, or is killed.
	wanted := regexp.MustCompile(`^\s*(` + caught + `)`)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if problem == "" && wanted.Match(lines.Bytes()) {
			problem = strings.TrimSpace(lines.Text())
		} else if m := seedLine.FindStringSubmatch(lines.Text()); m != nil && problem != "" {
			return problem, m[1]
		}
	}
	return "", ""
}

// Without -plant, this checks only that each bug can still be planted.
func TestPlantedBugs(t *testing.T) {
	for _, bug := range bugs {
		t.Run(bug.name, func(t *testing.T) {
			list, simulation := overlay(t, bug.edits), filepath.Join(t.TempDir(), "sim.exe")
			if !*plant {
				return
			}
			build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", list, "-o", simulation, "../sim")
			if out, err := build.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			// The seeds with zombies come last in a cycle, and are tried first.
			problem, seed := hunt(t, simulation, bug.caught, "-seed=1008", "-runs=2000", "-failures=2000")
			if seed == "" {
				t.Fatalf("no run said %q", bug.caught)
			}
			const replays = 10
			again := 0
			for range replays {
				if _, found := hunt(t, simulation, bug.caught, "-seed="+seed); found != "" {
					again++
				}
			}
			t.Logf("caught by seed %s, and by %d of %d replays: %s", seed, again, replays, problem)
		})
	}
}
