package damage

import (
	"path/filepath"
	"testing"

	"github.com/tideway/tideway/runtime/process"
)

// On S3, a write that timed out and was repeated can land once more, at any time.
func TestWritesThatLandLateRollNoRunBack(t *testing.T) {
	storage := t.TempDir()
	crash(t, storage, append([][][]byte{{[]byte("garbage")}}, numbers(0, total)...))
	late := files(t, storage)
	for _, fresh := range []bool{false, true} {
		cfg := config(storage, 1)
		cfg.Fresh = fresh
		must(t, finish(t, cfg, &table{parcels: map[string][]int64{}}))
		want, _, err := process.StoredRun(t.Context(), storage)
		must(t, err)
		for name, content := range late {
			replace(t, filepath.Join(storage, name), content)
		}
		if got, _, err := process.StoredRun(t.Context(), storage); err != nil || got != want {
			t.Errorf("with Fresh %v, the run went from %v to %v: %v", fresh, want, got, err)
		}
	}
}
