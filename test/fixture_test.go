//go:build unix

package test

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

var record = flag.Bool("record", false, "write the fixtures of a new format, if it has none")

// The fixtures hold what an earlier release stored for a half-finished probe,
// and its output so far. Every release has to go on from all of them.
const fixtureVersion = "v1"

func TestStoredFormatsStillRestore(t *testing.T) {
	for kind, k := range map[string]struct{ record, restore func(*shell) }{
		"savepoint":   {recordSavepoint, restoreSavepoint},
		"coordinator": {recordCoordinator, restoreCoordinator},
	} {
		t.Run(kind, func(t *testing.T) {
			s := newShell(t)
			if newest := fmt.Sprintf("testdata/%s-%s.zip", kind, fixtureVersion); *record {
				k.record(s)
				s.pack(newest)
			}
			fixtures, err := filepath.Glob("testdata/" + kind + "-*.zip")
			if err != nil || len(fixtures) == 0 {
				t.Fatal("no fixtures:", err)
			}
			for _, fixture := range fixtures {
				archive, err := zip.OpenReader(fixture)
				s.must(err)
				s := &shell{T: t, dir: t.TempDir()}
				s.must(errors.Join(os.CopyFS(s.dir, archive), archive.Close()))
				k.restore(s)
			}
		})
	}
}

func recordSavepoint(s *shell) {
	c := s.cluster("cluster", 1, 1)
	c.submit("job", 2)
	c.advances("job", 0)
	c.tideway("stop", "job", "--to", "savepoint")
	c.Close()
	s.must(os.RemoveAll(s.path("cluster")))
}

func restoreSavepoint(s *shell) {
	c := s.cluster("cluster", 1, 2)
	c.tideway(submitting("job", 3, append([]string{"--from", "savepoint"}, probe("job")...)...)...)
	c.finish("job")
}

// recordCoordinator leaves a snapshot, with commands after it.
func recordCoordinator(s *shell) {
	c := s.cluster("cluster", 1, 1)
	c.tideway(submitting("job", 2, append([]string{"--checkpoint-interval", "1ms"}, probe("job")...)...)...)
	c.eventually("a snapshot", func() bool {
		return len(first(filepath.Glob(filepath.Join(c.Coordinators[0].Data, "snapshots", "*[0-9]")))) > 0
	})
	c.Close()
	for _, name := range []string{"storage/binaries", "worker-1", "worker-1.log", "coordinator-1.log", "secret"} {
		s.must(os.RemoveAll(s.path("cluster", name)))
	}
}

// The fixture has no binary, so an upgrade brings one.
func restoreCoordinator(s *shell) {
	c := s.cluster("cluster", 1, 1)
	if j := c.job("job"); j.Newest().GetRecords() == 0 {
		s.Fatalf("the job's record is %v", j)
	}
	c.tideway(append([]string{"upgrade", "job", binary("probe")}, probe("job")...)...)
	c.finish("job")
}

func (s *shell) pack(name string) {
	s.Helper()
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	s.must(err)
	archive := zip.NewWriter(file)
	s.must(errors.Join(archive.AddFS(os.DirFS(s.dir)), archive.Close(), file.Close()))
}
