package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/minio/minio-go/v7"
)

// objects is the tree of a whole bucket.
type objects struct{ bucket *bucket }

func (t objects) key(path string) (string, error) {
	key, ok := strings.CutPrefix(path, t.bucket.path(""))
	if !ok {
		return "", fmt.Errorf("%s is not in %s: %w", path, t.bucket.path(""), fs.ErrNotExist)
	}
	return key, nil
}

func (t objects) describe(o minio.ObjectInfo) Info {
	return Info{Path: t.bucket.path(o.Key), Size: o.Size, Modified: o.LastModified, Version: strings.Trim(o.ETag, `"`)}
}

func (t objects) Stat(ctx context.Context, path string) (Info, error) {
	key, err := t.key(path)
	if err != nil || key == "" {
		return Info{Path: path, IsDir: true}, err
	}
	o, err := t.bucket.client.StatObject(ctx, t.bucket.name, key, minio.StatObjectOptions{})
	return t.describe(o), t.bucket.explain(key, err)
}

func (t objects) Walk(ctx context.Context, dir string, want func(string, bool) bool) ([]Info, error) {
	folder, err := t.key(dir)
	if err != nil {
		return nil, err
	}
	var found []Info
	err = t.bucket.each(ctx, folder, func(o minio.ObjectInfo) {
		if want(o.Key[len(asPrefix(folder)):], false) {
			found = append(found, t.describe(o))
		}
	})
	return found, err
}

func (t objects) Open(ctx context.Context, path string) (File, Info, error) {
	info, err := t.Stat(ctx, path)
	if err != nil {
		return nil, Info{}, err
	}
	key, err := t.key(path)
	get := func(off, n int64) (io.ReadCloser, error) {
		body, err := t.bucket.get(ctx, key, info.Version, off, n)
		return body, t.bucket.explain(key, err)
	}
	return &object{get: get}, info, err
}

// An object reads one version of a key, in a single request until it is sought.
type object struct {
	get    func(off, n int64) (io.ReadCloser, error)
	offset int64
	body   io.ReadCloser // at offset, or nil
}

func (o *object) Read(p []byte) (int, error) {
	if o.body == nil {
		body, err := o.get(o.offset, -1)
		if err != nil {
			return 0, err
		}
		o.body = body
	}
	n, err := o.body.Read(p)
	o.offset += int64(n)
	return n, err
}

func (o *object) Seek(offset int64, whence int) (int64, error) {
	if whence != io.SeekStart {
		return 0, errors.ErrUnsupported
	}
	o.offset = offset
	return offset, o.Close()
}

func (o *object) ReadAt(p []byte, off int64) (n int, err error) {
	body, err := o.get(off, int64(len(p)))
	if err != nil {
		return 0, err
	}
	defer func() { _ = body.Close() }()
	// io.ReadFull would report the object's end and a broken connection alike.
	for got := 0; n < len(p) && err == nil; n += got {
		got, err = body.Read(p[n:])
	}
	if n == len(p) {
		err = nil
	}
	return n, err
}

func (o *object) Close() error {
	body := o.body
	if o.body = nil; body == nil {
		return nil
	}
	return body.Close()
}
