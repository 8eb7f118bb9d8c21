//go:build unix

package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tideway/tideway/state/inspect"
)

func TestStateIsReadFromARunningJobAndItsSavepoint(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.submit("job", 2)
	c.eventually("every key", func() bool { return strings.Count(c.tideway("state", "job", "tally", "--json"), "\n") == 100 })
	c.has(c.tideway("state", "job"), `probe at checkpoint 1-`, `tally +process +100 `, `numbers +source +0 +0 +4 `)
	c.has(c.tideway("state", "job", "tally", "7"), `"key": 7,\s+"state": \{\s+"Seen": "\d+"`)
	c.has(c.tideway("dead-letters", "job"), "no dead letters")
	c.refused(`no state for the key "100"`, "state", "job", "tally", "100")
	c.refused(`there is no job "other"`, "state", "other")
	c.refused("usage: tideway state", "state")

	c.tideway("stop", "job", "--to", "saved")
	c.refused("write ./saved", "state", "saved")
	c.refused("name a savepoint", "state", "./job")
	alone := *c.shell
	alone.env = []string{"TIDEWAY_SECRET_FILE=none"}
	var seen, read int
	for line := range strings.Lines(alone.tideway("state", "./saved", "tally", "--json")) {
		var e struct {
			State struct {
				Seen int `json:",string"`
			}
		}
		c.must(json.Unmarshal([]byte(line), &e))
		seen += e.State.Seen
	}
	for line := range strings.Lines(alone.tideway("state", "./saved", "numbers", "--json")) {
		var e struct {
			Split struct {
				Position int `json:",string"`
			}
		}
		c.must(json.Unmarshal([]byte(line), &e))
		read += e.Split.Position / 4
	}
	if want := int(c.job("job").Newest().Records); seen != want || read != want {
		t.Errorf("the keys have seen %d records and the splits gave %d, of %d", seen, read, want)
	}

	c.write("views.jsonl", view(1)+view(2)+"garbled\n")
	c.tideway("submit", binary("pageviews"), "--wait", "--", "--input", "views.jsonl", "--output", "counts")
	c.has(c.tideway("dead-letters", "pageviews"), `views +1 .*views\.jsonl`)
	c.has(c.tideway("dead-letters", "pageviews", "--export", "-"), `^garbled\n$`)
}

func view(minute int) string {
	return fmt.Sprintf(`{"visitTimestamp":"2026-01-01T00:%02d:00Z","page":"/a"}`+"\n", minute)
}

func TestDeadLettersOfADirectRunComeBackByteForByte(t *testing.T) {
	s := newShell(t)
	bad := "caf\xe9 \x00\n" + "  \x1b[2J\u009b\u202e <b>\n" + "garbled\n" + "mangled\n"
	s.write("views.jsonl", strings.Repeat(view(30), 20)+bad+view(1)+view(2))
	s.run("pageviews", "--input", "views.jsonl", "--output", "counts", "--storage", "run", "--max-delay", "1s")
	for _, args := range [][]string{{}, {"--json"}, {"--json", "--export", "-"}} {
		if text := s.tideway(append([]string{"dead-letters", "./run"}, args...)...); strings.ContainsAny(text, "\x00\x1b\u009b\u202e") {
			t.Errorf("%q printed %q", args, text)
		}
	}
	var reasons []inspect.Reason
	s.must(json.Unmarshal([]byte(s.tideway("dead-letters", "./run", "--json")), &reasons))
	if r := reasons[0]; r.Step != "count" || r.Count != 2 || !strings.HasPrefix(r.Reason, "late: its time is …") {
		t.Fatalf("got %+v", reasons)
	}
	s.has(s.tideway("state", "./run"), `count +aggregate +0 `)

	s.refused("pick one with --step", "dead-letters", "./run", "--export", "all")
	s.tideway("dead-letters", "./run", "--step", "views", "--export", "bad")
	s.refused("needs a new file", "dead-letters", "./run", "--step", "views", "--export", "views.jsonl")
	if got, err := os.ReadFile(s.path("bad")); err != nil || string(got) != bad {
		t.Errorf("exported %q (%v)", got, err)
	}
	s.has(s.tideway("dead-letters", "./run", "--step", "views", "--export", "-", "--end-to-end"), "garbledmangled$")
	s.tideway("dead-letters", "./run", "--reason", reasons[0].Reason, "--export", "late.jsonl")
	s.run("pageviews", "--input", "late.jsonl", "--output", "again")
	if rows := s.rows("again")[row{}]; rows != 2 {
		t.Errorf("the late views gave %d rows", rows)
	}

	folders, err := filepath.Glob(s.path("run", "*", "dead-letters"))
	s.must(err)
	s.has(s.tideway("dead-letters", folders[0]), `count +2 +late`)
	s.refused("holds no run and no dead letters", "dead-letters", "./counts")
	s.must(os.WriteFile(filepath.Join(folders[0], "z.jsonl"), []byte(`{"record":{},"version":2}`+"\n"), 0o600))
	s.refused("z.jsonl line 1 is from a newer Tideway", "dead-letters", "./run", "--step", "views", "--export", "newer")
	if _, err := os.Stat(s.path("newer")); err == nil {
		t.Error("a refused export left a file")
	}
}
