package audit

import (
	"errors"
	"fmt"
	"iter"
	"slices"
)

// What a Checker finds. Its errors wrap these, and name the first few rows.
var (
	ErrRepeated = errors.New("output repeated")
	ErrChanged  = errors.New("committed output changed")
	ErrVanished = errors.New("committed output vanished")
	ErrLost     = errors.New("output lost")
	ErrWrong    = errors.New("wrong output")
)

// A Checker watches one sink. It keeps about a bit for each event and 100 bytes for
// each window and timer. It is for one goroutine.
type Checker struct {
	input Input
	// added and reviewed are apart, so a row may come to Add and Review in either order.
	added, reviewed *set
}

// NewChecker returns one that has seen nothing.
func NewChecker(in Input) *Checker { return &Checker{in, newSet(in), newSet(in)} }

// Add takes rows that have appeared in the sink since the last Add, and finds repeats.
// It costs only as much as they do.
func (c *Checker) Add(rows ...Row) error {
	var f findings
	for _, r := range rows {
		f.note(c.added.add(r))
	}
	return f.err()
}

// Review takes all that the sink holds, as read since the last call to c. It finds
// repeats, and rows that were seen before and have changed or vanished.
func (c *Checker) Review(sink iter.Seq[Row]) error {
	var f findings
	now := newSet(c.input)
	for r := range sink {
		f.note(now.add(r))
	}
	for _, before := range []*set{c.added, c.reviewed} {
		for r := range before.all() {
			if found, ok := now.find(r); !ok {
				f.note(fmt.Errorf("%w: %v", ErrVanished, r))
			} else if found != r {
				f.note(fmt.Errorf("%w: %v is now %v", ErrChanged, r, found))
			}
		}
	}
	c.reviewed = now
	return f.err()
}

// A Summary accounts for the input. Each event is Passed or Untimed. Each that is
// Passed is in a Window or Late, and also in a Timer, Overdue or Refused.
type Summary struct {
	Events int64
	// Rows counts the rows and dead letters by kind.
	Rows map[string]int64
}

// Finish is the last call, once the job has finished or been drained. It reviews the
// sink, and then holds it and the dead letters to the oracle. Each split of an
// endless input is taken to end at its last event in either, so compare
// Summary.Events with the number that the job says it read.
func (c *Checker) Finish(sink iter.Seq[Row], letters []Row) (Summary, error) {
	var f findings
	reviewed := c.Review(sink)
	left := c.reviewed
	for _, r := range letters {
		f.note(left.add(r))
	}
	sum := Summary{Rows: map[string]int64{}}
	expect(c.input, c.ends(), func(want Row) {
		sum.Rows[want.Kind]++
		if got, ok := left.find(want); !ok {
			f.note(fmt.Errorf("%w: %v", ErrLost, want))
		} else if left.remove(got); got != want {
			f.note(fmt.Errorf("%w: %v should be %v", ErrWrong, got, want))
		}
	})
	for r := range left.all() {
		f.note(fmt.Errorf("%w: %v should not be there", ErrWrong, r))
	}
	sum.Events = sum.Rows[Passed] + sum.Rows[Untimed]
	return sum, errors.Join(reviewed, f.err())
}

// ends returns, for each split, an ID below which its events were read.
func (c *Checker) ends() []int64 {
	ends := slices.Repeat([]int64{c.input.Count}, int(c.input.splits()))
	if c.input.Count == 0 {
		for r := range c.reviewed.all() {
			if split := r.ID % c.input.splits(); !r.isResult() && split >= 0 {
				ends[split] = max(ends[split], r.ID+1)
			}
		}
	}
	return ends
}

// findings keeps the first few errors of each sort, and counts the rest.
type findings struct {
	first []error
	count map[error]int
	more  int
}

func (f *findings) note(err error) {
	const shown = 3
	if err == nil {
		return
	} else if f.count == nil {
		f.count = map[error]int{}
	}
	sort := errors.Unwrap(err)
	if f.count[sort]++; f.count[sort] <= shown {
		f.first = append(f.first, err)
	} else {
		f.more++
	}
}

func (f *findings) err() error {
	if f.more > 0 {
		return fmt.Errorf("%w\nand %d more", errors.Join(f.first...), f.more)
	}
	return errors.Join(f.first...)
}
