package file

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/stream/driver"
)

// settling is how long a new file must stay as it is to pass for finished.
const settling = time.Second

// Follow watches the folder or glob for ever, and reads each file once, when it
// has not changed for a second. A writer that may pause for longer should use
// a name ending in ".tmp", and rename the file when it is whole. A file is known
// by its path, and must stay until it has been read.
func (in Input[T]) Follow() Input[T] {
	in.watch, in.logs = &watch{now: time.Now}, nil
	return in
}

// A watch remembers the files of the last listing.
type watch struct {
	now  func() time.Time
	mu   sync.Mutex
	seen map[string]sighting
}

type sighting struct {
	version string
	since   time.Time
	offered bool
}

// settled lists the files that are ready to be read.
func (w *watch) settled(ctx context.Context, tree blob.Tree, where string) ([]blob.Info, error) {
	files, err := find(ctx, tree, where)
	if err != nil {
		return nil, err
	}
	if len(files) == 1 && files[0].Path == where {
		return nil, driver.Fatal(fmt.Errorf("%s is a file, and Follow watches a folder or glob for new ones; to read a file as it grows, use Tail", where))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	now, last := w.now(), w.seen
	w.seen = make(map[string]sighting, len(files))
	var ready []blob.Info
	for _, f := range files {
		s := last[f.Path]
		if s.version != f.Version {
			if s.offered {
				slog.Warn("an input file changed after it was taken as finished, and the change may never be read; "+
					"write it under a .tmp name and rename it, or use Tail", "file", f.Path)
			}
			s.version, s.since = f.Version, now
		}
		// The first test serves for a file whose clock runs ahead of ours.
		if now.Sub(s.since) >= settling || now.Sub(f.Modified) >= settling {
			s.offered = true
			ready = append(ready, f)
		}
		w.seen[f.Path] = s
	}
	return ready, nil
}
