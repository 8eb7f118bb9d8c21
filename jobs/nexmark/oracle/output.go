package oracle

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// ReadCounts returns the answer that the page view job wrote to a folder.
func ReadCounts(dir string) (string, error) {
	type count struct {
		Page  string
		End   time.Time
		Views int64
	}
	var got digest
	err := eachRow(dir, func(c count) error {
		got.add(text(c.Page), c.End.UnixMilli(), c.Views)
		return nil
	})
	return got.String(), err
}

// Read returns the answer that the nexmark job wrote to a folder: the sum of its digests.
func Read(dir string) (string, error) {
	type summary struct {
		Rows   uint64
		Digest string
	}
	var got digest
	err := eachRow(dir, func(s summary) error {
		sum, err := strconv.ParseUint(s.Digest, 16, 64)
		got.rows += s.Rows
		got.sum += sum
		return err
	})
	return got.String(), err
}

// eachRow reads the committed JSON Lines under dir: every file whose name, and
// whose folders' names, start with neither "." nor "_".
func eachRow[Row any](dir string, visit func(Row) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := path != dir && strings.ContainsAny(entry.Name()[:1], "._")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
			return nil
		}
		if err := eachRowIn(path, visit); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

func eachRowIn[Row any](path string, visit func(Row) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	for rows := json.NewDecoder(f); ; {
		var row Row
		if err := rows.Decode(&row); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
}
