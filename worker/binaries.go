package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/node"
)

// binaryRetention is how long a binary stays after its last use.
const binaryRetention = time.Hour

// binaries is the folder of job binaries that this worker has fetched.
type binaries struct {
	dir string

	mu sync.Mutex
	// known has those that were checked since the worker started. They are
	// written without a sync, so no other file is trusted.
	known map[string]*binary
}

type binary struct {
	users int // under the folder's lock

	mu    sync.Mutex
	whole bool
}

// fetch returns the path of a binary, which stays until it is released.
func (b *binaries) fetch(ctx context.Context, storage blob.Store, sum string) (path string, release func(), err error) {
	path = filepath.Join(b.dir, filepath.Base(sum))
	file := b.use(sum, +1)
	release = func() { b.use(sum, -1) }
	file.mu.Lock()
	defer file.mu.Unlock()
	if _, err := os.Stat(path); err != nil || !file.whole {
		if err := download(ctx, storage, sum, path); err != nil {
			release()
			return "", nil, fmt.Errorf("cannot fetch the job's binary: %w", err)
		}
		file.whole = true
	}
	return path, release, nil
}

func (b *binaries) use(sum string, users int) *binary {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.known[sum] == nil {
		b.known[sum] = &binary{}
	}
	b.known[sum].users += users
	b.touch(sum, time.Now())
	return b.known[sum]
}

func (b *binaries) touch(sum string, now time.Time) {
	_ = os.Chtimes(filepath.Join(b.dir, filepath.Base(sum)), now, now) // It may not have been fetched yet.
}

func download(ctx context.Context, storage blob.Store, sum, path string) error {
	const piece = 4 << 20
	draft, hash := path+".new", sha256.New()
	for at, more := int64(0), true; more; at += piece {
		var data []byte
		err := blob.Persist(ctx, func(ctx context.Context) (err error) {
			data, err = storage.Get(ctx, node.BinaryFile(sum), at, piece)
			return err
		})
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is missing: submit or upgrade with the binary again", blob.Show(storage, node.BinaryFile(sum)))
		} else if err == nil {
			err = extend(draft, at, data)
		}
		if err != nil {
			return err
		}
		hash.Write(data)
		more = len(data) == piece
	}
	if hex.EncodeToString(hash.Sum(nil)) != sum {
		return fmt.Errorf("%s is damaged: delete it, and submit or upgrade with the binary again", blob.Show(storage, node.BinaryFile(sum)))
	}
	return os.Rename(draft, path)
}

// extend makes data the end of an executable file, from an offset. No process
// is forked meanwhile: it would hold the file open for writing, and such a file
// cannot be run.
func extend(path string, at int64, data []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o700)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, at)
	return errors.Join(err, file.Truncate(at+int64(len(data))), file.Close())
}

// sweep deletes the binaries that have been idle for long.
func (b *binaries) sweep(now time.Time) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for sum, file := range b.known {
		if file.users > 0 {
			b.touch(sum, now)
		}
	}
	return removeOlder(b.dir, now.Add(-binaryRetention))
}

func newBinaries(dir string) *binaries { return &binaries{dir: dir, known: map[string]*binary{}} }
