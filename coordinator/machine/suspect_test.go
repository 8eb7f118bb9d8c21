package machine

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tideway/tideway/internal/wire"
)

// Four workers of one slot have a job of two. Any of them may be broken, and any pair cut.
func TestAJobFindsWhereItCanRun(t *testing.T) {
	workers := []string{"w1", "w2", "w3", "w4"}
	pairs := [][2]string{{"w1", "w2"}, {"w1", "w3"}, {"w1", "w4"}, {"w2", "w3"}, {"w2", "w4"}, {"w3", "w4"}}
	var most uint32
	for faults := range 1 << (len(workers) + len(pairs)) {
		// fate says what befalls an attempt on a pair, if anything.
		fate := func(pair [2]string) (worker, event string) {
			for _, w := range pair {
				if faults>>slices.Index(workers, w)&1 == 1 {
					return w, "ends the disk is full"
				}
			}
			if faults>>(len(workers)+slices.Index(pairs, pair))&1 == 1 {
				return pair[1], "echoes peer lost"
			}
			return "", ""
		}
		if !slices.ContainsFunc(pairs, func(pair [2]string) bool { w, _ := fate(pair); return w == "" }) {
			continue
		}
		s := newStage(t)
		s.play("worker w1 1; worker w2 1; worker w3 1; worker w4 1; submit a 2")
		s.play("on w1 a/1 commits 1 10")
		j := s.cluster.named["a"]
		for {
			w, event := fate([2]string(slices.Sorted(slices.Values(names(j.Attempt.Hosts)))))
			if w == "" {
				break
			}
			s.play(fmt.Sprintf("on %s a/%d %s", w, j.Attempts, event))
			s.play("sleep 1s")
			if s.play("sleep 30s"); j.State == wire.Job_FAILED || j.Attempts > maxSetbacks {
				t.Fatalf("with faults %b:\n%s", faults, &s.out)
			}
		}
		most = max(most, j.Attempts)
	}
	t.Logf("it took at most %d attempts", most)
}
