package streamtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/stream"
)

// An ordeal is one run of a job around a connector, in attempts that crash.
type ordeal struct {
	t        testing.TB
	run, dir string
	attempts uint64
	// last is the newest committed manifest. Between attempts, anyone may read it.
	last *checkpoint.Manifest
	kept []checkpoint.Ref
	// onCommit is called after each commit that the attempt survives.
	onCommit func()
}

// A commitFault says how an attempt dies around its first commit of new records.
type commitFault int

const (
	noCommitFault commitFault = iota
	dieBeforeCommit
	dieAfterCommit
	// dieLater leaves time for what follows a commit: deliveries and releases.
	dieLater
)

var errCrash = errors.New("the conformance suite crashed this attempt")

func newOrdeal(t testing.TB, onCommit func()) *ordeal {
	return &ordeal{t: t, run: strings.ToLower(rand.Text()[:12]), dir: t.TempDir(), last: new(checkpoint.Manifest), onCommit: onCommit}
}

// attempt runs the job from its last commit, at another parallelism, until it
// crashes or ends. build is handed the means to crash it. If there is an until, the
// job is drained when that returns.
func (o *ordeal) attempt(fault commitFault, build func(job *stream.Job, crash func()), until func(context.Context) error) error {
	const patience = 2 * time.Minute
	timed, cancel := context.WithTimeoutCause(o.t.Context(), patience, fmt.Errorf("it was stuck for %v", patience))
	defer cancel()
	ctx, fail := context.WithCancelCause(timed)
	defer fail(nil)
	b := plan.New("conformance", false)
	build((*stream.Job)(b), func() { fail(errCrash) })
	program, err := b.Finish()
	if err != nil {
		return err
	}
	parallelisms := []int{2, 4, 1, 4, 5, 3, 1}
	a := process.Attempt{
		Run: o.run, Number: o.attempts + 1, Storage: filepath.Join(o.dir, o.run), Kept: o.kept, Commit: o.commit(fault),
		Interval: 10 * time.Millisecond, Slots: make([]int, parallelisms[int(o.attempts)%len(parallelisms)]),
		Memory: 16 << 20, Scratch: o.dir, Log: slog.New(slog.NewTextHandler(o.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	if o.attempts++; len(o.kept) > 0 {
		a.From = &checkpoint.Origin{Location: a.Storage, Ref: o.last.Ref}
	}
	running := process.Start(ctx, program, a)
	if until != nil {
		watching, stop := context.WithCancel(ctx)
		go func() { _ = running.Wait(); stop() }() // its error is taken below
		if err := until(watching); err != nil {
			fail(err)
		} else if err := running.Lead().Stop(ctx, lead.Stop{Drain: true}); err != nil {
			fail(err)
		}
	}
	if err = running.Wait(); errors.Is(err, errCrash) || errors.Is(context.Cause(ctx), errCrash) {
		err = nil
	} else if err != nil {
		err = fmt.Errorf("attempt %d: %w", o.attempts, err)
	}
	return errors.Join(err, process.Close(program))
}

// commit returns an attempt's way to commit. It counts the commits from the first that has
// new records, and crashes at the one that the fault picks.
func (o *ordeal) commit(fault commitFault) func(context.Context, *checkpoint.Manifest) error {
	const later = 3
	before, since := report.Sum(o.last.Totals.Read), 0
	return func(ctx context.Context, m *checkpoint.Manifest) error {
		if report.Sum(m.Totals.Read) > before || m.Finished {
			since++
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if fault == dieBeforeCommit && since == 1 || fault == dieLater && since == later {
			return errCrash
		}
		if o.last, o.kept = m, m.Ref.After(o.kept); fault == dieAfterCommit && since == 1 {
			return errCrash
		}
		o.onCommit()
		return nil
	}
}

// An arrival is a record's number, and the sequence in which it is to keep its order.
type arrival struct {
	number   int
	sequence string
}

// judgeArrivals holds what arrived of the records numbered below count to a guarantee.
func (o *ordeal) judgeArrivals(g stream.Guarantee, count int, got []arrival, ordered bool) error {
	if n := report.Sum(o.last.Totals.Dead); n > 0 {
		return fmt.Errorf("%d records became dead letters: %s", n, strings.Join(o.last.Totals.Causes, "; "))
	}
	seen, newest := make([]bool, count), map[string]int{}
	var repeated, lost, overtaken []int
	for _, a := range got {
		switch {
		case a.number < 0 || a.number >= count:
			return fmt.Errorf("record %d arrived, but those sent were 0 to %d", a.number, count-1)
		case seen[a.number]:
			repeated = append(repeated, a.number)
		case a.number < newest[a.sequence]:
			seen[a.number], overtaken = true, append(overtaken, a.number)
		default:
			seen[a.number], newest[a.sequence] = true, a.number
		}
	}
	for n, ok := range seen {
		if !ok {
			lost = append(lost, n)
		}
	}
	complain := func(matters bool, how string, numbers []int) error {
		if !matters || len(numbers) == 0 {
			return nil
		}
		return fmt.Errorf("it promises %v, but %d of %d records %s, such as %v", g, len(numbers), count, how, numbers[:min(len(numbers), 8)])
	}
	return errors.Join(
		complain(g != stream.AtMostOnce || len(got) == 0, "were lost", lost),
		complain(g != stream.AtLeastOnce, "were repeated", repeated),
		complain(ordered, "came out of order", overtaken))
}
