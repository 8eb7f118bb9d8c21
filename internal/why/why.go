// Package why says in plain sentences what holds a job back.
package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/wire"
)

// What it takes to be worth a sentence.
const (
	recent         = 10 * time.Minute
	quietSplit     = 5 * time.Second
	laggingSplit   = time.Minute
	slowCheckpoint = 2 * time.Second
	busyShare      = 0.8
	blockedShare   = 0.3
	hotShare       = 0.3
	unevenRatio    = 2
	enoughRecords  = 1000
	// namedSplits is how many splits a source's sentences name.
	namedSplits = 5
)

// Explain returns at least one sentence, the most pressing first. Users' text
// in them is as they wrote it, so the caller escapes it for where it is shown.
func Explain(now time.Time, s *wire.Status, d wire.Details) []string {
	e := &explainer{graph: &d.Graph, Job: d.Report}
	e.record(now, s)
	if e.Job != nil && !s.Job.State.Ended() {
		e.restoring()
		e.sinks()
		e.sources()
		e.pressure()
		e.skew()
		e.checkpoint()
	}
	for _, step := range slices.Sorted(maps.Keys(d.Totals.Dead)) {
		e.say("Step %q has made %s dead letters.", step, humanize.Comma(d.Totals.Dead[step]))
	}
	if len(d.Totals.Causes) > 0 {
		e.say("The first dead letter's cause: %s", d.Totals.Causes[0])
	}
	if len(e.sentences) == 0 {
		e.say("Nothing is holding %s back.", s.Job.Name)
	}
	return e.sentences
}

type explainer struct {
	graph *graph.Graph
	*report.Job
	sentences []string
}

func (e *explainer) say(format string, args ...any) {
	e.sentences = append(e.sentences, fmt.Sprintf(format, args...))
}

func (e *explainer) record(now time.Time, s *wire.Status) {
	j := s.Job
	switch j.State {
	case wire.Job_WAITING:
		e.say("It is waiting for %s.", s.Waiting)
	case wire.Job_STARTING:
		e.say("Attempt %d started %s ago, and has yet to commit a checkpoint.", j.Attempts, rough(now.Sub(j.Attempt.GetStarted().AsTime())))
	case wire.Job_RUNNING:
	case wire.Job_FAILED:
		e.say("It failed in the same way again and again. Fix the cause, then run `tideway restore` or `tideway upgrade`.")
	default:
		e.say("It is %s.", j.State.Word())
	}
	if r := j.Pending(); r != nil {
		e.say("It has been asked to %s.", r.Kind.Word())
	}
	if f := j.LastFailure(); f != nil && (j.State == wire.Job_FAILED || now.Sub(f.Time.AsTime()) < recent) {
		e.say("Attempt %d failed %s ago: %s", f.Attempt, rough(now.Sub(f.Time.AsTime())), f.Message)
	}
}

func (e *explainer) restoring() {
	if e.Restoring {
		e.say("It is restoring its state, and has loaded %s.", humanize.IBytes(uint64(e.Restored)))
	}
}

func (e *explainer) sinks() {
	backlog := e.Backlogs()
	for _, step := range slices.Sorted(maps.Keys(backlog)) {
		if o := backlog[step]; o.Error != "" {
			e.say("Sink %q cannot deliver, and %s records (%s) wait in its outbox: %s", step, humanize.Comma(o.Records), humanize.IBytes(uint64(o.Bytes)), o.Error)
		}
	}
}

func (e *explainer) sources() {
	splits := map[string][]report.Split{}
	for _, t := range e.Tasks {
		if t.Source != nil {
			splits[t.Source.Step] = append(splits[t.Source.Step], t.Source.Behind...)
		}
	}
	for _, step := range slices.Sorted(maps.Keys(splits)) {
		e.splits(step, splits[step])
	}
}

// splits names those that fail, and those furthest behind if they hold time back.
func (e *explainer) splits(step string, splits []report.Split) {
	slices.SortStableFunc(splits, func(a, b report.Split) int { return a.Watermark.Compare(b.Watermark) })
	said, holding := len(e.sentences), true
	for i, s := range splits {
		holding = holding && s.Timed && s.Quiet >= quietSplit
		ahead := splits[len(splits)-1].Watermark.Sub(s.Watermark)
		switch {
		case len(e.sentences) == said+namedSplits:
		case s.Error != "":
			e.say("Source %q cannot read split %q: %s", step, s.ID, s.Error)
		case holding && (ahead > 0 || i == 0) && !e.blocked():
			e.say("Split %q of source %q has been quiet for %s, and holds time back %s. No later window closes until it gives a record; "+
				"IdleAfter lets time move on without it.", s.ID, step, rough(s.Quiet), at(s.Watermark))
		case i == 0 && s.Timed && !s.Watermark.IsZero() && ahead >= laggingSplit:
			e.say("Split %q of source %q holds time back %s, %s behind another.", s.ID, step, at(s.Watermark), rough(ahead))
		}
	}
}

// blocked reports whether a source is quiet only because it is not being read.
func (e *explainer) blocked() bool {
	return slices.ContainsFunc(e.Tasks, func(t report.Task) bool { return t.Source != nil && t.Blocked >= blockedShare })
}

func at(watermark time.Time) string {
	if watermark.IsZero() {
		return "at the very start"
	}
	return "at " + watermark.UTC().Format(time.RFC3339)
}

// pressure names the busiest task, if it is near its limit.
func (e *explainer) pressure() {
	if len(e.Tasks) == 0 {
		return
	}
	busiest := slices.MaxFunc(e.Tasks, func(a, b report.Task) int { return cmp.Compare(a.Busy, b.Busy) })
	if busiest.Busy < busyShare {
		return
	}
	effect := "sets the job's pace"
	if slices.ContainsFunc(e.Tasks, func(t report.Task) bool { return t.Chain != busiest.Chain && t.Blocked >= blockedShare }) {
		effect = "causes back-pressure on the steps before it"
	}
	e.say("Task %d of %s is busy %.0f%% of the time, and %s. Make that code faster, or rescale the job.",
		busiest.Index, e.chain(busiest.Chain), 100*busiest.Busy, effect)
}

// skew names each chain's hottest key, and a task that gets far more than the others.
func (e *explainer) skew() {
	chains := map[int][]report.Task{}
	for _, t := range e.Tasks {
		chains[t.Chain] = append(chains[t.Chain], t)
	}
	for _, chain := range slices.Sorted(maps.Keys(chains)) {
		tasks, total := chains[chain], int64(0)
		for _, t := range tasks {
			total += t.Records
		}
		most := slices.MaxFunc(tasks, func(a, b report.Task) int { return cmp.Compare(a.Records, b.Records) })
		if most.Records < enoughRecords {
			continue
		}
		if others := int64(len(tasks) - 1); others > 0 && most.Records*others > unevenRatio*(total-most.Records) {
			e.say("The %d tasks of %s are uneven: task %d has taken %d%% of the records.", len(tasks), e.chain(chain), most.Index, 100*most.Records/total)
		}
		if most.HotKey != "" && most.HotShare >= hotShare {
			e.say("Key %s is hot: it has %.0f%% of the records of task %d of %s, and more slots cannot share one key.",
				most.HotKey, 100*most.HotShare, most.Index, e.chain(chain))
		}
	}
}

func (e *explainer) checkpoint() {
	if c := e.InFlight; c != nil && e.At.Sub(c.Started) >= slowCheckpoint {
		waiting := "storage or the coordinators"
		if len(c.Waiting) > 0 {
			waiting = e.chain(slices.Min(c.Waiting))
		}
		e.say("A checkpoint has been under way for %s, and waits for %s.", rough(e.At.Sub(c.Started)), waiting)
	}
	c := e.Checkpoint
	if c == nil || c.Took < slowCheckpoint {
		return
	}
	rest := c.Took - c.Reach - c.Encode - c.Upload
	cause := "waiting for the coordinators to commit it"
	switch max(c.Reach, c.Encode, c.Upload, rest) {
	case c.Reach:
		cause = "waiting for barriers to pass a slow step"
	case c.Encode:
		cause = "encoding " + humanize.IBytes(uint64(c.Written)) + " of changed state"
	case c.Upload:
		cause = "waiting for storage to take " + humanize.IBytes(uint64(c.Written))
	}
	e.say("The last checkpoint took %s, mostly %s.", rough(c.Took), cause)
}

func (e *explainer) chain(chain int) string { return Chain(e.graph, chain) }

// Chain names the steps that share a task.
func Chain(g *graph.Graph, chain int) string {
	var names []string
	for _, s := range g.Steps {
		if s.Chain == chain {
			names = append(names, s.Name)
		}
	}
	return strings.Join(names, " → ")
}

func rough(d time.Duration) time.Duration {
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}
