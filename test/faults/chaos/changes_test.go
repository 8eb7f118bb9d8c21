//go:build services && linux

package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
)

// A change is what an operator asks for while a fault strikes.
type change struct {
	name string
	// requests is about how many calls to storage it takes.
	requests int
	// relaunches is set if it ends the job's processes.
	relaunches bool
	// plan returns the verb's arguments, and what checks that it had its effect.
	plan func(s *scene) (args []string, verify func(*wire.Job))
}

var changes = []change{
	{},
	{"savepoint", 100, false, func(s *scene) ([]string, func(*wire.Job)) { return nil, s.verifySavepoint }},
	{"rescale", 200, true, func(s *scene) ([]string, func(*wire.Job)) {
		slots := pick(s.luck, slices.DeleteFunc([]uint32{2, 3, 4}, func(n uint32) bool { return n == s.job.Spec.Parallelism }))
		return []string{fmt.Sprint(slots)}, func(j *wire.Job) {
			must(s, unless(j.Spec.Parallelism == slots, "the job has %d slots, and was rescaled to %d", j.Spec.Parallelism, slots))
		}
	}},
	{"upgrade", 200, true, func(s *scene) ([]string, func(*wire.Job)) {
		old := s.job.Spec.Binary
		return []string{s.versions[1]}, func(j *wire.Job) {
			must(s, unless(j.Spec.Binary != old, "the job was upgraded, and has its old binary"))
			slices.Reverse(s.versions[:])
		}
	}},
}

// verifySavepoint reads the whole of the newest savepoint, which checks its checksums.
func (r *rig) verifySavepoint(j *wire.Job) {
	r.Helper()
	location, _, _ := strings.Cut(j.LastSavepoint().GetLocation(), "?")
	_, name, _ := strings.Cut(location, node.Savepoints+"/")
	manifest, from, err := checkpoint.Origin{Location: r.store(node.Savepoints, name).URL()}.Load(r.Context())
	must(r, err)
	must(r, manifest.Export(r.Context(), from, nowhere{from}))
}

// nowhere keeps nothing that it is given.
type nowhere struct{ blob.Store }

func (nowhere) Put(context.Context, string, []byte) error { return nil }

// A request is a change that the CLI is following.
type request struct {
	// before is the id of the job's last request before this one.
	before string
	verify func(*wire.Job)
	ended  chan struct{}
	said   string
	err    error
}

func lastRequest(j *wire.Job) *wire.Request {
	if len(j.Requests) == 0 {
		return nil
	}
	return j.Requests[len(j.Requests)-1]
}

func (s *scene) ask(c change) *request {
	args, verify := c.plan(s)
	q := &request{before: lastRequest(s.job).GetId(), verify: verify, ended: make(chan struct{})}
	go func() {
		defer close(q.ended)
		q.said, q.err = s.tideway(append([]string{c.name, jobName}, args...)...)
	}()
	return q
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// stall holds a request up after some calls to storage, and reports whether it was
// still under way by then.
func (s *scene) stall(q *request, calls int) (release func(), caught bool) {
	s.Helper()
	s.until("the request to be accepted", func(j *wire.Job, _ wire.Details) error {
		return unless(j.Pending() != nil || isClosed(q.ended), "it is not")
	})
	closed, release := s.storage.closeAfter(calls)
	s.Cleanup(release)
	eventually(s, "calls to storage", func() error { return unless(isClosed(closed), "there are too few") })
	s.job, _ = s.status()
	return release, s.job.Pending() != nil
}

// The outcomes of a request.
const (
	done    = "done"
	refused = "refused"
	failed  = "failed"
)

// outcome waits for a request's end, and checks that it did as the CLI says.
func (r *rig) outcome(q *request) string {
	r.Helper()
	r.until("the request to end", func(j *wire.Job, _ wire.Details) error {
		return unless(isClosed(q.ended), "the CLI is waiting, with the job %s", j.State.Word())
	})
	j, _ := r.until("the request to be settled", func(j *wire.Job, _ wire.Details) error { return unless(j.Pending() == nil, "it is pending") })
	record := lastRequest(j)
	if record.GetId() != q.before && record.Error == "" {
		if q.verify(j); q.err != nil && !strings.Contains(q.said, "cannot reach the cluster") {
			r.Fatalf("the CLI failed, and its request succeeded: %s", q.said)
		}
		return done
	}
	if r.Logf("    %.300s", q.said[max(0, strings.LastIndex(q.said, "tideway: ")):]); q.err == nil {
		r.Fatalf("the CLI succeeded, and the last request is %v", record)
	} else if record.GetId() == q.before {
		return refused
	}
	return failed
}
