package state

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/segment"
)

// Config is what a task's state needs from its process.
type Config struct {
	Budget   *Budget
	Disk     *Disk
	Uploader *segment.Uploader
	// Origin is nil if there is nothing to restore.
	Origin *Origin
	// The task is Index of Parallelism, in a chain of an attempt.
	Chain, Index, Parallelism int
	Attempt                   uint64
}

// A Home holds all the state of one task. Changes go into segments as they are
// made, and Cut lists the segments that are still needed.
//
// An attempt's first checkpoint writes everything again. So a manifest reaches
// only its own attempt's state, in one schema and one division into tasks, and
// a savepoint is free to go once that checkpoint commits.
type Home struct {
	Config
	groups keygroup.Range
	shelf  shelf
	spaces []*Space

	epoch    uint64
	lastTag  uint64
	open     segment.Builder
	sealed   int // the number of the open segment
	segments map[int]*segment.Upload
	fresh    []*segment.Upload
	// age counts the epochs that wrote something.
	age int
}

// NewHome returns an empty home.
func NewHome(cfg Config) *Home {
	return &Home{
		Config: cfg, groups: keygroup.Owned(cfg.Index, cfg.Parallelism), shelf: shelf{disk: cfg.Disk},
		epoch: 1, segments: map[int]*segment.Upload{},
	}
}

// Bytes returns the size of the task's state in memory and in Badger.
func (h *Home) Bytes() (memory, spilled int64) {
	for _, s := range h.spaces {
		memory += s.used
	}
	return memory, h.shelf.bytes
}

// Owns reports whether all of some hashes belong to this task.
func (h *Home) Owns(hashes []uint64) bool {
	return !slices.ContainsFunc(hashes, func(hash uint64) bool { return !h.groups.Has(keygroup.Of(hash)) })
}

// SegmentSize is how much of a segment a task gathers in memory.
func (c Config) SegmentSize() int {
	return int(min(max(c.Budget.limit/int64(16*c.Parallelism), 1<<20), 8<<20))
}

// Cut ends an epoch, once every table has written its changes. The state is
// durable when the uploads are.
func (h *Home) Cut() (checkpoint.TaskState, []*segment.Upload) {
	h.seal()
	task := checkpoint.TaskState{Index: h.Index, Groups: h.groups}
	live := map[int]*segment.Upload{}
	for _, s := range h.spaces {
		table := checkpoint.Table{Step: s.step, Name: s.name, Logs: make([]checkpoint.Log, 0, len(s.logs))}
		for id, l := range s.logs {
			table.Logs = append(table.Logs, checkpoint.Log{ID: id, Tag: l.tag})
			for _, n := range l.segments {
				live[n] = h.segments[n]
			}
		}
		slices.SortFunc(table.Logs, func(a, b checkpoint.Log) int { return cmp.Compare(a.ID, b.ID) })
		task.Tables = append(task.Tables, table)
	}
	for _, n := range slices.Sorted(maps.Keys(live)) {
		task.Segments = append(task.Segments, live[n].File)
	}
	uploads := h.fresh
	if len(uploads) > 0 {
		h.age++
	}
	h.segments, h.fresh = live, nil
	h.epoch++
	return task, uploads
}

func (h *Home) seal() {
	if h.open.Len() == 0 {
		return
	}
	ref := checkpoint.Ref{Attempt: h.Attempt, Epoch: h.epoch}
	up := h.Uploader.Start(ref.File(checkpoint.StateFolder, fmt.Sprintf("%d-%d-%d", h.Chain, h.Index, h.sealed)), &h.open)
	h.segments[h.sealed] = up
	h.fresh = append(h.fresh, up)
	h.sealed++
}

// A Space is one table's part of a home: its memory, its spilled blocks, and its
// logs in the checkpoint.
type Space struct {
	account
	home       *Home
	step, name string
	logs       map[int64]*log
}

type log struct {
	tag      uint64
	born     int
	segments []int
}

// blockSize is where long runs of entries are cut into blocks.
const blockSize = 128 << 10

// Space adds a table to the home.
func (h *Home) Space(step, name string) *Space {
	s := &Space{account{budget: h.Budget}, h, step, name, map[int64]*log{}}
	h.spaces = append(h.spaces, s)
	return s
}

// Owns reports whether a key's hash belongs to this task.
func (s *Space) Owns(hash uint64) bool { return s.home.groups.Has(keygroup.Of(hash)) }

// append adds a copy of a block to a log in the checkpoint.
func (s *Space) append(id int64, block []byte) {
	if len(block) == 0 {
		return
	}
	h, l := s.home, s.logs[id]
	if l == nil {
		h.lastTag++
		l = &log{tag: h.lastTag, born: h.age}
		s.logs[id] = l
	}
	if n := len(l.segments); n == 0 || l.segments[n-1] != h.sealed {
		l.segments = append(l.segments, h.sealed)
	}
	h.open.Add(l.tag, block)
	if h.open.Len() >= h.SegmentSize() {
		h.seal()
	}
}

// segments returns how many a log is spread over.
func (s *Space) segments(id int64) int {
	if l := s.logs[id]; l != nil {
		return len(l.segments)
	}
	return 0
}

// drop empties a log.
func (s *Space) drop(id int64) { delete(s.logs, id) }

// stale reports whether a log should be written afresh to let go of old
// segments. The ages differ so that few logs come due in one epoch.
func (s *Space) stale(id int64) bool {
	const age = 128
	l := s.logs[id]
	return l != nil && s.home.age-l.born > age+int(l.tag%age)
}

// fail names the step in an error.
func (s *Space) fail(err error) error {
	if _, named := errors.AsType[stepError](err); err == nil || named {
		return err
	}
	return stepError{fmt.Errorf("state of %q: %w", s.step, err)}
}

type stepError struct{ error }

func (e stepError) Unwrap() error { return e.error }
