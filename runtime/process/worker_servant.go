package process

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/monitor"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/shuffle"
)

const (
	// tidyUp is how long a dismissed attempt has to end in good order.
	tidyUp = 500 * time.Millisecond
	// probation is how long new code handles records before its first commit.
	// The first epoch begins at once, so it would otherwise prove nothing.
	probation = 250 * time.Millisecond
)

// A servant runs one process's part of an attempt on a worker's orders. Orders
// and answers both say everything each time: the lead asks for a commit by
// naming the epoch in its status, and has it once an order lists it as kept.
// So a commit outlasts any change of leader, with nothing to retry.
type servant struct {
	program  *runtime.Program
	briefing *wire.Briefing
	worker   wire.Pipe
	orders   wire.Latest[*wire.Order]
	// The attempt's goroutines talk to the servant's through these.
	commits    chan *checkpoint.Manifest
	committed  chan struct{}
	answers    wire.Latest[*wire.Request]
	recordings wire.Latest[*wire.Recording]
	ended      chan error

	status  wire.Process
	attempt Attempt
	running *Running
	// What is under way, or done.
	committing, halting bool
	savepoint           string
}

func newServant(program *runtime.Program, b *wire.Briefing, worker wire.Pipe) *servant {
	return &servant{
		program: program, briefing: b, worker: worker, orders: wire.NewLatest[*wire.Order](), answers: wire.NewLatest[*wire.Request](),
		commits: make(chan *checkpoint.Manifest), committed: make(chan struct{}, 1), ended: make(chan error, 1),
		recordings: wire.NewLatest[*wire.Recording](),
	}
}

// serve tells the worker how the attempt ended, unless it was dismissed.
func (s *servant) serve(ctx context.Context) error {
	err := s.loop(ctx)
	if ctx.Err() != nil {
		return nil
	}
	if s.status.Ended = true; err != nil {
		s.status.Error, s.status.Echo = wire.Text(err.Error()), errors.Is(err, shuffle.ErrPeerLost)
	}
	_ = s.worker.Send(&s.status) // A worker that is gone has no use for it.
	return err
}

func (s *servant) loop(ctx context.Context) (err error) {
	beat, weigh := time.NewTicker(wire.Heartbeat), time.NewTicker(wire.Heartbeat/5)
	for err = s.beat(); err == nil; {
		select {
		case o := <-s.orders:
			err = s.obey(ctx, o)
		case m := <-s.commits:
			err = s.askToCommit(m)
		case s.status.Answer = <-s.answers:
			err = s.report()
		case recording := <-s.recordings:
			err = s.worker.Send(&wire.Process{Recording: recording})
		case <-beat.C:
			if err = s.beat(); err == nil && s.lead() != nil {
				err = s.report()
			}
		case <-weigh.C:
			err = checkMemory(s.briefing.Memory)
		case err := <-s.ended:
			return err
		case <-ctx.Done():
			if s.running != nil {
				select {
				case <-s.ended: //nolint:errcheck // A dismissed attempt has nobody to tell how it ended.
				case <-time.After(tidyUp):
				}
			}
			return nil
		}
	}
	return err
}

func (s *servant) beat() error { return s.worker.Send(&wire.Process{Usage: monitor.Usage()}) }

func (s *servant) lead() *lead.Lead {
	if s.running == nil {
		return nil
	}
	return s.running.Lead()
}

func (s *servant) report() (err error) {
	if s.status.Report, err = json.Marshal(s.lead().Status()); err != nil {
		return err
	}
	return s.worker.Send(&s.status)
}

func (s *servant) obey(ctx context.Context, o *wire.Order) (err error) {
	alone := len(o.Slots) == 1
	if s.status.Run == "" {
		s.status.Run, s.status.Attempt, s.attempt = o.Run, o.Attempt, s.plan(o)
		if !alone {
			if s.status.Address, err = listenForPeers(ctx, s.briefing, &s.attempt); err != nil {
				return err
			}
			s.attempt.Log.Info("listening for peers", "address", s.status.Address)
			if err := s.worker.Send(&s.status); err != nil {
				return err
			}
		}
	}
	if s.running == nil && (alone || len(o.Peers) > 0) {
		s.attempt.Peers = o.Peers
		s.running = Start(ctx, s.program, s.attempt)
		go func() { s.ended <- s.running.Wait() }()
	}
	if l := s.lead(); l != nil {
		s.direct(ctx, l, o)
	}
	return nil
}

// direct passes on what an order has for the lead.
func (s *servant) direct(ctx context.Context, l *lead.Lead, o *wire.Order) {
	if s.committing && slices.Contains(o.Kept, s.status.Commit.Id) {
		s.committing = false
		s.committed <- struct{}{}
	}
	if r := o.Savepoint; r != nil && r.Id != s.savepoint {
		s.savepoint = r.Id
		go func() {
			answer := &wire.Request{Id: r.Id}
			if err := l.Savepoint(ctx, r.To); err != nil {
				answer.Error = wire.Text(err.Error())
				pause.For(ctx, tidyUp) // If the attempt's end is the cause, that is told instead, and the leader takes over.
			}
			s.answers.Put(answer)
		}()
	}
	if o.Halt && !s.halting {
		s.halting = true
		go func() { _ = l.Stop(ctx, lead.Stop{Drain: o.Drain}) }() // It fails only with the attempt.
	}
}

// plan turns the first order into an attempt.
func (s *servant) plan(o *wire.Order) Attempt {
	a := Attempt{
		Run: o.Run, Number: uint64(o.Attempt), Storage: o.Storage, Drop: o.Drop, Interval: o.Spec.Interval.AsDuration(),
		Self: int(o.Self), Memory: s.briefing.Memory, Scratch: s.briefing.Scratch, Log: cmp.Or(s.attempt.Log, slog.Default()),
		Listener: s.attempt.Listener, Dial: s.attempt.Dial, Wrap: s.attempt.Wrap,
	}
	a.Commit = func(ctx context.Context, m *checkpoint.Manifest) error {
		if o.Probation && m.Ref.Epoch == 1 && !pause.For(ctx, probation) {
			return context.Cause(ctx)
		}
		return s.commit(ctx, m)
	}
	if o.From != nil {
		ref, _ := checkpoint.ParseRef(o.From.Checkpoint) // A savepoint has none.
		a.From = &checkpoint.Origin{Location: o.From.Location, Ref: ref}
	}
	for _, id := range o.Kept {
		if ref, ok := checkpoint.ParseRef(id); ok {
			a.Kept = append(a.Kept, ref)
		}
	}
	for process, slots := range o.Slots {
		a.Slots = append(a.Slots, slices.Repeat([]int{process}, int(slots))...)
	}
	return a
}

// commit waits for as long as it takes. A stale attempt is never answered: its
// worker dismisses it.
func (s *servant) commit(ctx context.Context, m *checkpoint.Manifest) error {
	select {
	case s.commits <- m:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case <-s.committed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *servant) askToCommit(m *checkpoint.Manifest) (err error) {
	c := &wire.Checkpoint{
		Id: m.Ref.String(), Time: timestamppb.New(m.Time), Stopped: m.Stopped, Finished: m.Finished,
		Size: m.Size(), Records: report.Sum(m.Totals.Read),
	}
	if s.status.Totals, err = json.Marshal(m.Totals); err != nil {
		return err
	}
	s.status.Commit, s.committing = c, true
	return s.report()
}
