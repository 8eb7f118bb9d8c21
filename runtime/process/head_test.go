package process

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/tideway/tideway/internal/blob"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A stalling store gives up on one of its writes, which can be made to land later.
type stalling struct {
	blob.Store
	left int
	land func() error
}

func (s *stalling) Put(ctx context.Context, name string, data []byte) error {
	put := func() error { return s.Store.Put(ctx, name, data) }
	if s.left--; s.left >= 0 {
		return put()
	}
	s.land = put
	return fs.ErrPermission // It is not tried again.
}

// opened returns a new process's ledger, and the head that it finds.
func opened(t *testing.T, store blob.Store) (*ledger, head) {
	t.Helper()
	l := &ledger{store: store}
	h, err := l.read(t.Context())
	must(t, err)
	return l, h
}

func TestNoWriteOfADeadProcessUndoesACommit(t *testing.T) {
	const writes = 5 // those of a process's first two commits
	for n := range writes * writes {
		store, err := blob.Open(t.TempDir())
		must(t, err)
		dead := []*stalling{{Store: store, left: n / writes}, {Store: store, left: n % writes}}
		for _, s := range dead {
			for l, _ := opened(t, s); l.write(t.Context(), head{Run: "dead"}) == nil; {
			}
		}
		l, _ := opened(t, store)
		must(t, l.write(t.Context(), head{Run: "live"}))
		for _, s := range dead {
			must(t, s.land())
			if _, h := opened(t, store); h.Run != "live" {
				t.Fatalf("after writes %d and %d landed late, the head is %+v", n/writes, n%writes, h)
			}
		}
		must(t, l.write(t.Context(), head{Run: "live"}))
		if names, err := store.List(t.Context(), ""); err != nil || !slices.Equal(names, []string{recordName(l.serial), copyName}) {
			t.Fatalf("the storage holds %v: %v", names, err)
		}
	}
}

func TestALostRecordIsNotTakenForAnOlderOne(t *testing.T) {
	store, err := blob.Open(t.TempDir())
	must(t, err)
	l, _ := opened(t, store)
	must(t, l.write(t.Context(), head{Run: "older"}))
	older, err := store.Get(t.Context(), recordName(l.serial), 0, -1)
	must(t, err)
	must(t, l.write(t.Context(), head{Run: "newer"}))
	lost := recordName(l.serial)
	must(t, store.Delete(t.Context(), lost))
	for _, name := range []string{recordName(l.serial - 1), lost} {
		must(t, store.Put(t.Context(), name, older))
		if h, err := (&ledger{store: store}).read(t.Context()); !strings.Contains(fmt.Sprint(err), blob.Show(store, lost)+" is damaged or missing") {
			t.Errorf("with the older record as %s, read %+v: %v", name, h, err)
		}
	}
}
