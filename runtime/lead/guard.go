package lead

import (
	"fmt"
	"slices"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/watermark"
)

type chainGuard struct {
	runtime.Guard
	records, dead int64
}

// guard refuses an epoch with too many dead letters. A source's task watches its
// own records. Here are the steps behind a shuffle, and inputs too short for that.
func (l *Lead) guard(m *checkpoint.Manifest) error {
	cause := func(acks []*runtime.Ack) string {
		if at := slices.IndexFunc(acks, func(a *runtime.Ack) bool { return len(a.Totals.Causes) > 0 }); at >= 0 {
			return acks[at].Totals.Causes[0]
		}
		return ""
	}
	if l.guards == nil {
		l.guards = map[int]*chainGuard{}
	}
	for chain := range l.Program.Chains {
		acks := l.acks[chain*l.Parallelism:][:l.Parallelism]
		var records, dead int64
		for _, ack := range acks {
			records, dead = records+ack.Records, dead+ack.Dead
		}
		if l.guards[chain] == nil {
			l.guards[chain] = &chainGuard{Share: l.Program.DeadShare}
		}
		g := l.guards[chain]
		if g.Trips(records-g.records, dead-g.dead) {
			return runtime.Overrun("the latest records", cause(acks))
		}
		g.records, g.dead = records, dead
	}
	for _, s := range l.sources {
		read, dead := m.Totals.Read[s.name], int64(0)
		if !s.bounded || s.floor != watermark.End || read >= runtime.GuardSpan || l.draining {
			continue
		}
		for step := range l.Program.Graph.Downstream(s.name) {
			if !slices.ContainsFunc(l.sources, func(o *source) bool { return o != s && l.Program.Graph.Downstream(o.name)[step] }) {
				dead += m.Totals.Dead[step]
			}
		}
		if float64(min(dead, read)) > l.Program.DeadShare*float64(read) {
			return runtime.Overrun(fmt.Sprintf("the %d records of %q", read, s.name), m.Totals.Causes[0])
		}
	}
	return nil
}
