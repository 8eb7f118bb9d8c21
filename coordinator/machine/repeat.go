package machine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/wire"
)

// StopID names the point at which a run stopped, wherever its savepoint lies.
func StopID(run, checkpoint string) string { return run + "/" + checkpoint }

// stop returns the StopID that one of the job's origins has or would have, or "".
func (j *job) stop(from *wire.Origin) string {
	if from.GetCheckpoint() != "" {
		return StopID(j.Run, from.Checkpoint)
	}
	return from.GetStop()
}

func (j *job) owns(stop string) bool { return strings.HasPrefix(stop, StopID(j.Run, "")) }

// noteResumed is called as an attempt commits, and before the record says so.
func (j *job) noteResumed() {
	_, from, _ := j.launch()
	if stop := from.GetStop(); stop != "" && !j.owns(stop) && !slices.Contains(j.Resumed, stop) {
		j.Resumed = append(j.Resumed, stop)
	}
}

// past reports whether the job has gone on from a stop, or is about to.
func (j *job) past(stop string) bool {
	_, next, _ := j.launch()
	own, _ := j.Origin()
	return slices.Contains(j.Resumed, stop) || !j.State.Ended() && j.stop(next) == stop || j.owns(stop) && j.stop(own) != stop
}

// Unrepeated checks that no other run has gone on from where one is to start: from an
// origin or, given nil, from where it ended. The run need not have been submitted yet.
func (c *Cluster) Unrepeated(run string, from *wire.Origin) error {
	stop := from.GetStop()
	if j := c.runs[run]; j != nil {
		if from == nil && j.State.Ended() {
			from, _ = j.Origin()
		}
		stop = j.stop(from)
	}
	for _, other := range slices.Sorted(maps.Keys(c.runs)) {
		if stop != "" && other != run && c.runs[other].past(stop) {
			return fmt.Errorf("run %s has already gone on from this savepoint, or from a copy of it: %w", other, checkpoint.ErrRepeats)
		}
	}
	return nil
}
