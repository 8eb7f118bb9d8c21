package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/why"
	"github.com/tideway/tideway/internal/wire"
)

const (
	logLines = 200
	// sparkPoints is how much of its history a job has in the list of jobs.
	sparkPoints = 60
)

// A Cluster is the leader's reads.
type Cluster interface {
	Nodes(context.Context, *emptypb.Empty) (*wire.NodeList, error)
	Jobs(context.Context, *emptypb.Empty) (*wire.JobList, error)
	Watch(context.Context, *wire.Query) (*wire.Status, error)
	Logs(context.Context, *wire.LogQuery) (*wire.LogLines, error)
	// Record is a job with its secrets.
	Record(job string) (*wire.Job, error)
}

// A Board answers the page's questions for one leader. It is safe for concurrent use.
type Board struct {
	Cluster
	history
}

// Answer returns JSON. Users' text is in it as they wrote it, less their secrets.
func (b *Board) Answer(ctx context.Context, q *wire.Question) ([]byte, error) {
	switch q.Topic {
	case "cluster":
		return encode(b.overview(ctx))
	case "job":
		return encode(b.job(ctx, q.Job))
	case "logs":
		lines, err := b.Logs(ctx, &wire.LogQuery{Job: q.Job, Tail: logLines})
		return encode(message{lines}, err)
	case "hours", "letters":
		j, err := b.Record(q.Job)
		if err != nil {
			return nil, err
		} else if q.Topic == "hours" {
			return json.Marshal(b.of(j.Run).hours)
		}
		return encode(newestLetters(ctx, j))
	}
	return nil, fmt.Errorf("the dashboard has no topic %q", q.Topic)
}

func encode[T any](v T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(v)
}

// A message is written by protobuf's rules, which leave out what is zero.
type message struct{ proto.Message }

func (m message) MarshalJSON() ([]byte, error) { return protojson.Marshal(m.Message) }

type overview struct {
	Now time.Time `json:"now"`
	// Cluster is a wire.NodeList.
	Cluster message   `json:"cluster"`
	Jobs    []summary `json:"jobs"`
}

type summary struct {
	Name        string    `json:"name"`
	State       string    `json:"state"`
	Waiting     string    `json:"waiting,omitempty"`
	Parallelism uint32    `json:"parallelism"`
	Submitted   time.Time `json:"submitted"`
	Checkpoint  time.Time `json:"checkpoint,omitzero"`
	Read        int64     `json:"read"`
	Dead        int64     `json:"dead"`
	// SinkDown and Points are for a job that has an attempt.
	SinkDown bool    `json:"sinkDown,omitempty"`
	Points   []point `json:"points,omitempty"`
}

func (b *Board) overview(ctx context.Context) (overview, error) {
	nodes, err := b.Nodes(ctx, nil)
	if err != nil {
		return overview{}, err
	}
	list, err := b.Jobs(ctx, nil)
	view := overview{Now: time.Now(), Cluster: message{nodes}, Jobs: []summary{}}
	for _, s := range list.GetJobs() {
		j := s.Job
		d, err := s.Details()
		if err != nil {
			return view, err
		}
		row := summary{
			Name: j.Name, State: j.State.Word(), Waiting: s.Waiting, Parallelism: j.Spec.Parallelism, Submitted: j.Submitted.AsTime(),
			Read: report.Sum(d.Totals.Read), Dead: report.Sum(d.Totals.Dead),
		}
		if c := j.Newest(); c != nil {
			row.Checkpoint = c.Time.AsTime()
		}
		if past := b.of(j.Run); j.Attempt != nil {
			row.SinkDown, row.Points = past.sinkDown, past.minutes[max(0, len(past.minutes)-sparkPoints):]
		}
		view.Jobs = append(view.Jobs, row)
	}
	return view, err
}

type jobView struct {
	Now   time.Time `json:"now"`
	Job   message   `json:"job"`
	State string    `json:"state"`
	wire.Details
	Why    []string `json:"why"`
	Points []point  `json:"points"`
	// Rates has the records a second that each task takes, by chain and index.
	Rates map[int]map[int]float64 `json:"rates,omitempty"`
}

func (b *Board) job(ctx context.Context, name string) (jobView, error) {
	s, err := b.Watch(ctx, &wire.Query{Job: name})
	if err != nil {
		return jobView{}, err
	}
	d, err := s.Details()
	if err != nil {
		return jobView{}, err
	}
	j, now, past := s.Job, time.Now(), b.of(s.Job.Run)
	view := jobView{Now: now, Job: message{j}, State: j.State.Word(), Details: d, Why: why.Explain(now, s, d), Points: past.minutes}
	if d.Report != nil && past.attempt == j.Attempts {
		view.Rates = past.rates
	}
	j.Totals, j.Spec.Graph, j.Requests = nil, nil, nil // Details and Why have what the page needs of them.
	return view, nil
}
