package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
)

// A narrator says what happens to a job while a verb waits.
type narrator struct {
	// failed is the last attempt whose failure is old news, or has been told.
	failed  uint32
	message string
	stage   string
	// progress is redrawn on a terminal, and printed now and then elsewhere.
	terminal, drawn bool
	progressed      time.Time
}

// follow narrates a job until done. Failures up to a given attempt are left out.
func follow(ctx context.Context, c *client.Client, job string, after uint32, done func(*wire.Job) bool) (*wire.Status, error) {
	n := &narrator{failed: after, terminal: term.IsTerminal(int(os.Stderr.Fd())), progressed: time.Now()}
	defer n.erase()
	return c.Follow(ctx, job, func(s *wire.Status) bool {
		over := done(s.Job)
		n.narrate(s, over)
		return over
	})
}

func (n *narrator) narrate(s *wire.Status, over bool) {
	n.erase()
	j := s.Job
	for _, f := range j.Failures {
		if f.Attempt <= n.failed {
			continue
		}
		if f.Message == n.message {
			say("attempt %d failed in the same way", f.Attempt)
		} else {
			say("attempt %d failed: %s", f.Attempt, f.Message)
		}
		n.failed, n.message = f.Attempt, f.Message
	}
	if now := stage(s); now != n.stage && !over {
		n.stage = now
		say("%s is %s", j.Name, now)
	}
	switch line := progress(s); {
	case over || line == "":
	case n.terminal:
		n.drawn = true
		fmt.Fprint(os.Stderr, line)
	case time.Since(n.progressed) > 5*time.Second:
		n.progressed = time.Now()
		say("%s", line)
	}
}

func (n *narrator) erase() {
	if n.drawn {
		n.drawn = false
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

// stage completes "the job is".
func stage(s *wire.Status) string {
	switch j := s.Job; {
	case j.State == wire.Job_WAITING:
		return "waiting for " + s.Waiting
	case j.State.Ended():
		return j.State.Word()
	case j.Attempt.GetDrain():
		return "closing its windows"
	case j.Attempt.GetHalted() != nil:
		return "halting at a checkpoint"
	default:
		return fmt.Sprintf("%s attempt %d on %s", j.State.Word(), j.Attempts, hosts(j.Attempt))
	}
}

func hosts(a *wire.Attempt) string {
	var names []string
	for _, h := range a.GetHosts() {
		names = append(names, h.Name)
	}
	if len(names) > 4 {
		return fmt.Sprintf("%d workers", len(names))
	}
	return strings.Join(names, ", ")
}

func progress(s *wire.Status) string {
	d, err := s.Details()
	switch {
	case err != nil || d.Report == nil:
		return ""
	case d.Report.Restoring:
		return "restoring state: " + inBytes(d.Report.Restored) + " loaded"
	case s.Job.State != wire.Job_RUNNING:
		return ""
	default:
		return fmt.Sprintf("%s records read, as of checkpoint %s", humanize.Comma(s.Job.Newest().Records), s.Job.Newest().Id)
	}
}

// request proposes a change, and follows it to its end.
func request(ctx context.Context, c *client.Client, p *wire.Proposal) (*wire.Job, error) {
	before, err := c.Watch(ctx, &wire.Query{Job: p.Job})
	if err != nil {
		return nil, err
	}
	r := p.Request
	r.Id = node.RandomID()
	receipt, err := c.Change(ctx, p)
	if err != nil {
		return nil, err
	}
	if err := showFit(receipt); err != nil || p.DryRun {
		return before.Job, err
	}
	s, err := follow(ctx, c, receipt.Run, before.Job.LastFailure().GetAttempt(), func(j *wire.Job) bool { return j.Pending().GetId() != r.Id })
	if err != nil {
		return nil, err
	}
	j := s.Job
	outcome := j.Request(r.Id)
	if outcome == nil {
		return nil, fmt.Errorf("later requests have overtaken this one: see `tideway status %s`", j.Name)
	} else if outcome.Error == "" {
		return j, nil
	}
	if r.Relaunches() && !j.State.Ended() && j.Pending() == nil {
		say("going back to what ran before")
		if s, err = follow(ctx, c, j.Run, j.LastFailure().GetAttempt(), settled); err != nil {
			return nil, err
		}
	}
	why, _, _ := strings.Cut(outcome.Error, "\n")
	return nil, fmt.Errorf("the %s failed, and %s is %s: %s", r.Kind.Word(), j.Name, stage(s), why)
}

// settled reports whether a job has got as far as it can by itself for now.
func settled(j *wire.Job) bool {
	return j.State != wire.Job_STARTING && (j.State != wire.Job_WAITING || j.Setbacks == 0)
}

// showFit prints what becomes of stored state, and returns the refusal, if any.
func showFit(r *wire.Receipt) error {
	var t table
	for _, row := range []struct {
		fate  string
		steps []string
	}{{"kept", r.Kept}, {"added", r.Added}, {"dropped", r.Dropped}, {"orphaned", r.Orphaned}} {
		if len(row.steps) > 0 {
			t.add(row.fate, strings.Join(row.steps, ", "))
		}
	}
	if t.show(); r.Refusal != "" {
		return errors.New("the stored state does not fit the job, so nothing was changed:\n" + r.Refusal)
	}
	return nil
}

// totals has a row for each source, sink, counter and cause of dead letters.
func totals(d wire.Details) (t table) {
	for _, kind := range []struct {
		word   string
		counts map[string]int64
	}{{"read", d.Totals.Read}, {"written", d.Totals.Written}, {"dropped", d.Totals.Dropped}, {"counter", d.Totals.Counters}, {"dead letters", d.Totals.Dead}} {
		for _, step := range slices.Sorted(maps.Keys(kind.counts)) {
			t.add(kind.word, step+": "+humanize.Comma(kind.counts[step]))
		}
	}
	for _, cause := range d.Totals.Causes {
		t.add("cause", cause)
	}
	return t
}
