package operator

import (
	"cmp"
	"slices"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/shuffle"
)

// A split is a task's view of one that it has to read.
type split[T any] struct {
	checkpoint.Split
	// reader is nil while the split waits its turn to be opened.
	reader *reader[T]
	// asked is when the unanswered request was made, by the wall clock, and quiet
	// is the same by the job's.
	asked, quiet time.Time
	// eager says that data was waiting at the last read, and caughtUp that none was.
	eager, caughtUp bool
	// current is set once it has ever caught up.
	current bool
	served  uint64
	reads   int
	offset  int64
	// began is its watermark after its first read.
	began int64
	moved bool
}

func (s *split[T]) ready() bool { return s.reader.ready.Load() != nil }

// patience is how long a split that should have data may hold others up.
const patience = 200 * time.Millisecond

// busy reports whether an open split has data waiting.
func (s *split[T]) busy(now time.Time) bool {
	return s.eager && (s.ready() || now.Sub(s.asked) < patience)
}

// idle reports whether an open split is known to have had nothing for some time.
func (s *split[T]) idle(now time.Time, after time.Duration) bool {
	return after > 0 && s.caughtUp && now.Sub(s.quiet) >= after && !s.ready() && s.reader.failure.Load() == nil
}

func behind[T any](a, b *split[T]) int {
	return cmp.Or(cmp.Compare(a.Watermark, b.Watermark), cmp.Compare(a.served, b.served))
}

// maxBusy bounds the splits with data that a task has open, and so its files and
// its buffers. Quiet splits stay open and do not count.
const maxBusy = 128

// admit opens the waiting splits that are furthest behind. If there is no room
// for one, it closes the open split that is furthest ahead.
func (s *source[T]) admit(now time.Time) {
	if len(s.waiting) == 0 {
		return
	}
	room := maxBusy
	if !s.Policy.Moves {
		room = 2 // Order does not matter, so one is read while the next is opened.
	}
	var first, last *split[T]
	for _, sp := range s.open {
		if !sp.busy(now) && (!sp.eager || s.Policy.Moves || !s.bounded) {
			continue
		}
		if room--; first == nil || behind(sp, first) < 0 {
			first = sp
		}
		if last == nil || behind(sp, last) > 0 {
			last = sp
		}
	}
	// Opening again may be costly, so a swap must pay for itself.
	const turn = 16
	next := s.waiting[len(s.waiting)-1]
	if room <= 0 && first != nil && behind(next, first) < 0 && (s.Policy.Moves || !s.bounded) &&
		(next.reads == 0 && last.reads > 0 || s.served-s.swapped >= turn) {
		s.close(last)
		s.wait(last)
		s.swapped, room = s.served, 1
	}
	for ; room > 0 && len(s.waiting) > 0; room-- {
		sp := s.waiting[len(s.waiting)-1]
		s.waiting = s.waiting[:len(s.waiting)-1]
		sp.reader, sp.eager, sp.caughtUp = startReader(s.task, s.Step, s.Driver, sp.ID, sp.Position), true, false
		s.open = append(s.open, sp)
		s.ask(sp, now)
	}
}

// wait queues a split. The one furthest behind is last.
func (s *source[T]) wait(sp *split[T]) {
	at, _ := slices.BinarySearchFunc(s.waiting, sp, func(a, b *split[T]) int { return behind(b, a) })
	s.waiting = slices.Insert(s.waiting, at, sp)
}

func (s *source[T]) close(sp *split[T]) {
	sp.reader.stop()
	sp.reader = nil
	s.open = slices.DeleteFunc(s.open, func(o *split[T]) bool { return o == sp })
}

// ask starts a split's next read. Its first is small, and only finds its watermark.
func (s *source[T]) ask(sp *split[T], now time.Time) {
	limit := min(s.limit, max(shuffle.MaxBatch/8, 16*shuffle.MaxBatch/len(s.open)))
	if sp.reads == 0 {
		limit = min(limit, firstLimit)
	}
	into := new(reading[T])
	if n := len(s.spare) - 1; n >= 0 {
		into, s.spare = s.spare[n], s.spare[:n]
	}
	sp.asked, sp.quiet = now, s.task.Now()
	sp.reader.requests <- request[T]{into, limit}
}

// pick returns the split to pass on a batch of. If it is better to wait for one
// that is further behind, it says that one will come soon.
func (s *source[T]) pick(now time.Time) (best *split[T], soon bool) {
	awaited := int64(watermark.End)
	for _, sp := range s.open {
		if !sp.ready() {
			if sp.busy(now) {
				awaited, soon = min(awaited, sp.Watermark), true
			}
		} else if best == nil || behind(sp, best) < 0 {
			best = sp
		}
	}
	if best == nil || s.Policy.Moves && awaited < best.Watermark {
		return nil, soon
	}
	return best, false
}
