package coordinator

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/status"

	"github.com/tideway/tideway/internal/wire"
)

// Profile has a worker profile its process of a job.
func (c *coordinator) Profile(ctx context.Context, q *wire.ProfileQuery) (*wire.Recording, error) {
	l := leaderOf(ctx)
	j, err := l.record(q.Job)
	if err != nil {
		return nil, err
	}
	worker := l.lines()[q.Worker]
	if worker == nil {
		return nil, fmt.Errorf("the leader is not in touch with a worker %q: `tideway nodes` lists them", q.Worker)
	}
	q.Job = j.Run
	recording, err := worker.Profile(ctx, q)
	if err != nil {
		return nil, errors.New(status.Convert(err).Message()) // The loss of a worker is no reason to call again.
	}
	return recording, nil
}
