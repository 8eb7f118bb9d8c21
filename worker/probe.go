package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tideway/tideway/internal/wire"
)

// A probe looks into a job process, over the line that carries its orders.
type probe struct {
	job string
	// usage is nil before the process's first heartbeat.
	usage atomic.Pointer[wire.Usage]
	// asking is held from a question until its answer.
	asking    sync.Mutex
	questions chan *wire.ProfileQuery
	answers   wire.Latest[*wire.Recording]
}

func newProbe(job string) *probe {
	return &probe{job: job, questions: make(chan *wire.ProfileQuery, 1), answers: wire.NewLatest[*wire.Recording]()}
}

// hear takes the parts of a message that are for the worker alone.
func (p *probe) hear(status *wire.Process) {
	if status.Usage != nil {
		p.usage.Store(status.Usage)
	}
	if status.Recording != nil {
		p.answers.Put(status.Recording)
	}
}

// Profile has a job process profile itself. It waits for the answer even if the
// caller gives up, so that the next caller cannot take it for its own.
func (w *worker) Profile(_ context.Context, q *wire.ProfileQuery) (*wire.Recording, error) {
	w.mu.Lock()
	c := w.newest[q.Job]
	w.mu.Unlock()
	switch {
	case c == nil:
		return nil, fmt.Errorf("the job has no process on %s", w.Self.Name)
	case c.probe.usage.Load() == nil:
		return nil, errors.New("the job's process is still starting, or was built with a Tideway that has no profiles")
	case !c.probe.asking.TryLock():
		return nil, errors.New("the job's process is taking another profile: try again when that is done")
	}
	defer c.probe.asking.Unlock()
	select {
	case c.probe.questions <- q:
	case <-c.ended:
	}
	select {
	case answer := <-c.probe.answers:
		if answer.Error != "" {
			return nil, errors.New(answer.Error)
		}
		return answer, nil
	case <-c.ended:
		return nil, errors.New("the job's process ended before the profile did")
	}
}
