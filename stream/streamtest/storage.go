package streamtest

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/stream"
)

// storage is the job's folder without its waits for the disk. It keeps the dead
// letters for the test.
type storage struct {
	blob.Store
	dir  string
	dead tray[stream.DeadLetter]
}

func (s *storage) wrap(folder blob.Store) blob.Store {
	s.Store = folder
	return s
}

func (s *storage) Put(_ context.Context, name string, data []byte) error {
	if path.Dir(name) == checkpoint.DeadFolder {
		return s.keep(name, data)
	}
	file := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}

// Delete leaves that to the end of the test, so a checkpoint can be read at any time.
func (s *storage) Delete(context.Context, string) error { return nil }

func (s *storage) keep(name string, file []byte) error {
	var letters []stream.DeadLetter
	for line := range bytes.Lines(file) {
		var l spool.StoredLetter
		if err := json.Unmarshal(line, &l); err != nil {
			return err
		}
		l.Record += string(l.Bytes)
		letters = append(letters, l.DeadLetter)
	}
	s.dead.put(name, letters)
	return nil
}
