package coordinator

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/wire"
)

// Watch returns a job's status once it has changed, or after a second.
func (c *coordinator) Watch(ctx context.Context, q *wire.Query) (s *wire.Status, err error) {
	l := leaderOf(ctx)
	if q.After > 0 {
		l.await(ctx, time.Second, func(m *machine.Cluster) bool { return m.Revision(q.Job) != q.After })
	}
	err = l.view(func(m *machine.Cluster) (err error) {
		s, err = m.Status(time.Now(), q.Job)
		return err
	})
	return s, err
}

// Jobs lists the jobs.
func (c *coordinator) Jobs(ctx context.Context, _ *emptypb.Empty) (*wire.JobList, error) {
	list := &wire.JobList{}
	return list, leaderOf(ctx).view(func(m *machine.Cluster) error {
		list.Jobs = m.Jobs(time.Now())
		return nil
	})
}

func (l *leader) record(job string) (j *wire.Job, err error) {
	err = l.view(func(m *machine.Cluster) (err error) {
		j, err = m.Record(job)
		return err
	})
	return j, err
}

// Logs merges what the workers hold of a job's log.
func (c *coordinator) Logs(ctx context.Context, q *wire.LogQuery) (*wire.LogLines, error) {
	l := leaderOf(ctx)
	j, err := l.record(q.Job)
	if err != nil {
		return nil, err
	}
	q.Job, q.Tail = j.Run, min(q.Tail, wire.MaxTail)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var (
		merged wire.LogLines
		mu     sync.Mutex
		calls  sync.WaitGroup
	)
	for name, worker := range l.lines() {
		calls.Go(func() {
			log, err := worker.Logs(ctx, q)
			mu.Lock()
			defer mu.Unlock()
			if merged.Lines = append(merged.Lines, log.GetLines()...); err != nil {
				merged.Missing = append(merged.Missing, name)
			}
		})
	}
	calls.Wait()
	slices.SortStableFunc(merged.Lines, func(a, b *wire.LogLine) int { return a.Time.AsTime().Compare(b.Time.AsTime()) })
	merged.Lines = merged.Lines[max(0, len(merged.Lines)-int(q.Tail)):]
	return &merged, nil
}
