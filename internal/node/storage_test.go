package node

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/tideway/tideway/internal/blob"
)

// ailing fails its first reads.
type ailing struct {
	blob.Store
	errs []error
}

func (a *ailing) Get(ctx context.Context, name string, off, n int64) (_ []byte, err error) {
	if len(a.errs) == 0 {
		return a.Store.Get(ctx, name, off, n)
	}
	err, a.errs = a.errs[0], a.errs[1:]
	return nil, err
}

func TestANodeWaitsOutAnOutageOfStorageButNotARefusal(t *testing.T) {
	store, err := blob.Open(t.TempDir())
	if err == nil {
		err = Mark(t.Context(), store, "ours")
	}
	if err != nil {
		t.Fatal(err)
	}
	down := errors.New("the storage is down")
	if err := Sees(t.Context(), &ailing{store, []error{down, down}}, "ours"); err != nil {
		t.Errorf("after an outage: %v", err)
	}
	if err := Sees(t.Context(), &ailing{store, []error{down, fs.ErrPermission}}, "ours"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("after a refusal: %v", err)
	}
}
