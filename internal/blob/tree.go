package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Tree reads files that other programs wrote. Its paths are slash-separated,
// hold no secret, and read as users write them: "logs/a.csv", "s3://logs/a.csv".
// A missing path gives an error that wraps fs.ErrNotExist.
type Tree interface {
	// Stat describes a file, or a folder where the tree has real ones.
	Stat(ctx context.Context, path string) (Info, error)
	// Walk lists the files under a folder that want accepts, by their names
	// within it. It may spare itself the folders that want refuses.
	Walk(ctx context.Context, dir string, want func(name string, isDir bool) bool) ([]Info, error)
	// Open opens a file, which stays readable until ctx ends.
	Open(ctx context.Context, path string) (File, Info, error)
}

// A File is an open file of a [Tree]. It seeks from the start only.
type File interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// Info describes a file or folder of a [Tree].
type Info struct {
	Path     string
	IsDir    bool
	Size     int64
	Modified time.Time
	// Version differs when the content does.
	Version string
}

// OpenTree returns the tree that holds a location, and the location's path in
// it. It touches nothing.
func OpenTree(location string) (Tree, string, error) {
	if !isURL(location) {
		return disk{}, filepath.ToSlash(filepath.Clean(location)), nil
	}
	b, err := openBucket(location)
	if err != nil {
		return nil, "", err
	}
	return objects{b}, b.path(strings.TrimSuffix(b.prefix, "/")), nil
}

// disk is the tree of the local file system. It follows symbolic links.
type disk struct{}

func describe(path string, info fs.FileInfo) Info {
	return Info{path, info.IsDir(), info.Size(), info.ModTime(), fmt.Sprint(info.Size(), "@", info.ModTime().UnixNano())}
}

func (disk) Stat(_ context.Context, path string) (Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return Info{}, fmt.Errorf("%s is a pipe or device, which cannot be read again after a crash; save it to a file, or read standard input: %w", path, fs.ErrInvalid)
	}
	return describe(path, info), nil
}

func (disk) Walk(ctx context.Context, dir string, want func(string, bool) bool) ([]Info, error) {
	var found []Info
	var visit func(name string, above []fs.FileInfo) error
	visit = func(name string, above []fs.FileInfo) error {
		full := filepath.ToSlash(filepath.Join(dir, name))
		info, err := os.Stat(full)
		switch {
		case err != nil:
			return err
		case info.Mode().IsRegular() && want(name, false):
			found = append(found, describe(full, info))
			return nil
		case !info.IsDir(), name != "" && !want(name, true):
			return nil
		case slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
			return nil // a link back up
		}
		entries, err := os.ReadDir(full)
		if err != nil {
			return err
		}
		for _, e := range entries {
			if child := path.Join(name, e.Name()); want(child, false) || want(child, true) {
				if err := visit(child, append(above, info)); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
		}
		return ctx.Err()
	}
	err := visit("", nil)
	return found, err
}

func (disk) Open(_ context.Context, path string) (File, Info, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Info{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, Info{}, errors.Join(err, file.Close())
	}
	return file, describe(path, info), nil
}
