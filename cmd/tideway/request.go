package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
)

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

// relaunch follows a restore, rescale or upgrade to the new attempt's first checkpoint.
func relaunch(ctx context.Context, c *client.Client, p *wire.Proposal) error {
	j, err := request(ctx, c, p)
	switch {
	case err != nil:
	case p.DryRun:
		say("the state of %s fits; nothing was changed", j.Name)
	default:
		say("%s is %s at parallelism %d, and has committed checkpoint %s", j.Name, j.State.Word(), j.Spec.Parallelism, j.Newest().GetId())
	}
	return err
}
