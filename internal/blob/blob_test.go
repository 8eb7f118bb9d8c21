package blob

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

func open(t *testing.T, location string) Store {
	t.Helper()
	s, err := Open(location)
	must(t, err)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantList(t *testing.T, s Store, folder string, want ...string) {
	t.Helper()
	if got, err := s.List(t.Context(), folder); err != nil || !slices.Equal(got, want) {
		t.Errorf("List(%q) = %q, %v; want %q", folder, got, err, want)
	}
}

// testStore checks the Store contract on an empty location.
func testStore(t *testing.T, location string) {
	s, ctx := open(t, location), t.Context()
	wantList(t, s, "")
	for _, name := range []string{"a/b/c", "a-z", "a/d", "ab/e"} {
		must(t, s.Put(ctx, name, []byte("old")))
		must(t, s.Put(ctx, name, []byte("0123456789")))
	}
	wantList(t, s, "", "a-z", "a/b/c", "a/d", "ab/e")
	wantList(t, s, "a", "a/b/c", "a/d")
	wantList(t, s, "missing")
	wantList(t, open(t, s.URL()), "ab", "ab/e")
	wantList(t, open(t, Join(location, "a", "b")), "", "c")

	for _, c := range []struct {
		off, n int64
		want   string
	}{{0, -1, "0123456789"}, {7, -1, "789"}, {0, 1, "0"}, {2, 3, "234"}, {8, 5, "89"}, {3, 0, ""}, {10, 1, ""}, {12, -1, ""}} {
		if got, err := s.Get(ctx, "a/d", c.off, c.n); err != nil || string(got) != c.want {
			t.Errorf("Get(%d, %d) = %q, %v; want %q", c.off, c.n, got, err, c.want)
		}
	}
	must(t, s.Delete(ctx, "a/b/c"))
	must(t, s.Delete(ctx, "a/b/c"))
	if _, err := s.Get(ctx, "a/b/c", 0, -1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Get of a deleted file: %v", err)
	}
	must(t, s.Put(ctx, "empty", nil))
	if got, err := s.Get(ctx, "empty", 0, -1); err != nil || len(got) != 0 {
		t.Errorf("Get of an empty file = %q, %v", got, err)
	}
	if err := s.Put(ctx, "../out", nil); !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("Put outside the store: %v", err)
	}
}

func TestFolderIsAStore(t *testing.T) { testStore(t, filepath.Join(t.TempDir(), "not", "yet")) }

func TestListHidesDraftsAndRemovesStaleOnes(t *testing.T) {
	dir := t.TempDir()
	fresh, stale := filepath.Join(dir, draftPrefix+"fresh"), filepath.Join(dir, draftPrefix+"stale")
	must(t, errors.Join(os.WriteFile(fresh, nil, 0o600), os.WriteFile(stale, nil, 0o600)))
	must(t, os.Chtimes(stale, time.Time{}, time.Now().Add(-2*staleAfter)))
	wantList(t, open(t, dir), "")
	if left, _ := filepath.Glob(filepath.Join(dir, "*")); !slices.Equal(left, []string{fresh}) {
		t.Errorf("left %q, want only the fresh draft", left)
	}
}

func TestPutSurvivesDeleteEmptyingItsFolder(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	var wg sync.WaitGroup
	for w := range 4 {
		wg.Go(func() {
			name := fmt.Sprint("a/b/", w)
			for range 25 {
				if err := errors.Join(s.Put(t.Context(), name, nil), s.Delete(t.Context(), name)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v; want an empty store", left, err)
	}
}

// testCreate has a rival take the name while a file is being written.
func testCreate(t *testing.T, location string) {
	s, err := OpenOutlet(location)
	must(t, err)
	create := func(content string, meanwhile func() error) error {
		return s.Create(t.Context(), "a/b", func(w io.Writer) error {
			_, err := io.WriteString(w, content)
			return errors.Join(err, meanwhile())
		})
	}
	if err := create("broken", func() error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed write gave %v", err)
	}
	wantList(t, s, "")
	must(t, create("slow", func() error { return create("rival", func() error { return nil }) }))
	must(t, create("late", func() error { return io.ErrClosedPipe }))
	if got, err := s.Get(t.Context(), "a/b", 0, -1); err != nil || string(got) != "rival" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFolderCreatesOnlyIfAbsent(t *testing.T) { testCreate(t, t.TempDir()) }
