// Package file reads and writes files, in a local folder or at an s3:// URL.
package file

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/stream/driver"
)

// partSize is how much of a large file one split reads. Checkpoints depend on it.
const partSize = 64 << 20

// An Input is a source of the records in files. Make one with [Source].
type Input[T any] struct {
	tree     blob.Tree
	path     string
	layout   framing.Layout[T]
	partSize int64  // 0 reads files whole
	watch    *watch // set by Follow
	logs     *logs  // set by Tail
	err      error
}

// Source reads a file, every file under a folder, or those that a glob matches,
// once. In a glob, "**" stands for any number of folders. Folders and wildcards
// pass over names that start with "." or "_" or end in ".tmp".
//
// Files that end in ".gz" or ".zst" are decompressed. Others, if the format
// allows, are read in parts of 64 MiB, each a split with its own order and watermark.
func Source[T any](path string, f format.Format[T]) Input[T] {
	in := Input[T]{partSize: partSize}
	if path == "" {
		in.err = errors.New("the input path is empty; name a file, folder or glob")
	} else if in.err = framing.Validate(f); in.err == nil {
		in.layout = framing.Of(f)
		in.tree, in.path, in.err = blob.OpenTree(path)
	}
	return in
}

// Whole makes each file one split however large, for jobs that rely on its order.
func (in Input[T]) Whole() Input[T] {
	in.partSize = 0
	return in
}

// Validate reports settings that cannot work.
func (in Input[T]) Validate() error {
	switch {
	case in.err != nil || in.logs == nil:
		return in.err
	case strings.HasPrefix(in.path, "s3://"):
		return errors.New("an object in S3 never grows, so it cannot be tailed; use Follow")
	case in.layout.Table != nil:
		return fmt.Errorf("a %s file cannot be read as it grows; use Follow", in.layout.Ext)
	}
	return nil
}

// Bounded reports whether the input has an end.
func (in Input[T]) Bounded() bool { return in.watch == nil && in.logs == nil }

// Splits lists the files and their parts, or the logs to tail.
func (in Input[T]) Splits(ctx context.Context) ([]driver.Split, error) {
	if err := in.Validate(); err != nil {
		return nil, driver.Fatal(err)
	}
	list := findSome
	if in.logs != nil {
		splits, err := in.logs.splits(ctx, in.tree, in.path)
		return splits, fatalIfLasting(err)
	} else if in.watch != nil {
		list = in.watch.settled
	}
	files, err := list(ctx, in.tree, in.path)
	var splits []driver.Split
	for _, f := range files {
		splits = append(splits, in.parts(f)...)
	}
	return splits, fatalIfLasting(err)
}

// parts cuts at fixed offsets, so that a file keeps its splits when it grows.
func (in Input[T]) parts(f blob.Info) []driver.Split {
	whole := driver.Split{ID: f.Path, Start: position{}.String(), Size: f.Size, Version: f.Version}
	compressed := compressionOf(f.Path) != nil
	if compressed || in.layout.Table != nil {
		whole.Size = 0 // offsets do not count the file's bytes
	}
	if compressed || in.partSize == 0 || !in.layout.Lines && in.layout.Table == nil {
		return []driver.Split{whole}
	}
	var parts []driver.Split
	for from := int64(0); from == 0 || from < f.Size; from += in.partSize {
		p, part := position{From: from, At: from, To: from + in.partSize}, whole
		if in.layout.Table != nil {
			p.At = 0
		}
		part.ID += p.suffix()
		part.Start = p.String()
		part.Size = max(0, min(in.partSize, whole.Size-from))
		parts = append(parts, part)
	}
	return parts
}

// Open reads a split from a position.
func (in Input[T]) Open(ctx context.Context, split, pos string) (driver.Reader[T], error) {
	if err := in.Validate(); err != nil {
		return nil, driver.Fatal(err)
	}
	if in.logs != nil {
		return openTail(in.layout, split, pos)
	}
	var p position
	if _, err := fmt.Sscanf(pos, positionForm, &p.At, &p.From, &p.To); err != nil {
		return nil, foreignPosition(split, pos)
	}
	r, err := openReader(ctx, in.tree, in.layout, split, p)
	return r, fatalIfLasting(err)
}

// A position is how far a file, or a part of one, has been read.
type position framing.Range

const positionForm = "%d in %d-%d"

func (p position) String() string { return fmt.Sprintf(positionForm, p.At, p.From, p.To) }

// suffix tells a later part of a file from the first, in a split's ID.
func (p position) suffix() string {
	if p.From == 0 {
		return ""
	}
	return "@" + strconv.FormatInt(p.From, 10)
}

func foreignPosition(split, pos string) error {
	return driver.Fatal(fmt.Errorf("%s: the saved position %q is from another kind of source; give this step a new name", split, pos))
}

// fatalIfLasting marks the failures that no retry mends.
func fatalIfLasting(err error) error {
	if blob.Lasting(err) {
		return driver.Fatal(err)
	}
	return err
}
