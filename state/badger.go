package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dustin/go-humanize"
)

// badgerValues keeps values in Badger, which is opened by the first write.
type badgerValues struct {
	dir     string
	log     *badger.Logger
	db      func() (*badger.DB, error)
	opened  atomic.Bool
	closing chan struct{}
	running sync.WaitGroup

	// mapping is read-locked by writing and collecting, in which Badger may map or unmap
	// a file of its value log. It is locked by whatever needs those files to stand still.
	mapping sync.RWMutex
	// touched counts the bytes of that log that may have become resident.
	touched atomic.Int64
	// live counts the bytes of all values, and dead those deleted since the last compact.
	live, dead atomic.Int64
	deletions  atomic.Uint64
}

// Badger maps its files, so a full disk kills the process with no error to
// catch. All that makes it write checks first: spilling and collecting stop while
// reserve is still free, and closing needs closingRoom.
const reserve, closingRoom = 4 * valueLogSize, valueLogSize

const valueLogSize = 32 << 20

// written is the version of every value, as none is written twice. If Badger chose it, each read
// would wait for other tasks' writes, and search every level of the tree. Deletions have rising
// versions, which Badger needs so that collecting does not bring their values back.
const written = 1

func newBadgerValues(dir string, log *badger.Logger) *badgerValues {
	d := &badgerValues{dir: dir, log: log, closing: make(chan struct{})}
	d.db = sync.OnceValues(d.open)
	return d
}

func (d *badgerValues) open() (*badger.DB, error) {
	if err := errors.Join(os.RemoveAll(d.dir), os.MkdirAll(d.dir, 0o700)); err != nil {
		return nil, err
	}
	if err := d.checkRoom(0); err != nil {
		return nil, err
	}
	// Blocks go to the value log, and the tree holds only their numbers. A small
	// tree compacts often, which is how Badger learns what is garbage.
	db, err := badger.OpenManaged(badger.DefaultOptions(d.dir).WithLogger(*d.log).WithMetricsEnabled(false).
		WithDetectConflicts(false).WithCompression(options.None).WithBlockCacheSize(0).
		WithValueThreshold(256).WithValueLogFileSize(valueLogSize).
		WithMemTableSize(2 << 20).WithNumMemtables(3).WithBaseTableSize(1 << 20).WithBaseLevelSize(4 << 20).
		WithNumCompactors(2).WithNumLevelZeroTables(2).WithBlockSize(1 << 10).
		WithVerifyValueChecksum(true).WithChecksumVerificationMode(options.OnBlockRead))
	if err != nil {
		return nil, fmt.Errorf("open Badger in %s: %w", d.dir, err)
	}
	db.SetDiscardTs(math.MaxInt64)
	d.opened.Store(true)
	d.running.Go(func() { d.collect(db) })
	return db, nil
}

// collect frees the space of deleted blocks, which Badger never does unasked.
func (d *badgerValues) collect(db *badger.DB) {
	for pause := time.Second; ; {
		select {
		case <-d.closing:
			return
		case <-time.After(pause):
		}
		if d.dead.Load() >= max(valueLogSize, d.live.Load()) && d.checkRoom(0) == nil {
			d.compact(db)
		}
		d.mapping.RLock()
		collected := d.checkRoom(0) == nil && db.RunValueLogGC(0.7) == nil
		d.mapping.RUnlock()
		if pause = time.Second; collected {
			pause = 0
			d.touch(valueLogSize)
		}
	}
}

// compact has Badger learn what is garbage. By itself it does so after some 100,000
// writes, which of large blocks are many gigabytes. Dropping a prefix is its one call
// that compacts the memtable, and no write may be under way.
func (d *badgerValues) compact(db *badger.DB) {
	d.mapping.Lock()
	defer d.mapping.Unlock()
	unused, batch := diskKey(math.MaxUint64), db.NewWriteBatchAt(written)
	if errors.Join(batch.Set(unused, nil), batch.Flush()) == nil && db.DropPrefix(unused) == nil {
		d.dead.Store(0)
	}
}

func (d *badgerValues) checkRoom(bytes int64) error {
	free, err := freeSpace(d.dir)
	if err == nil && free < reserve+bytes {
		err = fmt.Errorf("the disk of %s has only %s free, of which %s must stay so, and state has outgrown --memory: free some space, or raise --memory",
			d.dir, humanize.IBytes(uint64(free)), humanize.IBytes(reserve))
	}
	return err
}

func (d *badgerValues) close() error {
	close(d.closing)
	d.running.Wait()
	var err error
	if free, unknown := freeSpace(d.dir); d.opened.Load() && (free >= closingRoom || unknown != nil) {
		db, _ := d.db()
		err = db.Close()
	}
	return errors.Join(err, os.RemoveAll(d.dir))
}

func diskKey(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

func (d *badgerValues) write(writes []write, bytes int) error {
	db, err := d.db()
	if err == nil {
		err = d.checkRoom(int64(bytes))
	}
	if err != nil {
		return err
	}
	defer d.touch(bytes)
	d.mapping.RLock()
	defer d.mapping.RUnlock()
	batch := db.NewManagedWriteBatch()
	defer batch.Cancel()
	var freed int
	for _, w := range writes {
		freed += w.freed
		if w.data == nil {
			err = batch.DeleteAt(diskKey(w.id), written+d.deletions.Add(1))
		} else {
			err = batch.SetEntryAt(badger.NewEntry(diskKey(w.id), w.data), written)
		}
		if err != nil {
			return fmt.Errorf("spill to Badger: %w", err)
		}
	}
	d.live.Add(int64(bytes - freed))
	d.dead.Add(int64(freed))
	return batch.Flush()
}

func (d *badgerValues) read(dst []byte, id uint64) ([]byte, error) {
	db, err := d.db()
	if err != nil {
		return nil, err
	}
	const around = 64 << 10 // Linux maps this much about a page that is read.
	before := len(dst)
	txn := db.NewTransactionAt(written, false)
	defer txn.Discard()
	item, err := txn.Get(diskKey(id))
	if err == nil {
		dst, err = d.appendValue(dst, txn, item)
	}
	d.touch(len(dst) - before + around)
	return dst, err
}

// appendValue reads what a look-up found. Badger gives an empty value, and no error,
// both for one that fails its checksum and for one that collect has moved since the
// look-up. A second look-up, with collect held off, tells them apart.
func (d *badgerValues) appendValue(dst []byte, txn *badger.Txn, item *badger.Item) ([]byte, error) {
	before := len(dst)
	add := func(v []byte) error { dst = append(dst, v...); return nil }
	if err := item.Value(add); err != nil || len(dst) > before {
		return dst, err
	}
	d.mapping.Lock()
	defer d.mapping.Unlock()
	item, err := txn.Get(item.Key())
	if err == nil {
		err = item.Value(add)
	}
	if err == nil && len(dst) == before {
		err = fmt.Errorf("%s is damaged: check its disk, and start the job again", d.dir)
	}
	return dst, err
}

// touch keeps the mapped value log from making all spilled state resident.
func (d *badgerValues) touch(bytes int) {
	const most = 12 << 20
	if n := d.touched.Add(int64(bytes)); n >= most && d.touched.CompareAndSwap(n, 0) {
		d.mapping.Lock()
		defer d.mapping.Unlock()
		releaseMapped(d.dir, ".vlog")
	}
}
