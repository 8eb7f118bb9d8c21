package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dustin/go-humanize"
)

// A Disk holds the blocks that a process's state has spilled. It is a working
// copy: nothing reads it after the attempt, so nothing in it is synced. Badger
// is opened by the first spill, which most jobs never reach.
type Disk struct {
	// Log, if set before the first spill, takes what Badger has to say.
	Log badger.Logger

	dir     string
	db      func() (*badger.DB, error)
	opened  atomic.Bool
	lastID  atomic.Uint64
	closing chan struct{}
	running sync.WaitGroup
}

// Badger maps its files, so a full disk kills the process with no error to
// catch. All that makes it write checks first: spilling and collecting stop while
// reserve is still free, and closing needs closingRoom.
const reserve, closingRoom = 4 * valueLogSize, valueLogSize

const valueLogSize = 32 << 20

// NewDisk returns a disk that takes over a folder, once it needs one.
func NewDisk(dir string) *Disk {
	d := &Disk{dir: dir, closing: make(chan struct{})}
	d.db = sync.OnceValues(d.open)
	return d
}

func (d *Disk) open() (*badger.DB, error) {
	if err := errors.Join(os.RemoveAll(d.dir), os.MkdirAll(d.dir, 0o700)); err != nil {
		return nil, err
	}
	if err := d.checkRoom(0); err != nil {
		return nil, err
	}
	// Blocks go to the value log, and the tree holds only their numbers. A small
	// tree compacts often, which is how Badger learns what is garbage.
	db, err := badger.Open(badger.DefaultOptions(d.dir).WithLogger(d.Log).WithMetricsEnabled(false).
		WithDetectConflicts(false).WithCompression(options.None).WithBlockCacheSize(0).
		WithValueThreshold(256).WithValueLogFileSize(valueLogSize).
		WithMemTableSize(2 << 20).WithNumMemtables(3).WithBaseTableSize(1 << 20).WithBaseLevelSize(4 << 20).
		WithNumCompactors(2).WithNumLevelZeroTables(2).WithBlockSize(1 << 10))
	if err != nil {
		return nil, fmt.Errorf("open Badger in %s: %w", d.dir, err)
	}
	d.opened.Store(true)
	d.running.Go(func() { d.collect(db) })
	return db, nil
}

// collect frees the space of deleted blocks, which Badger never does unasked.
func (d *Disk) collect(db *badger.DB) {
	for pause := time.Second; ; {
		select {
		case <-d.closing:
			return
		case <-time.After(pause):
		}
		if pause = time.Second; d.checkRoom(0) == nil && db.RunValueLogGC(0.7) == nil {
			pause = 0
		}
	}
}

func (d *Disk) checkRoom(bytes int64) error {
	free, err := freeSpace(d.dir)
	if err == nil && free < reserve+bytes {
		err = fmt.Errorf("the disk of %s has only %s free, of which %s must stay so, and state has outgrown --memory: free some space, or raise --memory",
			d.dir, humanize.IBytes(uint64(free)), humanize.IBytes(reserve))
	}
	return err
}

// Close removes the folder. No task may be running. If another program has left no
// room to close Badger, it stays open until the process ends.
func (d *Disk) Close() error {
	close(d.closing)
	d.running.Wait()
	var err error
	if free, unknown := freeSpace(d.dir); d.opened.Load() && (free >= closingRoom || unknown != nil) {
		db, _ := d.db()
		err = db.Close()
	}
	return errors.Join(err, os.RemoveAll(d.dir))
}

// A stored block is cut into values that fit the value log.
type stored struct {
	id   uint64
	size int
}

const valueSize = 4 << 20

func (s stored) values() uint64 { return uint64(s.size+valueSize-1) / valueSize }

func diskKey(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

// A shelf is one task's use of the disk. It batches writes.
type shelf struct {
	disk    *Disk
	waiting []write
	buffer  []byte
	bytes   int64
}

// A write without data deletes.
type write struct {
	id   uint64
	data []byte
}

// put copies a block, which is not empty.
func (s *shelf) put(block []byte) (stored, error) {
	const batch = 512 << 10
	var err error
	if len(s.buffer)+len(block) > cap(s.buffer) {
		err = s.flush()
		s.buffer = slices.Grow(s.buffer[:0], max(batch, len(block)))
	}
	at := stored{size: len(block)}
	at.id = s.disk.lastID.Add(at.values()) - at.values()
	for id := at.id; len(block) > 0; id++ {
		n := min(len(block), valueSize)
		s.buffer = append(s.buffer, block[:n]...)
		s.waiting = append(s.waiting, write{id, s.buffer[len(s.buffer)-n:]})
		block = block[n:]
	}
	s.bytes += int64(at.size)
	return at, err
}

func (s *shelf) delete(at stored) {
	for i := range at.values() {
		s.waiting = append(s.waiting, write{id: at.id + i})
	}
	s.bytes -= int64(at.size)
}

// flush makes earlier puts visible to get.
func (s *shelf) flush() error {
	if len(s.waiting) == 0 {
		return nil
	}
	db, err := s.disk.db()
	if err == nil {
		err = s.disk.checkRoom(int64(len(s.buffer)))
	}
	if err != nil {
		return err
	}
	batch := db.NewWriteBatch()
	defer batch.Cancel()
	for _, w := range s.waiting {
		if w.data == nil {
			err = batch.Delete(diskKey(w.id))
		} else {
			err = batch.Set(diskKey(w.id), w.data)
		}
		if err != nil {
			return fmt.Errorf("spill to Badger: %w", err)
		}
	}
	clear(s.waiting)
	s.waiting, s.buffer = s.waiting[:0], s.buffer[:0]
	return batch.Flush()
}

// get reads a flushed block over buf.
func (s *shelf) get(buf []byte, at stored) ([]byte, error) {
	db, err := s.disk.db()
	if err != nil {
		return nil, err
	}
	buf = buf[:0]
	err = db.View(func(txn *badger.Txn) error {
		for i := range at.values() {
			item, err := txn.Get(diskKey(at.id + i))
			if err == nil {
				err = item.Value(func(v []byte) error { buf = append(buf, v...); return nil })
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && len(buf) != at.size {
		err = fmt.Errorf("got %d of a block's %d bytes", len(buf), at.size)
	}
	if err != nil {
		return nil, fmt.Errorf("read spilled state from Badger: %w", err)
	}
	return buf, nil
}
