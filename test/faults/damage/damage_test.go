// Package damage cuts, flips and deletes each file that a real run has stored. The
// job must then name the file and what to do, or else give the exact results.
package damage

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/state/inspect"
	"github.com/tideway/tideway/stream"
)

var places = flag.Int("places", 4, "at how many `bytes` to cut and to flip each file; a large number is every byte")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// harms yields a file cut short, with a bit flipped, and, as nil, missing.
func harms(whole []byte, places int) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		n := min(places, len(whole))
		for i := range n {
			at := i * (len(whole) - 1) / max(1, n-1)
			flipped := bytes.Clone(whole)
			flipped[at] ^= 1 << (i % 8)
			if !yield(fmt.Sprint("cut at ", at), whole[:at]) || !yield(fmt.Sprintf("bit %d flipped at %d", i%8, at), flipped) {
				return
			}
		}
		yield("missing", nil)
	}
}

func replace(t *testing.T, path string, content []byte) {
	t.Helper()
	if content == nil {
		must(t, os.Remove(path))
	} else {
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, content, 0o600))
	}
}

// files reads a folder, by name.
func files(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			all[name], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	}))
	return all
}

func TestDamageIsNamedOrHarmless(t *testing.T) {
	// Two attempts leave the journal's unread part in two series of segments.
	storage, savepoint := t.TempDir(), t.TempDir()
	crash(t, storage, append([][][]byte{{[]byte("garbage"), []byte("more garbage")}}, numbers(0, half+2*perSegment)...))
	crash(t, storage, numbers(half+2*perSegment, total))
	origin, _, err := process.StoredRun(t.Context(), storage)
	must(t, err)
	m, run, err := origin.Load(t.Context())
	must(t, err)
	to, err := blob.Open(savepoint)
	must(t, err)
	m.Stopped = true
	must(t, m.Export(t.Context(), run, to))

	t.Run("checkpoint", func(t *testing.T) {
		t.Parallel()
		sweep(t, storage, []string{"run.json", "commits/", "manifests/", "state/", "outbox/", "journal/"}, func(dir string) stream.Config {
			return config(dir, 1)
		})
	})
	t.Run("savepoint", func(t *testing.T) {
		t.Parallel()
		sweep(t, savepoint, []string{"manifest", "state/", "outbox/", "journal/"}, func(dir string) stream.Config {
			cfg := config(dir+"-run", 1)
			cfg.From = dir
			return cfg
		})
	})
	t.Run("dead letters", func(t *testing.T) {
		t.Parallel()
		sweepLetters(t, origin.Location)
	})
}

// sweep harms each file of a folder in turn, in a copy, and runs the job on that. Some
// damage must be noticed in each kind of file.
func sweep(t *testing.T, dir string, kinds []string, configure func(dir string) stream.Config) {
	stored, tried, noticed := files(t, dir), 0, 0
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		n := *places
		if name == "run.json" {
			n = len(stored[name]) // It is read first, so every byte is cheap.
		}
		for harm, content := range harms(stored[name], n) {
			// Mending takes a second run, so it is tried once for each file.
			named, err := try(t, dir, name, content, content == nil, configure)
			if tried++; err != nil {
				t.Errorf("%s, %s: %v", name, harm, err)
			} else if named {
				noticed++
				kinds = slices.DeleteFunc(kinds, func(kind string) bool { return strings.Contains(name, kind) })
			}
		}
	}
	if t.Logf("%d files, %d harms, %d named; the rest changed no result", len(stored), tried, noticed); len(kinds) > 0 {
		t.Errorf("no damage was noticed in %q", kinds)
	}
}

func try(t *testing.T, original, name string, content []byte, mend bool, configure func(string) stream.Config) (named bool, err error) {
	scratch := t.TempDir()
	defer func() { must(t, os.RemoveAll(scratch)) }()
	dir, out, rows := filepath.Join(scratch, "copy"), &table{parcels: map[string][]int64{}}, want()
	must(t, os.CopyFS(dir, os.DirFS(original)))
	path := filepath.Join(dir, name)
	replace(t, path, content)
	err = finish(t, configure(dir), out)
	if named = err != nil; named {
		// The name of a journal's segment ends in its size, which is lost with it.
		if content == nil && strings.Contains(name, "journal/") {
			path, _, _ = strings.CutLast(path, "-")
		}
		if !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "put back") {
			return true, fmt.Errorf("this does not name the file and what to do: %w", err)
		} else if got := out.rows(); slices.ContainsFunc(got, func(row int64) bool { return !slices.Contains(rows, row) }) {
			return true, fmt.Errorf("it delivered wrong rows before it failed: %v", got)
		} else if !mend {
			return true, nil
		}
		whole, err := os.ReadFile(filepath.Join(original, name))
		must(t, err)
		replace(t, filepath.Join(dir, name), whole)
		if err := finish(t, configure(dir), out); err != nil {
			return true, fmt.Errorf("with the file put back: %w", err)
		}
	}
	if got := out.rows(); !slices.Equal(got, rows) {
		return named, fmt.Errorf("it delivered %d rows, which are not the %d right ones", len(got), len(rows))
	}
	return named, nil
}

// sweepLetters harms every byte of a file of dead letters. Deleting one is the user's right.
func sweepLetters(t *testing.T, run string) {
	dir := t.TempDir()
	store, err := blob.Open(dir)
	must(t, err)
	stored := files(t, filepath.Join(run, checkpoint.DeadFolder))
	if len(stored) != 1 {
		t.Fatalf("there are %d files", len(stored))
	}
	for name, whole := range stored {
		path := filepath.Join(dir, checkpoint.DeadFolder, name)
		read := func(content []byte) error {
			replace(t, path, content)
			letters, err := inspect.WrittenLetters(t.Context(), store)
			must(t, err)
			return letters.Each(t.Context(), func(spool.StoredLetter) error { return nil })
		}
		if err := read(whole); err != nil || bytes.Count(whole, []byte("\n")) != 2 {
			t.Fatalf("%q: %v", whole, err)
		}
		for harm, content := range harms(whole, len(whole)) {
			if err := read(content); content != nil && (err == nil || !strings.Contains(err.Error(), path)) {
				t.Errorf("%s: %v", harm, err)
			}
		}
	}
}
