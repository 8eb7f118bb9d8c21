package blob

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

const (
	draftPrefix = ".draft-"
	// A draft untouched for staleAfter belongs to a dead process. Should its
	// writer wake after all, it fails to publish and nothing is harmed.
	staleAfter = 10 * time.Minute
)

// A draft is a hidden local file that takes its name only once it is whole.
type draft struct{ *os.File }

func newDraft(dir string) (draft, error) {
	for tries := 1; ; tries++ {
		file, err := os.OpenFile(filepath.Join(dir, draftPrefix+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
		// The folder can vanish again, when Delete finds it empty.
		if !errors.Is(err, fs.ErrNotExist) || tries == 100 {
			return draft{file}, err
		}
		if err := makeDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return draft{}, err
		}
	}
}

// publish makes the draft durable and has move give it its name.
func (d draft) publish(path string, move func(from, to string) error) error {
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return err
	}
	if err := move(d.Name(), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// discard removes whatever is left of the draft. List mends a failure.
func (d draft) discard() {
	_ = d.Close()
	_ = os.Remove(d.Name())
}

func removeIfStale(path string, e fs.DirEntry) {
	if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > staleAfter {
		_ = os.Remove(path) // a later List tries again
	}
}

// makeDir is os.MkdirAll, but its folders survive a power cut.
func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = makeDir(parent); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

// syncDir makes a folder's entries durable. Windows and some network file
// systems have no such call, and journal the entries themselves.
func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	if err = file.Sync(); errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = nil
	}
	return errors.Join(err, file.Close())
}
