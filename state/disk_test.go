package state

import (
	"bytes"
	"io/fs"
	"os"
	"testing"
	"time"
)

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
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if got, err := s.get(nil, kept); err != nil || !bytes.Equal(got, block) {
			t.Fatalf("the live block is lost: %v", err)
		}
		logs, err := fs.Glob(os.DirFS(dir), "*.vlog")
		if must(t, err); len(logs) <= 2 {
			return
		} else if time.Since(began) > 2*time.Minute {
			t.Fatalf("one live block takes %q", logs)
		}
	}
}
