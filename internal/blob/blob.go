// Package blob is the one door to files in a local folder or in S3: a job's
// durable storage, its input and its output.
package blob

import (
	"context"
	"io"
	"path"
	"path/filepath"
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
	// URL returns what Open needs to reach this store again, secrets
	// included. Show people what [Redact] makes of it.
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

// Open returns the store at a location: a folder, or
//
//	s3://[KEY:SECRET@]BUCKET/PREFIX[?endpoint=URL&region=NAME&credentials=role]
//
// Without keys in the URL, those of the AWS_* variables or the shared
// credentials file are used. Only credentials=role asks a metadata service.
// Open touches nothing.
func Open(location string) (Store, error) { return OpenOutlet(location) }

// OpenOutlet is [Open] for a job's output.
func OpenOutlet(location string) (Outlet, error) {
	if !isURL(location) {
		dir, err := filepath.Abs(location)
		return folder(dir), err
	}
	b, err := openBucket(location)
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Join returns the location of a folder inside another location.
func Join(location string, names ...string) string {
	if !isURL(location) {
		return filepath.Join(location, filepath.Join(names...))
	}
	u, err := parseS3(location)
	if err != nil {
		return location // for Open to refuse
	}
	u.Path, u.RawPath = path.Join("/", u.Path, path.Join(names...)), ""
	return u.String()
}

// Redact returns a location without its keys and settings, for a message.
func Redact(location string) string {
	if !isURL(location) {
		return location
	}
	u, err := parseS3(location)
	if err != nil {
		return "(malformed URL)"
	}
	return "s3://" + u.Host + u.Path
}

// Show returns where a store's file is, for a message.
func Show(s Store, name string) string { return Redact(Join(s.URL(), name)) }
