package operator

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/stream/driver"
)

// A reading is one Read's outcome.
type reading[T any] struct {
	batch driver.Batch[T]
	pos   string
	full  bool
	ended bool
}

// A reader reads one split on a goroutine of its own, a batch for each request,
// so that a source may block and its task still take barriers.
type reader[T any] struct {
	task   *runtime.Task
	step   string
	source driver.Source[T]
	split  string
	pos    string
	open   driver.Reader[T]
	// caughtUp is what the task was last told.
	caughtUp bool

	stop     context.CancelFunc
	requests chan request[T]
	// ready has the answer to the last request, and failure why there is none yet.
	ready   atomic.Pointer[reading[T]]
	failure atomic.Pointer[error]
}

type request[T any] struct {
	into  *reading[T]
	limit int
}

func startReader[T any](t *runtime.Task, step string, source driver.Source[T], split, pos string) *reader[T] {
	ctx, stop := context.WithCancel(t.Ctx)
	r := &reader[T]{task: t, step: step, source: source, split: split, pos: pos, stop: stop, requests: make(chan request[T], 1)}
	t.Go(func() error {
		defer r.close()
		if err := r.serve(ctx); ctx.Err() == nil {
			return fmt.Errorf("%s: %s: %w", step, split, err)
		}
		return nil
	})
	return r
}

func (r *reader[T]) close() {
	if r.open != nil {
		if err := r.open.Close(); err != nil {
			r.task.Log.Warn("closing a split failed", "step", r.step, "split", r.split, "error", err)
		}
		r.open = nil
	}
}

func (r *reader[T]) serve(ctx context.Context) error {
	for {
		select {
		case req := <-r.requests:
			if err := runtime.Catch(func() error { return r.answer(ctx, req) }); err != nil {
				return err
			}
			r.ready.Store(req.into)
			r.task.Poke()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// answer reads until there is news. So a request that stays unanswered proves
// that the split is quiet, whatever its task was doing meanwhile.
func (r *reader[T]) answer(ctx context.Context, req request[T]) error {
	const poll = 5 * time.Millisecond
	var pace pause.Retries
	for {
		began := time.Now()
		news, err := r.read(ctx, req)
		wait := poll - time.Since(began)
		switch {
		case err == nil:
			if r.failure.Store(nil); news {
				return nil
			}
		case driver.IsFatal(err) || ctx.Err() != nil:
			return err
		default:
			r.close()
			if failure := err; r.failure.Swap(&failure) == nil {
				r.task.Log.Warn("reading failed; trying again", "step", r.step, "split", r.split, "error", err)
			}
			wait = pace.After(err)
		}
		if !pause.For(ctx, wait) {
			return context.Cause(ctx)
		}
	}
}

func (r *reader[T]) read(ctx context.Context, req request[T]) (news bool, err error) {
	if r.open == nil {
		open, err := r.source.Open(ctx, r.split, r.pos)
		if err != nil {
			return false, err
		}
		r.open = open
	}
	out := req.into
	driver.Reset(&out.batch, req.limit)
	out.pos, err = r.open.Read(ctx, &out.batch)
	if out.ended = err == io.EOF; err != nil && !out.ended { //nolint:errorlint // one that wraps it is a broken connection
		return false, err
	}
	got := driver.Take(&out.batch)
	out.full = out.batch.Room() == 0
	news = len(got.Items)+len(got.Rejected) > 0 || out.ended || got.Watermark != nil || out.pos != r.pos || got.CaughtUp && !r.caughtUp
	if r.pos = out.pos; news {
		r.caughtUp = got.CaughtUp
	}
	return news, nil
}
