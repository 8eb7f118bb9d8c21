package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/stream/driver"
)

// find lists the files that a path names. A path that exists is never a glob.
func find(ctx context.Context, tree blob.Tree, where string) ([]blob.Info, error) {
	info, err := tree.Stat(ctx, where)
	if err == nil && !info.IsDir {
		return []blob.Info{info}, nil
	}
	dir, pattern := where, glob(nil)
	if wild := strings.IndexAny(where, "*?["); err != nil && wild >= 0 {
		cut := strings.LastIndexByte(where[:wild], '/') + 1
		dir, pattern = cmp.Or(where[:cut], "."), strings.Split(where[cut:], "/")
		if _, err := path.Match(where[cut:], ""); err != nil {
			return nil, fmt.Errorf("input %s does not exist, and is not a well-formed glob: %w", where, fs.ErrInvalid)
		}
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files, err := tree.Walk(ctx, dir, func(name string, isDir bool) bool {
		return pattern.matches(strings.Split(name, "/"), isDir)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("input %s: %w", where, fs.ErrNotExist)
	}
	return files, err
}

// findSome is find for an input that cannot be empty.
func findSome(ctx context.Context, tree blob.Tree, where string) ([]blob.Info, error) {
	files, err := find(ctx, tree, where)
	if err == nil && len(files) == 0 {
		err = driver.Fatal(fmt.Errorf(`no input files at %s (names that start with "." or "_" or end in ".tmp" are passed over)`, where))
	}
	return files, err
}

// A glob has a pattern for each level of folders. It takes all that lies
// below a folder that it matches.
type glob []string

// matches reports whether g takes a file, or might take one inside a folder.
func (g glob) matches(names []string, isDir bool) bool {
	switch {
	case len(g) == 0:
		return !slices.ContainsFunc(names, hidden)
	case len(names) == 0:
		return isDir
	case g[0] == "**":
		return g[1:].matches(names, isDir) || !hidden(names[0]) && g.matches(names[1:], isDir)
	}
	ok, _ := path.Match(g[0], names[0]) // find has checked the pattern
	return ok && (hidden(g[0]) || !hidden(names[0])) && g[1:].matches(names[1:], isDir)
}

// hidden reports whether a name is, by custom, of something unfinished or not data.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, ".tmp")
}
