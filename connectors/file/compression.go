package file

import (
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A compression is known by the end of a file's name.
type compression struct {
	ext    string
	reader func(io.Reader) (io.ReadCloser, error)
	writer func(io.Writer) (io.WriteCloser, error)
}

// maxWindow is the most memory that a zstd file may ask for, as in the zstd command.
const maxWindow = 128 << 20

var (
	gzipped = &compression{
		ext:    ".gz",
		reader: func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) },
		writer: func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	}
	zstandard = &compression{
		ext: ".zst",
		reader: func(r io.Reader) (io.ReadCloser, error) {
			d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
			if err != nil {
				return nil, err
			}
			return d.IOReadCloser(), nil
		},
		writer: func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) },
	}
)

// compressionOf returns nil for a plain file.
func compressionOf(name string) *compression {
	switch strings.ToLower(path.Ext(name)) {
	case gzipped.ext:
		return gzipped
	case zstandard.ext:
		return zstandard
	}
	return nil
}

// content returns what a file holds, decompressed. The file is not read until
// the result is, and stays the caller's to close.
func content(name string, file io.Reader) io.Reader {
	if c := compressionOf(name); c != nil {
		return &inflater{compression: c, file: file}
	}
	return file
}

// An inflater runs no goroutine, so it needs no Close.
type inflater struct {
	*compression
	file io.Reader
	out  io.Reader
}

func (i *inflater) Read(p []byte) (int, error) {
	if i.out == nil {
		out, err := i.reader(i.file)
		if err != nil {
			return 0, err
		}
		i.out = out
	}
	return i.out.Read(p)
}
