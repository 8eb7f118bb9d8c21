package state

import (
	"bytes"
	"io/fs"
	"os"
	"testing"
	"time"
)

// lookUp begins to read a block, and returns the rest of that read.
func lookUp(t *testing.T, disk *Disk, at stored) func() ([]byte, error) {
	t.Helper()
	values := disk.values.(*badgerValues)
	db, err := values.db()
	must(t, err)
	txn := db.NewTransactionAt(written, false)
	item, err := txn.Get(diskKey(at.id))
	must(t, err)
	return func() ([]byte, error) {
		defer txn.Discard()
		return values.appendValue(nil, txn, item)
	}
}

func TestTheSpaceOfAFewLargeBlocksIsFreed(t *testing.T) {
	dir := t.TempDir()
	s := shelf{disk: NewDisk(dir)}
	defer func() { must(t, s.disk.Close()) }()
	block := bytes.Repeat([]byte("tideway!"), 1<<17)
	kept, err := s.put(block)
	must(t, err)
	for range 5 * valueLogSize / len(block) {
		at, err := s.put(block)
		must(t, err)
		must(t, s.flush())
		s.delete(at)
	}
	must(t, s.flush())
	finishRead := lookUp(t, s.disk, kept)
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if got, err := s.get(nil, kept); err != nil || !bytes.Equal(got, block) {
			t.Fatalf("the live block is lost: %v", err)
		}
		logs, err := fs.Glob(os.DirFS(dir), "*.vlog")
		if must(t, err); len(logs) <= 2 && logs[0] != "000001.vlog" {
			break
		} else if time.Since(began) > 2*time.Minute {
			t.Fatalf("one live block takes %q", logs)
		}
	}
	if got, err := finishRead(); err != nil || !bytes.Equal(got, block) {
		t.Errorf("a read that the collector overtook has lost the block: %v", err)
	}
}
