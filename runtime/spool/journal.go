package spool

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/stream/driver"
)

const (
	defaultJournalSize = 1 << 30
	// groupSize bounds the records in memory: one group gathers while one is stored.
	groupSize = 4 << 20
	// leastWeight is what the smallest file takes of a disk. It bounds their number.
	leastWeight = 4 << 10
)

var errClosed = errors.New("the journal is closed")

// A Journal is one attempt's end of a source's journal: a single order of records,
// in segments that are numbered by attempt and then from 1.
//
// An attempt stores a fence and then lists the segments. A writer stores a segment
// and then lists the fences, and acknowledges only if none is newer than its own.
// Whichever way the two interleave, the new attempt sees all that is acknowledged.
// Its first commit then fixes where the earlier attempts end, before it stores anything.
type Journal struct {
	step    string
	store   blob.Store
	attempt uint64
	size    int64
	resumed bool
	// earlier has the last segment of each earlier attempt.
	earlier []checkpoint.Ref

	mu sync.Mutex
	// changed is closed at the next change of what follows, if anybody waits for one.
	changed chan struct{}
	// group has the records that will be segment number taken+1, and those up to
	// number stored are durable.
	group, digests []byte
	inGroup        uint64
	taken, stored  uint64
	// segments starts at the reader's, and unread weighs those that it has yet to begin.
	segments []checkpoint.JournalSegment
	unread   int64
	// starved is set while the reader has handed on everything and wants more.
	starved bool
	// begun is set once the attempt has committed.
	begun  bool
	recent recent
	counts map[string]int64
	err    error
}

// NewJournal returns a journal that is full at some size, to be opened before use.
func NewJournal(step string, store blob.Store, attempt uint64, size int64) *Journal {
	return &Journal{step: step, store: store, attempt: attempt, size: cmp.Or(size, defaultJournalSize), recent: recent{has: map[digest]bool{}}}
}

// Open fences earlier attempts out and finds what they left after a position. For
// a new source, whose position is empty, it returns the first. The ends and keys are
// those that were saved with the position.
func (j *Journal) Open(ctx context.Context, pos string, ends []checkpoint.Ref, keys []byte) (string, error) {
	at := place{segment: checkpoint.Ref{Attempt: j.attempt}}
	if j.resumed = pos != ""; j.resumed {
		if err := at.parse(pos); err != nil {
			return "", err
		}
	}
	var read []checkpoint.JournalSegment
	err := blob.Persist(ctx, func(ctx context.Context) (err error) {
		if err = j.store.Put(ctx, j.fence(), nil); err == nil {
			read, j.segments, err = checkpoint.ListJournal(ctx, j.store, j.step, at.segment)
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("open the journal: %w", err)
	}
	j.segments = checkpoint.Counted(j.segments, ends)
	if err := checkpoint.CheckJournal(j.store, j.step, at.segment, j.segments, ends); err != nil {
		return "", err
	}
	if err := j.adopt(ctx, ends); err != nil {
		return "", fmt.Errorf("open the journal: %w", err)
	} else if err := j.inherit(ctx, keys, at.segment, read); err != nil {
		return "", fmt.Errorf("open the journal: %w", err)
	}
	j.earlier = checkpoint.JournalEnds(j.segments)
	for _, s := range j.segments {
		if s.Ref != at.segment {
			j.unread += weight(s)
		}
	}
	return at.String(), j.checkFences(ctx)
}

// adopt stores the last segment again, unless it is known to be durable. Its writer may
// have died while it could be seen but not yet outlast a power cut.
func (j *Journal) adopt(ctx context.Context, ends []checkpoint.Ref) error {
	n := len(j.segments)
	if n == 0 || slices.Contains(ends, j.segments[n-1].Ref) {
		return nil
	}
	name := j.segments[n-1].Name(j.step)
	return checkpoint.Copy(ctx, blob.Patient(j.store), name, j.store, name)
}

// Ends returns the last segment of each attempt, by which a restore can tell that one is lost.
func (j *Journal) Ends() []checkpoint.Ref {
	j.mu.Lock()
	defer j.mu.Unlock()
	return append(slices.Clip(j.earlier), checkpoint.Ref{Attempt: j.attempt, Epoch: j.stored})
}

func weight(s checkpoint.JournalSegment) int64 { return max(s.Size, leastWeight) }

func (j *Journal) fence() string { return checkpoint.JournalFence(j.step, j.attempt) }

// outranks fails if there is a newer fence than this attempt's. It returns what older attempts left.
func (j *Journal) outranks(ctx context.Context) (older []string, _ error) {
	names, err := blob.Patient(j.store).List(ctx, path.Dir(j.fence()))
	for _, name := range names {
		if attempt, err := strconv.ParseUint(strings.TrimSuffix(path.Base(name), checkpoint.KeysSuffix), 10, 64); err != nil {
			continue
		} else if attempt > j.attempt {
			return nil, fmt.Errorf("attempt %d has taken the journal over", attempt)
		} else if attempt < j.attempt {
			older = append(older, name)
		}
	}
	return older, err
}

// checkFences fails if there is a newer fence than this attempt's, and clears older ones away.
func (j *Journal) checkFences(ctx context.Context) error {
	older, err := j.outranks(ctx)
	for _, name := range older {
		_ = j.store.Delete(ctx, name) // The next check tries again.
	}
	return err
}

// await waits until ready or the journal's end. The caller holds mu.
func (j *Journal) await(ctx context.Context, ready func() bool) error {
	for !ready() {
		if err := cmp.Or(j.err, context.Cause(ctx)); err != nil {
			return err
		} else if j.changed == nil {
			j.changed = make(chan struct{})
		}
		changed := j.changed
		j.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		j.mu.Lock()
	}
	return nil
}

func (j *Journal) announce() {
	if j.changed != nil {
		close(j.changed)
		j.changed = nil
	}
}

func (j *Journal) full() bool { return j.unread+int64(len(j.group)) >= j.size }

func (j *Journal) gather(records ...[]byte) error {
	for _, record := range records {
		if len(record) > MaxRecord {
			return fmt.Errorf("a record takes %d bytes, and the limit is %d", len(record), MaxRecord)
		}
	}
	if j.err != nil {
		return j.err
	} else if j.inGroup == 0 {
		j.announce()
	}
	for _, record := range records {
		j.group = append(binary.LittleEndian.AppendUint32(j.group, uint32(len(record))), record...)
	}
	j.inGroup += uint64(len(records))
	return nil
}

// Append is that of [driver.Intake].
func (j *Journal) Append(ctx context.Context, records ...[]byte) error {
	return j.AppendOnce(ctx, "", records...)
}

// AppendOnce is that of [driver.Intake].
func (j *Journal) AppendOnce(ctx context.Context, key string, records ...[]byte) error {
	var d digest
	if key != "" {
		d = digestOf(key, records)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.await(ctx, func() bool { return len(j.group) < groupSize || j.full() }); err != nil {
		return err
	}
	if len(records) > 0 && !j.recent.has[d] {
		if j.full() {
			return driver.ErrFull
		} else if err := j.gather(records...); err != nil {
			return err
		} else if key != "" {
			j.digests = append(j.digests, d[:]...)
			j.recent.add(d[:])
		}
	}
	last := j.taken + min(j.inGroup, 1)
	// Until the first commit, the segment that a repeat was found in may yet not count.
	return j.await(ctx, func() bool { return j.stored >= last && (j.begun || key == "") })
}

// Add is that of [driver.Intake].
func (j *Journal) Add(ctx context.Context, record []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.await(ctx, func() bool { return len(j.group) < groupSize && !j.full() }); err != nil {
		return err
	}
	return j.gather(record)
}

// Count is that of [driver.Intake].
func (j *Journal) Count(what string, n int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	report.Count(&j.counts, j.step+" "+what, n)
}

// Counts returns what this attempt has counted.
func (j *Journal) Counts() map[string]int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.counts)
}

// Resumed is that of [driver.Intake].
func (j *Journal) Resumed() bool { return j.resumed }

// Write stores groups of records, once begin is closed, until ctx ends or it fails.
// Nothing is acknowledged after that.
func (j *Journal) Write(ctx context.Context, begin <-chan struct{}) (err error) {
	select {
	case <-begin:
	case <-ctx.Done():
	}
	var spare, file []byte
	j.mu.Lock()
	defer j.mu.Unlock()
	err = context.Cause(ctx)
	j.begun = err == nil
	for j.announce(); err == nil; j.announce() {
		if err = j.await(ctx, func() bool { return j.inGroup > 0 }); err != nil {
			break
		}
		block, records, digests := j.group, j.inGroup, j.digests
		j.group, j.inGroup, j.digests = spare[:0], 0, nil
		j.taken++
		ref := checkpoint.Ref{Attempt: j.attempt, Epoch: j.taken}
		j.announce()
		j.mu.Unlock()
		b := segment.NewBuilder(file)
		if b.Add(records, block); len(digests) > 0 {
			b.Add(digestsTag, digests)
		}
		spare, file = block, b.Finish()
		s := checkpoint.JournalSegment{Ref: ref, Size: int64(len(file))}
		if err = blob.Patient(j.store).Put(ctx, s.Name(j.step), file); err == nil {
			err = j.checkFences(ctx)
		}
		if j.mu.Lock(); err == nil {
			j.stored, j.segments, j.unread, j.starved = j.taken, append(j.segments, s), j.unread+weight(s), false
		}
	}
	j.err = errClosed
	j.announce()
	return fmt.Errorf("write the journal: %w", err)
}

// Drained waits until every durable record has been passed on.
func (j *Journal) Drained(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.await(ctx, func() bool { return j.starved })
}
