package streamtest

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tideway/tideway/stream"
)

// A ledger is a destination in memory, with a mark for each lane.
type ledger struct {
	sync.Mutex
	numbers []int
	marks   map[string]uint64
}

func (l *ledger) mark(lane string) uint64 {
	l.Lock()
	defer l.Unlock()
	return l.marks[lane]
}

// enter adds numbers and moves the lane's mark, if wanted says so of the mark.
func (l *ledger) enter(p *stream.Parcel[int], wanted func(mark uint64) bool, numbers ...int) {
	l.Lock()
	defer l.Unlock()
	if wanted(l.marks[p.Lane]) {
		l.numbers, l.marks[p.Lane] = append(l.numbers, numbers...), p.Seq
	}
}

func anyMark(uint64) bool { return true }

type ledgerDelivery func(*ledger, *stream.Parcel[int]) error

// wholly reads a parcel before it enters it.
func wholly(enter func(*ledger, *stream.Parcel[int], []int)) ledgerDelivery {
	return func(l *ledger, p *stream.Parcel[int]) error {
		var numbers []int
		err := p.Each(func(_, n int) error { numbers = append(numbers, n); return nil })
		if err == nil {
			enter(l, p, numbers)
		}
		return err
	}
}

func wantVerdict(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("the verdict is %v, want %q", err, want)
	}
}

func TestCheckSinkPassesOnlySinksThatKeepTheirPromise(t *testing.T) {
	marked := wholly(func(l *ledger, p *stream.Parcel[int], numbers []int) {
		l.enter(p, func(mark uint64) bool { return mark < p.Seq }, numbers...)
	})
	unmarked := func(l *ledger, p *stream.Parcel[int]) error {
		return p.Each(func(_, n int) error { l.enter(p, anyMark, n); return nil })
	}
	unlessMarked := func(deliver ledgerDelivery) ledgerDelivery {
		return func(l *ledger, p *stream.Parcel[int]) error {
			if l.mark(p.Lane) >= p.Seq {
				return nil
			}
			return deliver(l, p)
		}
	}
	for name, c := range map[string]struct {
		config  stream.SinkConfig
		deliver ledgerDelivery
		want    string
	}{
		"marks with its data":    {deliver: marked},
		"owns up to repeats":     {config: stream.SinkConfig{Repeats: true}, deliver: unmarked},
		"at least once":          {config: stream.SinkConfig{Guarantee: stream.AtLeastOnce}, deliver: unmarked},
		"at most once":           {config: stream.SinkConfig{Guarantee: stream.AtMostOnce}, deliver: unmarked},
		"keeps no mark":          {deliver: unmarked, want: "repeated"},
		"marks before it writes": {deliver: unlessMarked(unmarked), want: "lost"},
		"remembers only the newest parcel": {want: "repeated", deliver: wholly(func(l *ledger, p *stream.Parcel[int], numbers []int) {
			l.enter(p, func(mark uint64) bool { return mark != p.Seq }, numbers...)
		})},
		"checks and writes in two steps": {want: "repeated", deliver: unlessMarked(wholly(func(l *ledger, p *stream.Parcel[int], numbers []int) {
			l.enter(p, anyMark, numbers...)
		}))},
		"writes backwards": {want: "out of order", deliver: wholly(func(l *ledger, p *stream.Parcel[int], numbers []int) {
			slices.Reverse(numbers)
			l.enter(p, func(mark uint64) bool { return mark < p.Seq }, numbers...)
		})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := &ledger{marks: map[string]uint64{}}
			wantVerdict(t, checkSink(t, SinkTrial[int]{
				Sink: func() stream.Sink[int] {
					return stream.SinkFunc(c.config, func(_ context.Context, p *stream.Parcel[int]) error { return c.deliver(l, p) })
				},
				Record: func(n int, _ string) int { return n },
				Read:   func(context.Context) ([]int, error) { return l.numbers, nil },
			}), c.want)
		})
	}
}

// A tally is a source of the numbers below a count, that resumes off by slip.
type tally struct {
	sync.Mutex
	count, slip int
	bounded     bool
}

func (s *tally) Bounded() bool { return s.bounded }

func (*tally) Splits(context.Context) ([]stream.Split, error) {
	return []stream.Split{{ID: "all", Start: "0"}}, nil
}

func (s *tally) Open(_ context.Context, _, pos string) (stream.Reader[int], error) {
	at, err := strconv.Atoi(pos)
	if at > 0 {
		at += s.slip
	}
	return &tallyReader{s, at}, err
}

type tallyReader struct {
	source *tally
	at     int
}

func (r *tallyReader) Read(_ context.Context, b *stream.Batch[int]) (_ string, err error) {
	r.source.Lock()
	defer r.source.Unlock()
	for ; r.at < r.source.count && b.Room() > 0; r.at++ {
		b.Add(r.at, int64(r.at))
	}
	if r.source.bounded && r.at >= r.source.count {
		err = io.EOF
	}
	return strconv.Itoa(r.at), err
}

func (*tallyReader) Close() error { return nil }

func TestCheckSourcePassesOnlySourcesThatResumeWhereTheyWere(t *testing.T) {
	for name, c := range map[string]struct {
		source *tally
		want   string
	}{
		"bounded":                {source: &tally{bounded: true}},
		"endless":                {source: &tally{}},
		"resumes late":           {&tally{bounded: true, slip: 1}, "lost"},
		"resumes early":          {&tally{bounded: true, slip: -1}, "repeated"},
		"endless, resumes early": {&tally{slip: -1}, "repeated"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantVerdict(t, checkSource(t, SourceTrial[int]{
				Source: func() stream.Source[int] { return c.source },
				Add: func(_ context.Context, _, to int) error {
					c.source.Lock()
					defer c.source.Unlock()
					c.source.count = to
					return nil
				},
				Number: func(n int) int { return n },
				Split:  func(int) string { return "all" },
			}), c.want)
		})
	}
}
