package operator

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/stream/driver"
)

// A Reading is a source and its time.
type Reading[T any] struct {
	Step   string
	Driver driver.Source[T]
	// Time is nil if the records have no event time.
	Time   func(T) time.Time
	Policy watermark.Policy
	// Rate is the most records a second from all splits together, or zero.
	Rate float64
}

// A source passes on its task's splits, the one furthest behind first, and makes
// their watermarks and stamps.
type source[T any] struct {
	Reading[T]
	task    *runtime.Task
	out     runtime.Output[T]
	bounded bool

	all, open, waiting []*split[T]
	moved              []*split[T]
	complete           bool
	pace               runtime.Pace
	leash              watermark.Leash
	marked             time.Time
	// watermark has been passed on; most is the greatest that a split has had.
	watermark, most int64
	told            runtime.Progress
	toldAt          time.Time

	// limit is the size of batch that takes the task a short while.
	limit           int
	served, swapped uint64
	read            int64
	guard           *runtime.Guard
	// due is when a throttled task may pass on its next batch.
	due time.Time

	spare []*reading[T]
	batch shuffle.Batch[T]
	timed selection[T]
}

const firstLimit = 16

// Read opens a source.
func Read[T any](t *runtime.Task, r Reading[T], out runtime.Output[T]) {
	t.Add(&source[T]{
		Reading: r, task: t, out: out, bounded: r.Driver.Bounded(), limit: firstLimit, guard: t.Guard(),
		watermark: watermark.Start, most: watermark.Start, pace: runtime.Pace{Follow: watermark.Start, Own: watermark.End, Others: watermark.End},
	})
}

// Restore has nothing to do: the lead keeps positions, and deals splits out anew.
func (s *source[T]) Restore() error { return nil }

func (s *source[T]) Obey(o *runtime.SourceOrder) error {
	s.pace, s.complete = o.Pace, s.complete || o.Complete || o.Drain
	assigned := o.Assign[s.task.Index]
	for _, stored := range assigned {
		sp := &split[T]{Split: stored, offset: -1}
		sp.Watermark = max(sp.Watermark, s.watermark)
		s.all, s.most = append(s.all, sp), max(s.most, sp.Watermark)
	}
	if len(assigned) > 0 {
		s.waiting = append(s.waiting, s.all[len(s.all)-len(assigned):]...)
		slices.SortStableFunc(s.waiting, behind)
		slices.Reverse(s.waiting)
	}
	if o.Drain {
		for s.waiting = nil; len(s.open) > 0; {
			s.close(s.open[0])
		}
	}
	return s.advance()
}

func (s *source[T]) Next() (worked, soon bool, err error) {
	now := time.Now()
	s.admit(now)
	sp, soon := s.pick(now)
	if now.Before(s.due) {
		return false, false, nil
	} else if sp == nil || s.pace.Paused || s.leash.Taut(s.pace.Own, s.pace.Others) {
		return false, soon, nil
	}
	r := sp.reader.ready.Swap(nil)
	got := driver.Take(&r.batch)
	s.served++
	sp.served, sp.reads = s.served, sp.reads+1
	sp.caughtUp, sp.eager, sp.current = got.CaughtUp, !got.CaughtUp && (r.full || s.bounded), sp.current || got.CaughtUp
	if r.ended {
		s.close(sp)
	} else {
		s.ask(sp, now)
	}
	if err := s.pass(sp, got); err != nil {
		return false, false, err
	}
	if sp.reads == 1 {
		sp.began = sp.Watermark
	}
	s.leash.Began = sp.began
	s.note(sp, r, got.Offsets)
	s.spare = append(s.spare, r)
	s.resize(len(got.Items), time.Since(now))
	s.throttle(len(got.Items)+len(got.Rejected), now)
	if now.Sub(s.marked) >= 2*s.news() && min(s.pace.Own, s.pace.Others) != watermark.End {
		s.leash.Mark(s.watermark)
		s.marked = now
	}
	return true, false, s.advance()
}

const markInterval = 10 * time.Millisecond

// news is the time between reports to the lead. The leash's marks are further apart, or
// it would take a task's own progress since the others' last reports for a lead over them.
func (s *source[T]) news() time.Duration {
	return max(markInterval/2, runtime.Beat(s.task.Parallelism))
}

// resize keeps a batch's work short, since a barrier waits for it.
func (s *source[T]) resize(n int, took time.Duration) {
	const short, long = 5 * time.Millisecond, 50 * time.Millisecond
	if took > long {
		s.limit = max(1, min(s.limit, n)/2)
	} else if took < short && n*2 >= min(s.limit, shuffle.MaxBatch/8) {
		s.limit = min(2*s.limit, shuffle.MaxBatch)
	}
}

// throttle gives the task the part of the rate that it has of the unfinished splits.
// It makes up for a stall, but only for a short one.
func (s *source[T]) throttle(n int, now time.Time) {
	const grain, credit = time.Millisecond, time.Second
	live := s.live()
	if s.Rate == 0 || live == 0 {
		return
	}
	rate := s.Rate * float64(live) / float64(max(live, s.pace.Live))
	if s.due.IsZero() {
		s.due = now
	} else if now.Sub(s.due) > credit {
		s.due = now.Add(-credit)
	}
	s.due = s.due.Add(time.Duration(float64(n) / rate * float64(time.Second)))
	s.limit = int(min(float64(s.limit), rate*grain.Seconds()+1))
}

func (s *source[T]) live() int { return len(s.open) + len(s.waiting) }

// note moves a split's position past a batch.
func (s *source[T]) note(sp *split[T], r *reading[T], offsets []int64) {
	if sp.Position, sp.Done = r.pos, r.ended; len(offsets) > 0 {
		if sp.offset < 0 {
			sp.offset = offsets[0]
		}
		last := offsets[len(offsets)-1]
		sp.Offset, sp.offset = sp.Offset+max(0, last-sp.offset), last
	}
	s.touch(sp)
}

func (s *source[T]) touch(sp *split[T]) {
	if s.most = max(s.most, sp.Watermark); !sp.moved {
		sp.moved, s.moved = true, append(s.moved, sp)
	}
}

func (s *source[T]) pass(sp *split[T], got driver.Contents[T]) error {
	n, dead := len(got.Items)+len(got.Rejected), s.task.DeadCount()
	s.read += int64(n)
	s.task.Took(n)
	for _, r := range got.Rejected {
		if err := s.task.Dead(s.Step, runtime.At(sp.ID, r.Offset), r.Err, string(r.Raw)); err != nil {
			return err
		}
	}
	b := &s.batch
	*b = shuffle.Batch[T]{Items: got.Items, Times: resized(b.Times, len(got.Items)), Stamps: b.Stamps[:0], Split: sp.ID, Offsets: got.Offsets}
	b, err := s.time(b)
	if err != nil {
		return err
	}
	if s.Time != nil {
		sp.Watermark, b.Stamps = s.Policy.Observe(sp.Watermark, s.task.Now().UnixNano(), b.Times, b.Stamps)
	}
	if got.Watermark != nil {
		sp.Watermark = max(sp.Watermark, clamp(*got.Watermark))
	}
	if err := push(s.out, b); err != nil {
		return err
	}
	if s.guard.Trips(int64(n), s.task.DeadCount()-dead) {
		return s.task.Overrun(fmt.Sprintf("the last %d records of %q", runtime.GuardSpan, s.Step))
	}
	return nil
}

var errZeroTime = errors.New("its event time is missing (the zero time)")

// time fills in a batch's times, and leaves out the records that have none.
func (s *source[T]) time(b *shuffle.Batch[T]) (*shuffle.Batch[T], error) {
	if s.Time == nil {
		filled(b.Times, b.Len(), shuffle.NoTime)
		return b, nil
	}
	failed := false
	err := runtime.Each(b.Len(), func(at *int) error {
		of, items := s.Time, b.Items
		for i, times := *at, b.Times[:len(items)]; i < len(items); i++ {
			*at = i
			t := of(items[i])
			var ok bool
			if times[i], ok = nanos(t); ok {
				continue
			} else if t.IsZero() {
				return errZeroTime
			}
			return fmt.Errorf("its event time, %v, is not between 1738 and 2201", t.UTC())
		}
		return nil
	}, func(i int, err error) error {
		failed, b.Times[i] = true, shuffle.NoTime
		return reject(s.task, s.Step, b, i, err)
	})
	if !failed {
		return b, err
	}
	s.timed.picks = s.timed.picks[:0]
	for i, t := range b.Times {
		if t != shuffle.NoTime {
			s.timed.picks = append(s.timed.picks, int32(i))
		}
	}
	return s.timed.of(b), err
}

// advance passes on the least watermark of the splits that are not done.
func (s *source[T]) advance() error {
	w := int64(watermark.End)
	for _, sp := range s.open {
		w = min(w, sp.Watermark)
	}
	if n := len(s.waiting); n > 0 {
		w = min(w, s.waiting[n-1].Watermark)
	}
	if s.live() == 0 && !s.complete {
		w = s.pace.Follow
	}
	if w <= s.watermark {
		return nil
	}
	s.watermark = w
	s.task.SetWatermark(w)
	return s.out.Advance(w)
}

// progress sums the splits up, and moves the idle ones along.
func (s *source[T]) progress() runtime.Progress {
	p := runtime.Progress{Splits: len(s.all), Live: s.live(), CaughtUp: len(s.waiting) == 0, Ended: s.watermark == watermark.End}
	p.Active, p.Busy = watermark.End, watermark.End
	if n := len(s.waiting); n > 0 {
		p.Active, p.Busy = s.waiting[n-1].Watermark, s.waiting[n-1].Watermark
	}
	now, clock, after := time.Now(), s.task.Now(), s.Policy.IdleAfter
	for _, sp := range s.open {
		if p.CaughtUp = p.CaughtUp && sp.current; sp.idle(clock, after) {
			if s.pace.Follow > sp.Watermark {
				sp.Watermark = s.pace.Follow
				s.touch(sp)
			}
			continue
		}
		if p.Active = min(p.Active, sp.Watermark); sp.busy(now) {
			p.Busy = min(p.Busy, sp.Watermark)
		}
		if after > 0 && sp.caughtUp {
			s.task.WakeIn(max(after-clock.Sub(sp.quiet), markInterval))
		}
	}
	if s.leash.Taut(s.pace.Own, s.pace.Others) {
		p.Live = 0 // The others may have its share of the rate meanwhile.
	}
	if p.Most = s.most; !s.Policy.Moves || s.pace.Paused {
		p.Busy = watermark.End
	}
	return p
}

// Flush tells the lead of any progress, though not too often.
func (s *source[T]) Flush() error {
	if s.Rate > 0 && slices.ContainsFunc(s.open, (*split[T]).ready) && !s.pace.Paused && !s.leash.Taut(s.pace.Own, s.pace.Others) {
		s.task.WakeIn(max(time.Until(s.due), 100*time.Microsecond))
	}
	if p := s.progress(); p != s.told {
		if wait := s.news() - time.Since(s.toldAt); wait > 0 && !p.Ended {
			s.task.WakeIn(wait)
		} else {
			s.told, s.toldAt = p, time.Now()
			s.task.Tell(runtime.Note{Progress: new(p)})
		}
	}
	return s.advance()
}

func (s *source[T]) Checkpoint(ack *runtime.Ack) error {
	ack.Source = &runtime.SourceAck{Progress: s.progress(), Watermark: s.watermark}
	for _, sp := range s.moved {
		sp.moved, ack.Source.Moved = false, append(ack.Source.Moved, sp.Split)
	}
	s.moved = s.moved[:0]
	report.Count(&ack.Totals.Read, s.Step, s.read)
	return nil
}

func (s *source[T]) Report(r *report.Task) {
	const shown = 8
	r.Source = &report.Source{Step: s.Step, Splits: len(s.all), Done: len(s.all) - s.live()}
	for _, sp := range s.all {
		if r.Source.Size += sp.Size; sp.Done {
			r.Source.Offset += sp.Size
		} else {
			r.Source.Offset += min(sp.Offset, sp.Size)
		}
	}
	open := slices.SortedFunc(slices.Values(s.open), behind)
	for _, sp := range open[:min(len(open), shown)] {
		state := report.Split{ID: sp.ID, Watermark: watermark.Time(sp.Watermark), Timed: s.Policy.Moves}
		if !sp.ready() {
			state.Quiet = s.task.Now().Sub(sp.quiet)
		}
		if err := sp.reader.failure.Load(); err != nil {
			state.Error = (*err).Error()
		}
		r.Source.Behind = append(r.Source.Behind, state)
	}
}
