package state

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/tideway/tideway/internal/segment"
)

// A Disk holds the blocks that a process's state has spilled. It is a working
// copy: nothing reads it after the attempt, so nothing in it is synced. Badger
// is opened by the first spill, which most jobs never reach.
type Disk struct {
	// Log, if set before the first spill, takes what Badger has to say.
	Log badger.Logger

	// An interface, or every job would compile Badger's generic types again.
	values interface {
		write(writes []write, bytes int) error
		read(dst []byte, id uint64) ([]byte, error)
		close() error
	}
	lastID atomic.Uint64
}

// NewDisk returns a disk that takes over a folder, once it needs one.
func NewDisk(dir string) *Disk {
	d := new(Disk)
	d.values = newBadgerValues(dir, &d.Log)
	return d
}

// Close removes the folder. No task may be running. If another program has left no
// room to close Badger, it stays open until the process ends.
func (d *Disk) Close() error { return d.values.close() }

// A stored block is cut into values that fit the value log.
type stored struct {
	id   uint64
	size int
}

const valueSize = 4 << 20

func (s stored) values() uint64 { return uint64(s.size+valueSize-1) / valueSize }

// A shelf is one task's use of the disk. It batches writes.
type shelf struct {
	disk    *Disk
	waiting []write
	buffer  []byte
	bytes   int64
}

// A write without data deletes, which frees some bytes.
type write struct {
	id    uint64
	data  []byte
	freed int
}

// put copies a block, which is not empty.
func (s *shelf) put(block []byte) (_ stored, err error) {
	const batch = 512 << 10
	at := stored{size: len(block)}
	at.id = s.disk.lastID.Add(at.values()) - at.values()
	for id := at.id; len(block) > 0 && err == nil; id++ {
		n := min(len(block), valueSize)
		if len(s.buffer)+n > cap(s.buffer) {
			err = s.flush()
			s.buffer = slices.Grow(s.buffer, max(batch, n))
		}
		s.buffer = append(s.buffer, block[:n]...)
		s.waiting = append(s.waiting, write{id: id, data: s.buffer[len(s.buffer)-n:]})
		block = block[n:]
	}
	s.bytes += int64(at.size)
	return at, err
}

func (s *shelf) delete(at stored) {
	for i := range at.values() {
		s.waiting = append(s.waiting, write{id: at.id + i, freed: min(valueSize, at.size-int(i)*valueSize)})
	}
	s.bytes -= int64(at.size)
}

// flush makes earlier puts visible to get.
func (s *shelf) flush() error {
	if len(s.waiting) == 0 {
		return nil
	}
	err := s.disk.values.write(s.waiting, len(s.buffer))
	clear(s.waiting)
	s.waiting, s.buffer = s.waiting[:0], s.buffer[:0]
	return err
}

// get reads a flushed block over buf.
func (s *shelf) get(buf []byte, at stored) (_ []byte, err error) {
	buf = slices.Grow(segment.Emptied(buf), at.size)
	for i := uint64(0); i < at.values() && err == nil; i++ {
		buf, err = s.disk.values.read(buf, at.id+i)
	}
	if err == nil && len(buf) != at.size {
		err = fmt.Errorf("got %d of a block's %d bytes", len(buf), at.size)
	}
	if err != nil {
		return nil, fmt.Errorf("read spilled state from Badger: %w", err)
	}
	return buf, nil
}
