package sim

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tideway/tideway/internal/blob"
)

const savepoints = "savepoints"

// storage is a disk that all share. As in a real folder, a change shows at once, and
// outlasts a power cut only once a Put has synced the folder that it is in.
type storage struct {
	files map[string][]byte
	// unsynced has, by folder, what a power cut would bring back. Nil is no file.
	unsynced map[string]map[string][]byte
}

// set changes a file or, given nil, deletes it.
func (s *storage) set(file string, data []byte) {
	dir := path.Dir(file)
	if s.unsynced[dir] == nil {
		s.unsynced[dir] = map[string][]byte{}
	}
	if _, ok := s.unsynced[dir][file]; !ok {
		s.unsynced[dir][file] = s.files[file]
	}
	if s.files[file] = data; data == nil {
		delete(s.files, file)
	}
}

func (s *storage) dropUnsynced() {
	for _, changes := range s.unsynced {
		maps.Copy(s.files, changes)
	}
	clear(s.unsynced)
	maps.DeleteFunc(s.files, func(_ string, data []byte) bool { return data == nil })
}

func (s *storage) durable(file string) bool {
	old, changed := s.unsynced[path.Dir(file)][file]
	return s.files[file] != nil && (!changed || old != nil)
}

// A folder is a store in storage, free of faults, for a caller that holds the lock.
type folder struct {
	*storage
	location string
}

func (f folder) URL() string             { return f.location }
func (f folder) path(name string) string { return path.Join(f.location, name) }

func (f folder) Put(_ context.Context, name string, data []byte) error {
	f.set(f.path(name), append([]byte{}, data...))
	return nil
}

func (f folder) Get(_ context.Context, name string, off, n int64) ([]byte, error) {
	data, ok := f.files[f.path(name)]
	if !ok {
		return nil, fmt.Errorf("%s: %w", f.path(name), fs.ErrNotExist)
	}
	if data = data[min(off, int64(len(data))):]; n >= 0 {
		data = data[:min(n, int64(len(data)))]
	}
	return bytes.Clone(data), nil
}

func (f folder) List(_ context.Context, under string) (names []string, _ error) {
	prefix := f.path(under) + "/"
	for file := range f.files {
		if strings.HasPrefix(file, prefix) {
			names = append(names, file[len(f.location)+1:])
		}
	}
	slices.Sort(names)
	return names, nil
}

func (f folder) Delete(_ context.Context, name string) error {
	f.set(f.path(name), nil)
	return nil
}

// A store is a folder as an actor reaches it.
type store struct {
	folder
	actor *actor
}

func (a *actor) open(location string) blob.Store { return store{folder{&a.storage, location}, a} }

func (s store) op(verb, name string) op {
	area, _, _ := strings.Cut(name, "/")
	if strings.Contains(s.location, savepoints) {
		area = "savepoint"
	} else if strings.Contains(name, "-fences/") {
		area = "fence"
	}
	return op(verb + " " + area)
}

func (s store) Put(ctx context.Context, name string, data []byte) error {
	data = bytes.Clone(data) // It may land after the caller has reused it.
	err := act(s.actor, s.op("put", name), name, func() error { return s.folder.Put(ctx, name, data) })
	if err == nil {
		s.actor.locked(func() { delete(s.unsynced, path.Dir(s.path(name))) })
	}
	return err
}

func (s store) Get(ctx context.Context, name string, off, n int64) ([]byte, error) {
	return s.actor.call(s.op("get", name), name, func() ([]byte, error) { return s.folder.Get(ctx, name, off, n) })
}

func (s store) List(ctx context.Context, under string) ([]string, error) {
	return s.actor.call(list, under, func() ([]string, error) { return s.folder.List(ctx, under) })
}

func (s store) Delete(ctx context.Context, name string) error {
	return act(s.actor, s.op("delete", name), name, func() error {
		s.actor.checkDeletion(s.path(name))
		return s.folder.Delete(ctx, name)
	})
}
