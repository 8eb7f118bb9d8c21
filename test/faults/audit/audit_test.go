package audit

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/stream"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs the job with no faults.
func output(t *testing.T, in Input) (rows, letters []Row) {
	t.Helper()
	var mu sync.Mutex
	var dead string
	cfg := stream.Config{Storage: t.TempDir(), Parallelism: 3, CheckpointInterval: 10 * time.Millisecond, Watch: func(s stream.Status) { dead = s.DeadLetters }}
	must(t, stream.Run(t.Context(), "audit", cfg, func(job *stream.Job) {
		stream.Write(Rows(job, in.Source()), "rows", stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[Row]) error {
			mu.Lock()
			defer mu.Unlock()
			return p.Each(func(_ int, r Row) error { rows = append(rows, r); return nil })
		}))
	}))
	run, err := blob.Open(filepath.Dir(dead))
	must(t, err)
	letters, err = Letters(t.Context(), run)
	must(t, err)
	return rows, letters
}

func TestTheJobAgreesWithTheOracle(t *testing.T) {
	for _, in := range []Input{{Seed: 1, Count: 20_000}, {Seed: 2, Count: 9_001, Splits: 7, Keys: 1000}} {
		rows, letters := output(t, in)
		for _, count := range []int64{in.Count, 0} {
			told := in
			told.Count = count
			c := NewChecker(told)
			must(t, c.Add(rows...))
			sum, err := c.Finish(slices.Values(rows), letters)
			if must(t, err); sum.Events != in.Count || len(sum.Rows) != 7 {
				t.Fatalf("%+v should give every kind of row, and gave %+v", told, sum)
			}
		}
	}
}

func TestEveryWrongRowIsFound(t *testing.T) {
	in := Input{Seed: 3, Count: 200}
	rows, letters := output(t, in)
	all := slices.Concat(rows, letters)
	for i, r := range all {
		other, stray := r, r
		other.Sum++
		if stray.ID += 7; !r.isResult() {
			stray = in.Event(r.ID + in.Count).row(r.Kind)
		}
		without := slices.Concat(all[:i], all[i+1:])
		for _, c := range []struct {
			instead []Row
			want    error
		}{{nil, ErrLost}, {[]Row{r, r}, ErrRepeated}, {[]Row{other}, ErrWrong}, {[]Row{r, stray}, ErrWrong}} {
			sink, dead := without, c.instead
			if i < len(rows) {
				sink, dead = slices.Concat(without, c.instead), nil
			}
			if _, err := NewChecker(in).Finish(slices.Values(sink), dead); !errors.Is(err, c.want) {
				t.Fatalf("with %v in place of %v, want %q, got: %v", c.instead, r, c.want, err)
			}
		}
	}
}

func TestALossAndADuplicateDoNotCancel(t *testing.T) {
	in := Input{Seed: 4, Count: 200}
	rows, letters := output(t, in)
	at := slices.IndexFunc(rows, func(r Row) bool { return r.Kind == Window })
	rows[at].Sum += in.Event(1).Value - in.Event(2).Value
	if _, err := NewChecker(in).Finish(slices.Values(rows), letters); !errors.Is(err, ErrWrong) {
		t.Fatalf("got: %v", err)
	}
}

func TestWhatWasSeenMustStay(t *testing.T) {
	in := Input{Seed: 5}
	event, window, changed := in.Event(70).row(Passed), Row{Window, 1, 2, 3, 4}, Row{Window, 1, 2, 3, 5}
	for _, see := range []func(*Checker, ...Row) error{
		(*Checker).Add,
		func(c *Checker, rows ...Row) error { return c.Review(slices.Values(rows)) },
	} {
		for _, later := range []struct {
			sink []Row
			want error
		}{
			{[]Row{window, event, in.Event(71).row(Passed)}, nil},
			{[]Row{window}, ErrVanished}, {[]Row{event}, ErrVanished},
			{[]Row{event, changed}, ErrChanged}, {[]Row{event, window, changed}, ErrRepeated},
		} {
			c := NewChecker(in)
			must(t, see(c, event, window))
			if err := c.Review(slices.Values(later.sink)); !errors.Is(err, later.want) {
				t.Errorf("for %v, want %v, got: %v", later.sink, later.want, err)
			}
		}
	}
	c := NewChecker(in)
	must(t, c.Add(event, window))
	for _, again := range []Row{event, window, changed} {
		if err := c.Add(again); !errors.Is(err, ErrRepeated) {
			t.Errorf("for %v again, got: %v", again, err)
		}
	}
}
