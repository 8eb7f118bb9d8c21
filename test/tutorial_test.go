//go:build unix

package test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/wire"
)

// looking matches commands that change nothing, which a reader repeats until they show what the page does.
var looking = regexp.MustCompile(`\A((sort|tideway (nodes|status|state|why|dashboard|dead-letters)).*\n)+\z`)

// The page's sh blocks go to one bash as they are, but for the port. A text block
// is what the block before it prints, and a diff block an edit of main.go.
func TestTheTutorialDoesWhatItSays(t *testing.T) {
	s := newShell(t)
	s.dir = s.path("It's my [1st] $folder, é*?")
	s.must(os.Mkdir(s.dir, 0o700))
	page := strings.ReplaceAll(read(t, "../docs/tutorial.md"), "127.0.0.1:7520", devcluster.FreeAddress(t.Context()))
	run := s.bash()
	blocks := codeBlocks(page)
	for i, b := range blocks {
		switch b.language {
		case "diff":
			s.write("orders/main.go", s.patch(read(t, s.path("orders/main.go")), b.text))
		case "sh":
			var shown string
			if i+1 < len(blocks) && blocks[i+1].language == "text" {
				shown = blocks[i+1].text
			}
			for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
				printed, ok := run(b.text)
				if ok && shows(printed, shown) {
					break
				} else if !looking.MatchString(b.text) || time.Since(began) > patience {
					logged, _ := run("cat cluster.log\n")
					t.Fatalf("%ssucceeded: %v, and printed:\n%s\nThe page shows:\n%s\nThe nodes logged:\n%s", b.text, ok, printed, shown, logged)
				}
			}
		}
	}
}

// shows reports whether the lines shown were printed, in that order. Spacing may differ, and … is anything.
func shows(printed, shown string) bool {
	var pattern string
	for line := range strings.Lines(shown) {
		words := strings.Join(strings.Fields(regexp.QuoteMeta(line)), " +")
		pattern += `^ *` + strings.ReplaceAll(words, "…", ".*") + `$(?s:.*)`
	}
	return regexp.MustCompile("(?m)" + pattern).MatchString(printed)
}

// patch applies a diff of one hunk that only adds lines.
func (s *shell) patch(text, diff string) string {
	s.Helper()
	var before, after string
	for line := range strings.Lines(diff) {
		if after += line[1:]; line[0] != '+' {
			before += line[1:]
		}
	}
	if strings.Count(text, before) != 1 {
		s.Fatalf("there is no one place for:\n%s", diff)
	}
	return strings.Replace(text, before, after, 1)
}

// bash starts a shell, which ends with the test, as does all that it started. The
// function has it run some lines, and reports whether each succeeded.
func (s *shell) bash() func(lines string) (printed string, ok bool) {
	cmd := exec.CommandContext(s.Context(), "bash")
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(append(wire.WithoutSettings(os.Environ()), s.userEnv()...), "TIDEWAY_SECRET_FILE="+s.path("secret"))
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	in, err := cmd.StdinPipe()
	s.must(err)
	out, err := cmd.StdoutPipe()
	s.must(err)
	s.must(cmd.Start())
	s.Cleanup(func() { _ = cmd.Wait() }) // It was killed.

	verdicts := bufio.NewReader(out)
	_, err = io.WriteString(in, "top=$PWD; trap 'ok=false' ERR\n")
	s.must(err)
	return func(lines string) (printed string, ok bool) {
		s.Helper()
		defer time.AfterFunc(patience, func() { _ = cmd.Cancel() }).Stop() // The verdict is then missing.
		_, err := fmt.Fprintf(in, "ok=true; {\n%s} < /dev/null > \"$top/printed\" 2>&1; echo $ok\n", lines)
		s.must(err)
		if _, err := fmt.Fscanln(verdicts, &ok); err != nil {
			s.Errorf("bash has hung or ended: %v", err)
		}
		return read(s.T, s.path("printed")), ok
	}
}
