package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/stream/driver"
)

// A reader reads a finished file, or a part of one.
type reader[T any] struct {
	path   string
	file   *watchedFile
	cancel context.CancelFunc // interrupts the file
	cursor framing.Cursor[T]
	pos    position
	err    error // held back until the records before it are taken
}

func openReader[T any](ctx context.Context, tree blob.Tree, layout framing.Layout[T], split string, pos position) (driver.Reader[T], error) {
	r := &reader[T]{path: strings.TrimSuffix(split, pos.suffix()), pos: pos}
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	file, info, err := tree.Open(lifetime, r.path)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("an input file must stay until the job has read it: %w", err)
	}
	r.file, r.cancel = &watchedFile{File: file, size: info.Size}, cancel
	if layout.Table == nil {
		scanner := framing.NewScanner(layout, content(r.path, r.file), framing.Range(pos))
		r.cursor, scanner.Endless = scanner, compressionOf(r.path) != nil
	} else if r.cursor, err = layout.Table.Open(r.file, info.Size, pos.From, pos.To, pos.At); err != nil {
		return nil, errors.Join(r.explain(err), r.Close())
	}
	return r, nil
}

func (r *reader[T]) Read(ctx context.Context, b *driver.Batch[T]) (string, error) {
	defer context.AfterFunc(ctx, r.cancel)()
	room := b.Room()
	if r.err == nil {
		r.err = r.cursor.Read(b)
		r.pos.At = r.cursor.Offset()
	}
	switch {
	case r.err == io.EOF: //nolint:errorlint // a wrapped EOF is a failure
		return r.pos.String(), io.EOF
	case r.err == nil, b.Room() < room:
		return r.pos.String(), nil
	}
	return "", r.explain(r.err)
}

// explain names the file. It does not wrap, lest a broken connection's EOF end the split.
func (r *reader[T]) explain(err error) error {
	switch {
	case r.file.failed.Load():
		return fmt.Errorf("reading %s: %s", r.path, err.Error())
	case driver.IsFatal(err):
		return fmt.Errorf("%s: %w", r.path, err)
	}
	return driver.Fatal(fmt.Errorf("%s is damaged or cut short (%s); mend or remove it", r.path, err.Error()))
}

func (r *reader[T]) Close() error {
	defer r.cancel()
	return r.file.Close()
}

// A watchedFile notes its own failures, which may pass, to tell them from
// complaints about its content, which will not.
type watchedFile struct {
	blob.File
	size   int64
	failed atomic.Bool
}

func (f *watchedFile) note(n int, err error) (int, error) {
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		f.failed.Store(true)
	}
	return n, err
}

func (f *watchedFile) Read(p []byte) (int, error)              { return f.note(f.File.Read(p)) }
func (f *watchedFile) ReadAt(p []byte, off int64) (int, error) { return f.note(f.File.ReadAt(p, off)) }

// Seek takes offsets from the start only.
func (f *watchedFile) Seek(offset int64, whence int) (int64, error) {
	if offset > f.size {
		return 0, io.EOF
	}
	return f.File.Seek(offset, whence)
}
