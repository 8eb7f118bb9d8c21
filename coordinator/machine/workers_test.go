package machine

import (
	"testing"
	"time"

	"github.com/tideway/tideway/internal/wire"
)

func TestANewLeaderSurveysARunByHearingFromItsWorkersOrGivingThemUp(t *testing.T) {
	now := time.Now()
	for _, then := range []func(*Cluster){
		func(c *Cluster) { c.Heard(now, "b/1", "b", "", &wire.Update{Slots: 1}) },
		func(c *Cluster) { c.Decide(now.Add(rollCall)) },
	} {
		attempt := &wire.Attempt{Number: 1, Hosts: []*wire.Host{{Name: "a", Id: "a/1", Slots: 1}, {Name: "b", Id: "b/1", Slots: 1}}}
		c := New(now, []*wire.Job{{Name: "job", Run: "run", State: wire.Job_RUNNING, Spec: &wire.Spec{Parallelism: 2}, Attempt: attempt}})
		c.Heard(now, "a/1", "a", "", &wire.Update{Slots: 1})
		if c.Decide(now); c.Surveyed("run") {
			t.Error("it is surveyed with a worker unheard of")
		}
		if then(c); !c.Surveyed("run") {
			t.Error("it is never surveyed")
		}
	}
}
