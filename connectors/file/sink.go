package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/stream/driver"
)

// partPrefix opens the name of every file of output.
const partPrefix = "part-"

// An Output is a sink that writes files. Make one with [Sink].
type Output[T any] struct {
	claim       *claim
	format      framing.Codec[T]
	layout      *framing.Layout[T]
	config      driver.SinkConfig
	compression *compression
	partition   func(T) []string
	err         error
}

// Sink writes records into a folder, exactly once. A file appears whole, after
// its records are committed, and never changes. Names that start with "." or
// "_" are not output. A folder that holds another run's output is refused.
//
// Each task starts a new file after 5 seconds or 128 MiB.
func Sink[T any](dir string, f format.Format[T]) Output[T] {
	out := Output[T]{format: f, config: driver.SinkConfig{SealBytes: 128 << 20, SealAfter: 5 * time.Second}}
	if dir == "" {
		out.err = errors.New("the output path is empty; name a folder")
	} else if out.err = framing.Validate(f); out.err == nil {
		out.layout = new(framing.Of(f))
		out.claim = &claim{shown: blob.Redact(dir)}
		out.claim.store, out.err = blob.OpenOutlet(dir)
	}
	return out
}

// RollAfter ends a file at the first checkpoint at which it is d old. Its
// records wait in the job's storage till then. Zero is every checkpoint.
func (out Output[T]) RollAfter(d time.Duration) Output[T] {
	if out.config.SealAfter = d; d == 0 {
		out.config.SealAfter = time.Nanosecond
	}
	return out
}

// RollAtSize ends a file once its records take so many bytes, before
// compression and over all partitions.
func (out Output[T]) RollAtSize(bytes int64) Output[T] {
	out.config.SealBytes = bytes
	return out
}

// Gzip compresses the files with gzip.
func (out Output[T]) Gzip() Output[T] {
	out.compression = gzipped
	return out
}

// Zstd compresses the files with Zstandard.
func (out Output[T]) Zstd() Output[T] {
	out.compression = zstandard
	return out
}

// PartitionBy puts each record in the nested folders that by names, such as
// {"day=2026-01-02", "country=DK"}. Any text is safe: what a folder's name
// cannot hold, or would hide it, is escaped as in a URL.
func (out Output[T]) PartitionBy(by func(T) []string) Output[T] {
	out.partition = by
	return out
}

// Validate reports settings that cannot work.
func (out Output[T]) Validate() error {
	switch {
	case out.err != nil:
		return out.err
	case out.config.SealAfter < 0:
		return fmt.Errorf("RollAfter(%v): the age cannot be negative", out.config.SealAfter)
	case out.config.SealBytes <= 0:
		return fmt.Errorf("RollAtSize(%d): the size must be positive", out.config.SealBytes)
	case out.compression != nil && out.layout.Table != nil:
		return fmt.Errorf("%s files compress themselves; leave out Gzip and Zstd", out.layout.Ext)
	}
	return nil
}

// Config says when a file ends.
func (out Output[T]) Config() driver.SinkConfig { return out.config }

// Prepare claims the folder for the run, and removes unfinished files.
func (out Output[T]) Prepare(ctx context.Context, run driver.Run) error {
	if err := out.Validate(); err != nil {
		return driver.Fatal(err)
	}
	return fatalIfLasting(out.claim.take(ctx, run))
}

// Encode appends v's stored form: its partition, then its bytes. The partition
// is there even if empty, so that an upgrade may add or drop PartitionBy.
func (out Output[T]) Encode(dst []byte, v T) ([]byte, error) {
	var folders []string
	if out.partition != nil {
		folders = out.partition(v)
	}
	stored, err := appendPartition(dst, folders)
	if err == nil {
		stored, err = out.layout.Append(out.format, stored, v)
	}
	if err != nil {
		return dst, err
	}
	return stored, nil
}

// Shape names the format and the compression. That is part of a file's name, so
// under another a parcel could be written twice.
func (out Output[T]) Shape() string {
	switch {
	case out.layout == nil:
		return ""
	case out.compression != nil:
		return out.layout.Shape + ", compressed as " + out.compression.ext
	}
	return out.layout.Shape
}

// Show renders a stored record, less its partition.
func (out Output[T]) Show(stored []byte) string {
	_, record := cutPartition(stored)
	return out.layout.Show(out.format, record)
}

// Deliver writes a file for each of the parcel's partitions, unless it is there.
func (out Output[T]) Deliver(ctx context.Context, p *driver.Parcel[[]byte]) error {
	if err := out.claim.check(ctx); err != nil {
		return err
	}
	name := partPrefix + p.ID + out.layout.Ext
	if out.compression != nil {
		name += out.compression.ext
	}
	return eachPartition(p.Each, groupBytes, func(folder string, records framing.Records) error {
		err := out.claim.store.Create(ctx, folder+name, func(w io.Writer) error { return out.write(w, records) })
		if err != nil {
			return fmt.Errorf("writing %s to %s: %w", folder+name, out.claim.shown, err)
		}
		return nil
	})
}

func (out Output[T]) write(w io.Writer, records framing.Records) error {
	if out.compression == nil {
		return out.layout.Write(w, records)
	}
	compressor, err := out.compression.writer(w)
	if err != nil {
		return err
	}
	return errors.Join(out.layout.Write(compressor, records), compressor.Close())
}
