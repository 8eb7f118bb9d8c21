package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A folder is a store in the local file system, at an absolute path.
type folder string

func (f folder) URL() string { return string(f) }

// path refuses a name that would lead out of the folder.
func (f folder) path(name string) (string, error) {
	if name == "" {
		return string(f), nil
	}
	local := filepath.FromSlash(name)
	if !filepath.IsLocal(local) {
		return "", fmt.Errorf("%q is not a name inside %s: %w", name, f, fs.ErrInvalid)
	}
	return filepath.Join(string(f), local), nil
}

func (f folder) Put(_ context.Context, name string, data []byte) error {
	path, err := f.path(name)
	if err != nil {
		return err
	}
	d, err := newDraft(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer d.discard()
	if _, err := d.Write(data); err != nil {
		return err
	}
	return d.publish(path, os.Rename)
}

// Create keeps its drafts at the top, where Sweep finds them without a walk.
func (f folder) Create(_ context.Context, name string, write func(io.Writer) error) error {
	path, err := f.path(name)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(path); err == nil {
		return syncDir(filepath.Dir(path)) // its writer may have died just short of this
	}
	d, err := newDraft(string(f))
	if err != nil {
		return err
	}
	defer d.discard()
	if err := write(d); err != nil {
		return err
	}
	if dir := filepath.Dir(path); dir != string(f) {
		if err := makeDir(dir); err != nil {
			return err
		}
	}
	return d.publish(path, linkIfAbsent)
}

func linkIfAbsent(from, to string) error {
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	// FAT and many network mounts have no links. There, of two writers that
	// both found the name free, the later one wins.
	return os.Rename(from, to)
}

func (f folder) Sweep(context.Context) error {
	entries, err := os.ReadDir(string(f))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), draftPrefix) {
			_ = os.Remove(filepath.Join(string(f), e.Name())) // Windows refuses one that is still open
		}
	}
	return err
}

func (f folder) Get(_ context.Context, name string, off, n int64) ([]byte, error) {
	path, err := f.path(name)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if left := max(0, info.Size()-off); n < 0 || n > left {
		n = left
	}
	data := make([]byte, n)
	got, err := file.ReadAt(data, off)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:got], nil
}

// List also removes the drafts that killed processes left long ago.
func (f folder) List(ctx context.Context, under string) ([]string, error) {
	dir, err := f.path(under)
	if err != nil {
		return nil, err
	}
	var names []string
	// The trailing separator follows a folder that is a symbolic link.
	err = filepath.WalkDir(dir+string(filepath.Separator), func(path string, e fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case e.IsDir():
			return ctx.Err()
		case strings.HasPrefix(e.Name(), draftPrefix):
			removeIfStale(path, e)
		default:
			name, err := filepath.Rel(string(f), path)
			names = append(names, filepath.ToSlash(name))
			return err
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// Delete also removes the folders that it leaves empty, short of the store's own.
func (f folder) Delete(_ context.Context, name string) error {
	path, err := f.path(name)
	if err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Unlike os.Remove, Rmdir never unlinks a symbolic link.
	for dir := filepath.Dir(path); len(dir) > len(f) && syscall.Rmdir(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}
