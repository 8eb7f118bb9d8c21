package machine

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tideway/tideway/internal/wire"
)

var update = flag.Bool("update", false, "rewrite the scripts' expected output")

// TestScripts plays testdata/*.txt. A line that starts with ">" is an event,
// and the indented lines after it are what was decided.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no scripts:", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := newStage(t)
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "  ") {
					s.out.WriteString(line)
				}
				if event, ok := strings.CutPrefix(line, "> "); ok {
					s.play(event)
				}
			}
			if got := s.out.String(); *update {
				if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("the script went otherwise; run with -update and read the diff:\n%s", got)
			}
		})
	}
}

// A stage has a Cluster, what Raft would hold of it, and workers that say what they are told to.
type stage struct {
	tb         testing.TB
	now        time.Time
	cluster    *Cluster
	replicated map[string]*wire.Job
	updates    map[string]*wire.Update
	ids        int
	out        strings.Builder
}

func newStage(tb testing.TB) *stage {
	now := time.Unix(1e9, 0)
	return &stage{
		tb: tb, now: now, cluster: New(now.Add(-rollCall), nil),
		replicated: map[string]*wire.Job{}, updates: map[string]*wire.Update{},
	}
}

func (s *stage) say(format string, args ...any) { fmt.Fprintf(&s.out, "  "+format+"\n", args...) }

func (s *stage) number(text string) uint32 {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		s.tb.Fatal(err)
	}
	return uint32(n)
}

// play applies events that are joined by ";", and then decides once.
func (s *stage) play(events string) {
	for event := range strings.SplitSeq(events, ";") {
		words := strings.Fields(event)
		if err := s.apply(words[0], words[1:]); err != nil {
			s.say("refused: %v", err)
		}
	}
	s.decide()
}

func (s *stage) apply(verb string, args []string) error {
	switch verb {
	case "worker": // ID SLOTS; a second process of worker w1 is w1/2
		s.updates[args[0]] = &wire.Update{Slots: s.number(args[1]), Platform: "linux/amd64"}
		s.hear(args[0])
	case "reconnect":
		s.hear(args[0])
	case "leave":
		s.updates[args[0]].Leaving = true
		s.hear(args[0])
	case "lose":
		s.cluster.Lost(s.now, args[0])
	case "on": // WORKER JOB/ATTEMPT WHAT…
		s.report(args[0], args[1], args[2], args[3:])
	case "submit": // NAME PARALLELISM [STOP]
		s.ids++
		spec := &wire.Spec{Binary: "v1", Platform: "linux/amd64", Parallelism: s.number(args[1])}
		j := &wire.Job{Name: args[0], Run: fmt.Sprint(args[0], "-", s.ids), Spec: spec}
		if len(args) > 2 {
			j.From = &wire.Origin{Stop: args[2]}
		}
		if err := s.cluster.Unrepeated(j.Run, j.From); err != nil {
			return err
		}
		return s.cluster.Submit(s.now, j)
	case "exported": // JOB [FAILURE]
		j := s.cluster.named[args[0]]
		s.cluster.Exported(s.now, j.Run, j.Pending().GetId(), strings.Join(args[1:], " "))
	case "sleep":
		d, err := time.ParseDuration(args[0])
		s.now = s.now.Add(d)
		return err
	case "failover":
		s.cluster = New(s.now, proto.CloneOf(&wire.Ledger{Jobs: slices.Collect(maps.Values(s.replicated))}).Jobs)
	case "sweep":
		for _, j := range s.cluster.Expired(s.now) {
			s.cluster.Forget(j.Run)
		}
	case "status":
		status, err := s.cluster.Status(s.now, args[0])
		if err == nil {
			s.say("%s is %s for %s", status.Job.Run, status.Job.State.Word(), status.Waiting)
		}
		return err
	default:
		return s.ask(verb, args[0], args[1:])
	}
	return nil
}

func (s *stage) hear(id string) {
	name, _, _ := strings.Cut(id, "/")
	s.cluster.Heard(s.now, id, name, name+":1", proto.CloneOf(s.updates[id]))
}

func (s *stage) report(worker, attempt, what string, args []string) {
	name, number, _ := strings.Cut(attempt, "/")
	u, run := s.updates[worker], s.cluster.named[name].Run
	i := slices.IndexFunc(u.Processes, func(p *wire.Process) bool { return p.Run == run && p.Attempt == s.number(number) })
	if i < 0 {
		i, u.Processes = len(u.Processes), append(u.Processes, &wire.Process{Run: run, Attempt: s.number(number)})
	}
	switch p := u.Processes[i]; what {
	case "listens":
		p.Address = worker + ":2"
	case "commits": // EPOCH RECORDS [stopped|finished]
		p.Commit = &wire.Checkpoint{Id: number + "-" + args[0], Records: int64(s.number(args[1])), Stopped: slices.Contains(args, "stopped"), Finished: slices.Contains(args, "finished")}
	case "answers":
		p.Answer = &wire.Request{Id: s.cluster.named[name].Pending().GetId(), Error: strings.Join(args, " ")}
	case "ends", "echoes":
		p.Ended, p.Error, p.Echo = true, strings.Join(args, " "), what == "echoes"
	default:
		s.tb.Fatal("unknown report", what)
	}
	s.hear(worker)
}

func (s *stage) ask(verb, job string, args []string) error {
	s.ids++
	r := &wire.Request{Id: fmt.Sprint("r", s.ids), Kind: wire.Request_Kind(wire.Request_Kind_value[strings.ToUpper(verb)])}
	switch r.Kind {
	case wire.Request_SAVEPOINT, wire.Request_STOP:
		r.To, r.Drain = "/"+r.Id, slices.Contains(args, "drain")
	case wire.Request_RESCALE:
		r.Spec = &wire.Spec{Parallelism: s.number(args[0])}
	case wire.Request_UPGRADE:
		r.Spec = &wire.Spec{Binary: args[0], Platform: "linux/amd64"}
	case wire.Request_RESTORE:
		if len(args) > 0 {
			r.From = &wire.Origin{Checkpoint: args[0]}
		}
		if err := s.cluster.Unrepeated(s.cluster.named[job].Run, r.From); err != nil {
			return err
		}
	case wire.Request_UNKNOWN:
		s.tb.Fatal("unknown event", verb)
	}
	return s.cluster.Ask(s.now, job, r)
}

// decide prints what changed, and checks that no change was left out of Raft.
func (s *stage) decide() {
	effects := s.cluster.Decide(s.now)
	for _, j := range effects.Save {
		s.saved(cmp.Or(s.replicated[j.Run], &wire.Job{}), j)
		s.replicated[j.Run] = proto.CloneOf(j)
	}
	for _, run := range effects.Forget {
		s.say("forget %s", run)
		delete(s.replicated, run)
	}
	for run, j := range s.cluster.runs {
		if !proto.Equal(j.Job, s.replicated[run]) {
			s.tb.Fatalf("%s changed and was not saved:\n%s", run, &s.out)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(effects.Orders)) {
		var orders []string
		for _, o := range effects.Orders[id].Orders {
			orders = append(orders, describe(o))
		}
		s.say("%s runs %s", id, cmp.Or(strings.Join(orders, "; "), "nothing"))
	}
	for _, e := range effects.Exports {
		s.say("export %s to %s, stopped=%v", e.From.Checkpoint, e.To, e.Stopped)
	}
	if !effects.Wake.IsZero() {
		s.say("wake in %v", effects.Wake.Sub(s.now))
	}
}

func (s *stage) saved(was, j *wire.Job) {
	if f := j.LastFailure(); f.GetAttempt() != was.LastFailure().GetAttempt() {
		s.say("attempt %d failed: %s", f.Attempt, f.Message)
	}
	for _, r := range j.Requests {
		if r.Done && !was.Request(r.Id).GetDone() {
			s.say("%s %s", r.Kind.Word(), cmp.Or(r.Error, "done"))
		}
	}
	s.say("%s is %s: %s×%d at %s", j.Run, j.State.Word(), j.Spec.Binary, j.Spec.Parallelism, cmp.Or(j.Newest().GetId(), "the start"))
}

func describe(o *wire.Order) string {
	text := fmt.Sprintf("%s/%d %s, process %d of %v", o.Run, o.Attempt, o.Spec.Binary, o.Self, o.Slots)
	for _, part := range []struct {
		set  bool
		text string
	}{
		{o.From != nil && !strings.HasPrefix(o.From.Checkpoint, fmt.Sprint(o.Attempt, "-")), "from " + o.From.GetCheckpoint() + o.From.GetStop()},
		{len(o.Kept) > 0, fmt.Sprint("kept ", o.Kept)}, {len(o.Peers) > 0, fmt.Sprint("peers ", o.Peers)},
		{o.Savepoint != nil, "savepoint " + o.Savepoint.GetTo()}, {o.Halt, "halt"}, {o.Drain, "drain"}, {o.Probation, "on probation"},
	} {
		if part.set {
			text += ", " + part.text
		}
	}
	return text
}

// BenchmarkCommit is one commit's decision among 200 workers whose 1,000 slots are full.
func BenchmarkCommit(b *testing.B) {
	for _, jobs := range []int{1, 1000} {
		b.Run(fmt.Sprint(jobs, " jobs"), func(b *testing.B) {
			s := newStage(b)
			var events []string
			for i := range 200 {
				events = append(events, fmt.Sprintf("worker w%03d 5", i))
			}
			for i := range jobs {
				events = append(events, fmt.Sprintf("submit j%d %d", i, 1000/jobs))
			}
			s.play(strings.Join(events, ";"))
			lead, epoch := s.cluster.named["j0"].Attempt.Hosts[0].Id, 0
			for b.Loop() {
				epoch++
				s.report(lead, "j0/1", "commits", []string{strconv.Itoa(epoch), "1"})
				if len(s.cluster.Decide(s.now).Save) != 1 {
					b.Fatal("the commit was not saved")
				}
			}
		})
	}
}
