// Package blob is the one door to a job's durable storage.
package blob

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

// A Store holds immutable files under slash-separated names. A missing file
// gives an error that wraps fs.ErrNotExist.
type Store interface {
	// Put stores a whole file, or replaces it, atomically and durably.
	Put(ctx context.Context, name string, data []byte) error
	// Get reads n bytes from offset off, or to the end if n is negative. It
	// returns fewer only if the file ends first.
	Get(ctx context.Context, name string, off, n int64) ([]byte, error)
	// List returns the sorted names of all files under a folder, at any depth.
	// The folder "" is the whole store.
	List(ctx context.Context, folder string) ([]string, error)
	// Delete removes a file. A missing one is no error.
	Delete(ctx context.Context, name string) error
	// URL returns what Open needs to reach this store again.
	URL() string
}

// Open returns the store at a location. It touches nothing.
func Open(location string) (Store, error) {
	if strings.Contains(location, "://") {
		return nil, fmt.Errorf("storage %q: want a folder", location)
	}
	dir, err := filepath.Abs(location)
	return folder(dir), err
}

// Join returns the location of a folder inside another location.
func Join(location string, names ...string) string {
	return filepath.Join(location, filepath.Join(names...))
}
