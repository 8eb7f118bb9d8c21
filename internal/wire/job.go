package wire

import (
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/secret"
)

// Ended reports whether a job in this state stays as it is unless it is asked.
func (s Job_State) Ended() bool { return s >= Job_STOPPED }

// Word is the state as a sentence has it.
func (s Job_State) Word() string { return strings.ToLower(s.String()) }

// Word is the verb that makes such a request.
func (k Request_Kind) Word() string { return strings.ToLower(k.String()) }

// Relaunches reports whether the request is met by a new attempt's first checkpoint.
func (r *Request) Relaunches() bool { return r.GetKind() >= Request_RESTORE }

// Pending returns the request that is under way, or nil.
func (j *Job) Pending() *Request {
	if r := last(j.Requests); r != nil && !r.Done {
		return r
	}
	return nil
}

// Request returns the recent request with an id, or nil.
func (j *Job) Request(id string) *Request {
	if i := slices.IndexFunc(j.Requests, func(r *Request) bool { return r.Id == id }); i >= 0 {
		return j.Requests[i]
	}
	return nil
}

// Newest returns the newest checkpoint, or nil.
func (j *Job) Newest() *Checkpoint { return last(j.Checkpoints) }

// LastFailure returns the newest failure, or nil.
func (j *Job) LastFailure() *Failure { return last(j.Failures) }

// LastSavepoint returns the newest savepoint, or nil.
func (j *Job) LastSavepoint() *Savepoint { return last(j.Savepoints) }

func last[T any](list []*T) *T {
	if len(list) == 0 {
		return nil
	}
	return list[len(list)-1]
}

// Origin returns where the job goes on from unless it is told otherwise, and
// the steps that it drops from there. It is nil for a job with no state.
func (j *Job) Origin() (from *Origin, drop []string) {
	if c := j.Newest(); c != nil {
		return &Origin{Location: j.Storage, Checkpoint: c.Id}, nil
	}
	return j.From, j.Drop
}

// Redacted returns a copy with the secrets in its arguments and locations hidden.
// Workers have already hidden them in what job processes said.
func (j *Job) Redacted() *Job {
	j = proto.CloneOf(j)
	j.Storage = secret.Hide(j.Storage)
	redact(j.Spec, j.From)
	for _, r := range j.Requests {
		r.To = secret.Hide(r.To)
		redact(r.Spec, r.From)
	}
	for _, s := range j.Savepoints {
		s.Location = secret.Hide(s.Location)
	}
	return j
}

func redact(spec *Spec, from *Origin) {
	if spec != nil {
		spec.Args = secret.HideArgs(spec.Args)
	}
	if from != nil {
		from.Location = secret.Hide(from.Location)
	}
}

// Details is the parts of a status that travel as JSON.
type Details struct {
	// Graph lacks its steps' tables, which manifests have.
	Graph  graph.Graph   `json:"graph"`
	Totals report.Totals `json:"totals"`
	// Report is nil unless an attempt is under way and has sent one.
	Report *report.Job `json:"report,omitempty"`
}

// Details decodes the job's graph, totals and latest report.
func (s *Status) Details() (d Details, err error) {
	if err = decode(s.Job.Spec.Graph, &d.Graph); err != nil {
		return d, err
	}
	if err = decode(s.Job.Totals, &d.Totals); err != nil {
		return d, err
	}
	err = decode(s.Report, &d.Report)
	return d, err
}

func decode[T any](data []byte, into *T) error {
	if len(data) == 0 {
		return nil
	}
	return json.Unmarshal(data, into)
}
