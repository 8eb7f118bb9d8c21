package worker

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/tideway/tideway/internal/pause"
)

// keepHouse deletes old binaries and logs.
func (w *worker) keepHouse() {
	for ok := true; ok; ok = pause.For(w.life, 10*time.Minute) {
		if err := errors.Join(w.binaries.sweep(time.Now()), removeOlder(string(w.logs), time.Now().Add(-logRetention))); err != nil {
			w.Log.Warn("cannot clean up the data folder", "error", err)
		}
	}
}

// removeOlder deletes the files of a folder that were last touched before a time.
func removeOlder(dir string, before time.Time) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if info, gone := e.Info(); gone == nil && info.ModTime().Before(before) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}
