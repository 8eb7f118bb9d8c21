// Package blob is the one door to a job's durable storage.
package blob

import (
	"context"
	"fmt"
	"io"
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

// An Outlet is a store that other programs read from while it is written.
type Outlet interface {
	Store
	// Create stores what write produces, atomically and durably, unless the
	// name is taken: then it changes nothing, and is no error.
	Create(ctx context.Context, name string, write func(io.Writer) error) error
	// Sweep removes the unfinished files of Create. One still under way fails.
	Sweep(ctx context.Context) error
}

// Open returns the store at a location. It touches nothing.
func Open(location string) (Store, error) { return OpenOutlet(location) }

// OpenOutlet is [Open] for a job's output.
func OpenOutlet(location string) (Outlet, error) {
	if strings.Contains(location, "://") {
		return nil, fmt.Errorf("storage %q: want a folder", location)
	}
	dir, err := filepath.Abs(location)
	return folder(dir), err
}

// Redact returns a location without its secrets and settings, to show to people.
func Redact(location string) string { return location }

// Join returns the location of a folder inside another location.
func Join(location string, names ...string) string {
	return filepath.Join(location, filepath.Join(names...))
}
