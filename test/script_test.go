//go:build unix

package test

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tideway/tideway/internal/devcluster"
)

// Each script has an address and a secret of its own, so `tideway dev &` gives it a cluster.
func TestScripts(t *testing.T) {
	s := newShell(t)
	env := s.userEnv()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(e *testscript.Env) error {
			address := devcluster.FreeAddress(t.Context())
			e.Vars = append(slices.Concat(e.Vars, env), "TIDEWAY_ADDRESS="+address, "TIDEWAY_LISTEN="+address, "TIDEWAY_SECRET_FILE="+filepath.Join(e.WorkDir, "secret"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"until": until},
	})
}

// until PATTERN PROGRAM ARGUMENTS… runs a program again and again, until it prints a match.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for began := time.Now(); ts.Exec(args[1], args[2:]...) != nil || !pattern.MatchString(ts.ReadFile("stdout")); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > patience {
			ts.Fatalf("gave up waiting for %q", args[0])
		}
	}
}

// userEnv is that of someone who has installed tideway and Go. Builds have this
// test's own settings, so that they find their packages in the cache.
func (s *shell) userEnv() []string {
	s.Helper()
	checkout, err := filepath.Abs("..")
	s.must(err)
	env := []string{"PATH=" + binaries + string(os.PathListSeparator) + os.Getenv("PATH"), "BIN=" + binaries, "CHECKOUT=" + checkout, "GOPROXY=off"}

	names := []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOFLAGS", "CGO_ENABLED"}
	values, err := exec.CommandContext(s.Context(), "go", append([]string{"env"}, names...)...).Output()
	s.must(err)
	for i, value := range strings.SplitN(strings.TrimSuffix(string(values), "\n"), "\n", len(names)) {
		env = append(env, names[i]+"="+value)
	}

	info, err := buildinfo.ReadFile(binary("tideway"))
	s.must(err)
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-trimpath", Value: "true"}) {
		env = append(env, "TIDEWAY_ENGINE="+checkout)
	}
	return env
}
