package lead

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/runtime"
)

// requests are what callers have asked of the attempt.
type requests struct {
	// waiting are for the next epoch, and serving for the one in flight.
	waiting, serving []*request
	// stopping is set when a stop is asked for. Once intake has closed, stop is that request.
	stopping bool
	stop     *request
	draining bool
	// patience is when a stop gives up waiting for deliveries.
	patience time.Time
	// copying lists the checkpoints that are being copied out.
	copying []checkpoint.Ref
	// closing is set after the last epoch.
	closing bool
}

// A request waits for an epoch, which seals every parcel.
type request struct {
	// to is where a savepoint is wanted.
	to    blob.Store
	reply chan reply
}

type reply struct {
	Epoch
	err error
}

// An Epoch is the outcome of one that was asked for.
type Epoch struct {
	Manifest *checkpoint.Manifest
	// Pending says that calls were in flight.
	Pending bool
}

// A Stop says how an attempt is to end.
type Stop struct {
	// Drain ends the input, and so closes every window.
	Drain bool
}

var errEnded = errors.New("the job has ended")

// Checkpoint runs an epoch now, sealing every parcel.
func (l *Lead) Checkpoint(ctx context.Context) (Epoch, error) {
	return l.ask(ctx, nil, l.enqueue)
}

// Savepoint copies a new checkpoint to a folder. The job runs on, even if that fails.
func (l *Lead) Savepoint(ctx context.Context, location string) error {
	to, err := l.Open(location)
	if err != nil {
		return err
	}
	if err := checkpoint.Vacant(ctx, blob.Patient(to)); err != nil {
		return err
	}
	_, err = l.ask(ctx, to, l.enqueue)
	return err
}

func (l *Lead) enqueue(r *request) { l.waiting, l.wanted = append(l.waiting, r), true }

// Stop ends the attempt at a checkpoint. Without Drain, output that is not delivered
// within a few seconds stays in it. Its caller may export that checkpoint as a savepoint.
func (l *Lead) Stop(ctx context.Context, how Stop) error {
	_, err := l.ask(ctx, nil, func(r *request) {
		if l.stopping || l.closing {
			r.reply <- reply{err: errors.New("the job is already stopping")}
			return
		}
		l.stopping = true
		l.closeIntakes(how.Drain, func() {
			l.stop, l.wanted, l.draining = r, true, how.Drain
			for _, s := range l.sources {
				if how.Drain {
					l.direct(s, new(runtime.SourceOrder))
				}
			}
		})
	})
	return err
}

func (l *Lead) halting() bool { return l.stop != nil && !l.draining }

// ask has take enter a request on the lead's goroutine, and waits for the reply.
func (l *Lead) ask(ctx context.Context, to blob.Store, take func(*request)) (Epoch, error) {
	r := &request{to: to, reply: make(chan reply, 1)}
	l.post(func() error { take(r); return nil })
	select {
	case got := <-r.reply:
		return got.Epoch, got.err
	case <-ctx.Done():
		return Epoch{}, context.Cause(ctx)
	case <-l.done:
	}
	select {
	case got := <-r.reply:
		return got.Epoch, got.err
	default:
	}
	if l.err != nil {
		return Epoch{}, fmt.Errorf("%w: %w", errEnded, l.err)
	}
	return Epoch{}, errEnded
}

// answer serves requests from a committed epoch, and sees whether it is the last.
func (l *Lead) answer(m *checkpoint.Manifest, pending bool) {
	const deliveryTime = 5 * time.Second
	if l.barrier.Halt {
		if l.patience.IsZero() {
			l.patience = time.Now().Add(deliveryTime)
		}
		l.next = l.patience
	}
	served := l.serving
	if l.closing = m.Finished || l.barrier.Halt && (len(m.Parcels) == 0 || !time.Now().Before(l.patience)); l.closing {
		if served = append(served, l.waiting...); l.stop != nil {
			served = append(served, l.stop)
		}
	}
	for _, r := range served {
		if r.to == nil {
			r.reply <- reply{Epoch: Epoch{m, pending}}
		} else {
			l.export(Epoch{m, pending}, r)
		}
	}
}

// export copies a checkpoint out, keeps its files meanwhile, and then replies.
func (l *Lead) export(e Epoch, r *request) {
	saved := *e.Manifest
	saved.Stopped = saved.Finished // A job that has only halted may run on.
	l.copying = append(l.copying, saved.Ref)
	l.background(func() error {
		for _, journal := range l.Journals {
			if err := journal.HandOn(l.ctx); err != nil {
				return err
			}
		}
		return saved.Export(l.ctx, blob.Patient(l.Store), r.to)
	}, func(err error) error {
		at := slices.Index(l.copying, saved.Ref)
		l.copying = slices.Delete(l.copying, at, at+1)
		r.reply <- reply{e, err}
		l.tidy()
		return nil
	})
}
