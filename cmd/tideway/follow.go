package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/tideway/tideway/internal/client"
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
