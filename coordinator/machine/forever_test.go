package machine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tideway/tideway/internal/wire"
)

func TestOnlyProgressSavesAJobThatKeepsFailing(t *testing.T) {
	const many = 100
	for name, c := range map[string]struct {
		events   string
		attempts uint32
	}{
		"a failure that takes minutes":   {"sleep 3m; ON ends storage is full", maxAlike},
		"one after a long restore":       {"sleep 3m; ON commits 2 10; ON ends poison", maxAlike},
		"one that is never worded alike": {"ON ends no user NAME", maxSetbacks},
		"an idle job's, now and then":    {"ON commits 2 10; sleep 1m; ON commits 3 10; ON ends crash", many + 1},
	} {
		s := newStage(t)
		s.play("worker w1 1; submit a 1")
		s.play("on w1 a/1 commits 1 10")
		j := s.cluster.named["a"]
		for n := 1; n <= many && j.State != wire.Job_FAILED; n++ {
			s.play(strings.NewReplacer("ON", fmt.Sprint("on w1 a/", n), "NAME", strings.Repeat("x", n)).Replace(c.events))
			s.play("sleep 30s")
		}
		if j.Attempts != c.attempts || (j.State == wire.Job_FAILED) != (c.attempts <= many) {
			t.Errorf("%s: the job is %v after %d attempts", name, j.State, j.Attempts)
		}
	}
}
