package coordinator

import (
	"context"
	"time"

	"github.com/tideway/tideway/coordinator/dashboard"
	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/monitor"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/wire"
)

// serveHTTP serves metrics, health and the dashboard. The page's questions come
// back in as calls, and so find the leader as any call does.
func (c *coordinator) serveHTTP(ctx context.Context) error {
	self, err := client.New([]string{c.Self.Address}, c.Secret)
	if err != nil {
		return err
	}
	defer self.Close()
	return c.Monitor(ctx, monitor.Subject{Collect: c.collect, Ready: c.ready, Private: dashboard.Handler(c.Secret, self)})
}

type answerer struct{ wire.UnsafeDashboardServer }

// Ask answers one of the page's questions.
func (answerer) Ask(ctx context.Context, q *wire.Question) (*wire.Answer, error) {
	text, err := leaderOf(ctx).board.Answer(ctx, q)
	return &wire.Answer{Json: text}, err
}

// reads is what a leader's board may ask of it.
type reads struct{ *leader }

func (r reads) Record(job string) (*wire.Job, error) { return r.record(job) }

// keepHistory feeds the dashboard's charts.
func (l *leader) keepHistory() {
	for pause.For(l.scope, dashboard.Interval) {
		var reports []*wire.Process
		if l.view(func(m *machine.Cluster) error { reports = m.Reports(); return nil }) == nil {
			l.board.Note(time.Now(), reports)
		}
	}
}
