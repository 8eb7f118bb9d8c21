package blob

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
)

// A bucket is a store under a prefix in S3.
type bucket struct {
	client   minio.Core
	name     string
	prefix   string // empty, or ends in "/"
	location string
}

func (b *bucket) URL() string { return b.location }

// path is how people and [Tree] know a key.
func (b *bucket) path(key string) string { return "s3://" + b.name + "/" + key }

func (b *bucket) key(name string) (string, error) {
	if !fs.ValidPath(name) {
		return "", fmt.Errorf("%q is not a name inside %s: %w", name, b.path(b.prefix), fs.ErrInvalid)
	}
	return b.prefix + name, nil
}

// explain names the key, and gives S3's refusals the file system's errors.
func (b *bucket) explain(key string, err error) error {
	switch refusal := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case refusal.Code == minio.NoSuchBucket:
		err = fmt.Errorf("there is no such bucket; create it first: %w", fs.ErrInvalid)
	case refusal.StatusCode == http.StatusNotFound:
		err = fs.ErrNotExist
	case refusal.StatusCode == http.StatusForbidden:
		err = fmt.Errorf("%w (%s); give keys that allow this, in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
			"~/.aws/credentials or the URL, or add ?credentials=role", fs.ErrPermission, refusal.Code)
	}
	return fmt.Errorf("%s: %w", b.path(key), err)
}

func status(err error) int { return minio.ToErrorResponse(err).StatusCode }

func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	key, err := b.key(name)
	if err != nil {
		return err
	}
	return b.explain(key, b.put(ctx, key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{}))
}

// put uses one request: a kill leaves no parts behind, and a condition holds.
func (b *bucket) put(ctx context.Context, key string, data io.Reader, size int64, options minio.PutObjectOptions) error {
	options.DisableMultipart = true
	_, err := b.client.Client.PutObject(ctx, b.name, key, data, size, options)
	return err
}

// Create gathers the file on the local disk, since a request must state its size.
func (b *bucket) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	key, err := b.key(name)
	if err != nil {
		return err
	}
	// Not every S3 server honours the condition below.
	if _, err := b.client.StatObject(ctx, b.name, key, minio.StatObjectOptions{}); status(err) != http.StatusNotFound {
		return b.explain(key, err)
	}
	file, err := os.CreateTemp("", "tideway-upload-")
	if err != nil {
		return err
	}
	defer draft{file}.discard()
	_ = os.Remove(file.Name()) // where the system allows it, not even a kill leaves the file
	if err := write(file); err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	var ifAbsent minio.PutObjectOptions
	ifAbsent.SetMatchETagExcept("*")
	if err := b.put(ctx, key, io.NewSectionReader(file, 0, size), size, ifAbsent); status(err) != http.StatusPreconditionFailed {
		return b.explain(key, err)
	}
	return nil
}

// Sweep has nothing to do: an unfinished request leaves nothing.
func (b *bucket) Sweep(context.Context) error { return nil }

func (b *bucket) Get(ctx context.Context, name string, off, n int64) ([]byte, error) {
	key, err := b.key(name)
	if err != nil {
		return nil, err
	}
	body, err := b.get(ctx, key, "", off, n)
	if err != nil {
		return nil, b.explain(key, err)
	}
	data, err := io.ReadAll(body)
	return data, b.explain(key, errors.Join(err, body.Close()))
}

// get asks for n bytes, or all if n is negative, of one version if etag is set.
func (b *bucket) get(ctx context.Context, key, etag string, off, n int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if etag != "" {
		options.Set("If-Match", `"`+etag+`"`)
	}
	switch {
	case n == 0:
		_, err := b.client.StatObject(ctx, b.name, key, options)
		return http.NoBody, err
	case n > 0:
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", off, off+n-1))
	case off > 0:
		options.Set("Range", fmt.Sprintf("bytes=%d-", off))
	}
	body, _, _, err := b.client.GetObject(ctx, b.name, key, options)
	if status(err) == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, nil
	}
	return body, err
}

func (b *bucket) List(ctx context.Context, folder string) ([]string, error) {
	var names []string
	err := b.each(ctx, b.prefix+folder, func(o minio.ObjectInfo) { names = append(names, o.Key[len(b.prefix):]) })
	slices.Sort(names)
	return names, err
}

// each visits the objects under a folder, but not those that stand for folders.
func (b *bucket) each(ctx context.Context, folder string, visit func(minio.ObjectInfo)) error {
	for o := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: asPrefix(folder), Recursive: true}) {
		if o.Err != nil {
			return b.explain(folder, o.Err)
		}
		if !strings.HasSuffix(o.Key, "/") {
			visit(o)
		}
	}
	return ctx.Err() // the listing just stops when ctx ends
}

func asPrefix(folder string) string {
	if folder == "" || strings.HasSuffix(folder, "/") {
		return folder
	}
	return folder + "/"
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	key, err := b.key(name)
	if err != nil {
		return err
	}
	if err := b.explain(key, b.client.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{})); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
