package engine

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/stream"
)

// hesitant fails the first read of each file.
type hesitant struct {
	blob.Store
	tried sync.Map
}

func (h *hesitant) Get(ctx context.Context, name string, off, n int64) ([]byte, error) {
	if _, again := h.tried.LoadOrStore(name, true); !again {
		return nil, errors.New("the storage is down")
	}
	return h.Store.Get(ctx, name, off, n)
}

func TestARestoreAndASavepointWaitOutFailedReads(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for range 2 {
		a := r.start(settings{wrap: func(s blob.Store) blob.Store { return &hesitant{Store: s} }}, func(job *stream.Job) {
			in := stream.Read(job, "in", stream.Throttle(numbers(generate.Forever), 1000))
			stream.Write(tallies(in, "tallies"), "out", new(table[tally[int64]]).sink(exactlyOnce))
		})
		a.checkpointAfter(1)
		must(t, a.Savepoint(a.ctx, filepath.Join(t.TempDir(), "savepoint")))
		a.kill()
	}
}
