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

// readCounts digests the rows that a page view job wrote.
func readCounts(dir string) (got digest, err error) {
	type count struct {
		Page  string
		End   time.Time
		Views int64
	}
	err = eachRow(dir, func(c count) error {
		got.add(text(c.Page), c.End.UnixMilli(), c.Views)
		return nil
	})
	return got, err
}

// readDigest adds up the digests that a generated workload wrote.
func readDigest(dir string) (got digest, err error) {
	type summary struct {
		Rows   uint64
		Digest string
	}
	err = eachRow(dir, func(s summary) error {
		sum, err := strconv.ParseUint(s.Digest, 16, 64)
		got.rows += s.Rows
		got.sum += sum
		return err
	})
	return got, err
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
