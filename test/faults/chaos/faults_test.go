//go:build services && linux

package chaos

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/wire"
)

// A fault is one kind of harm.
type fault struct {
	name   string
	traits trait
	// longest bounds how long it lasts.
	longest time.Duration
	// strike does the harm. It returns nil if there was nothing to harm.
	strike func(s *scene) (heal func())
}

type trait int

const (
	// gentle faults end no job process.
	gentle trait = 1 << iota
	// wholesale faults kill nodes without choosing.
	wholesale
	// spoiling faults may make a request fail after it was accepted.
	spoiling
	// lasting faults go on for over a minute, and the job must work round them.
	lasting
	// costly faults take long to heal.
	costly
)

func (f fault) is(t trait) bool { return f.traits&t != 0 }

const (
	brief = 2 * time.Second
	// noticed is past the time in which a silent node or process is given up on.
	noticed = 14 * time.Second
	// forgotten is past every time-out of gossip, gRPC and the CLI.
	forgotten = 65 * time.Second
)

var faults = []fault{
	{"kill a worker", 0, brief, func(s *scene) func() { return s.kill(s.worker()) }},
	{"kill a job process", spoiling, 0, func(s *scene) func() { return s.signal(syscall.SIGKILL) }},
	{"kill the leader", gentle, brief, func(s *scene) func() { return s.kill(s.leader) }},
	{"kill a follower", gentle, brief, func(s *scene) func() { return s.kill(s.follower()) }},
	{"kill two coordinators", gentle, noticed, func(s *scene) func() { return s.kill(s.majority()...) }},
	{"kill everything", wholesale, brief, (*scene).killAll},
	{"kill everything, with storage down", wholesale, brief, func(s *scene) func() {
		mend, restart := s.storage.suffer(down), s.killAll()
		return func() { restart(); s.pass(2 * brief); mend() }
	}},

	{"freeze a worker", 0, noticed, func(s *scene) func() { return s.freeze(s.worker()) }},
	{"freeze a job process", spoiling, noticed, func(s *scene) func() { return s.signal(syscall.SIGSTOP) }},
	{"freeze the leader", gentle, noticed, func(s *scene) func() { return s.freeze(s.leader) }},

	{"cut off a worker", 0, noticed, func(s *scene) func() { return s.isolate(s.worker()) }},
	{"cut off the leader", 0, noticed, func(s *scene) func() { return s.isolate(s.leader) }},
	{"cut off a worker, one way", 0, noticed, func(s *scene) func() { return s.oneWay(s.worker()) }},
	{"cut off the leader, one way", 0, noticed, func(s *scene) func() { return s.oneWay(s.leader) }},
	{"cut between workers", 0, 2 * noticed, func(s *scene) func() { w := s.worker(); return sever(s, hosts(w), hosts(except(s.Workers, w)...)) }},
	{"cut workers from coordinators", 0, noticed, func(s *scene) func() { return sever(s, hosts(s.Workers...), hosts(s.Coordinators...)) }},
	{"cut a worker from storage and sinks", gentle, noticed, func(s *scene) func() { return sever(s, hosts(s.worker()), []string{servers}) }},
	{"cut off the leader and a worker, for long", lasting, forgotten, func(s *scene) func() { return s.isolate(s.leader, s.worker()) }},
	{"cut off a worker, one way, for long", lasting, forgotten, func(s *scene) func() { return s.oneWay(s.worker()) }},

	{"slow storage", gentle, noticed / 2, func(s *scene) func() { return s.storage.suffer(slow) }},
	{"flaky storage", gentle, noticed / 2, func(s *scene) func() { return s.storage.suffer(flaky) }},
	{"storage down", gentle, noticed / 2, func(s *scene) func() { return s.storage.suffer(down) }},
	{"storage down, and a worker killed", 0, noticed, func(s *scene) func() {
		mend, restart := s.storage.suffer(down), s.kill(s.worker())
		restart()
		return mend
	}},
	{"full storage", gentle, noticed / 2, func(s *scene) func() { return s.storage.suffer(full) }},
	{"full output disk", gentle, brief, func(s *scene) func() { return s.output.fill(s) }},
	{"full state disk", spoiling, brief, (*scene).fillStateDisk},

	{"kill Kafka", gentle | costly, brief, func(s *scene) func() { s.kafka.Stop(os.Kill); return s.kafka.Restart }},
	{"crash PostgreSQL", gentle, brief, func(s *scene) func() { s.postgres.Stop(syscall.SIGQUIT); return s.postgres.Restart }},
}

// crash matches how a Go process dies by its own fault.
var crash = regexp.MustCompile(`panic|fatal error|unexpected fault|SIGBUS|SIGSEGV|bus error`)

// A scene is the cluster as a fault finds it.
type scene struct {
	*rig
	luck   *rand.Rand
	job    *wire.Job
	leader *devcluster.Node
}

func pick[T any](luck *rand.Rand, from []T) T { return from[luck.IntN(len(from))] }

func except(nodes []*devcluster.Node, but ...*devcluster.Node) []*devcluster.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *devcluster.Node) bool { return slices.Contains(but, n) })
}

// worker picks one that has a part of the job, and most often the one with its lead.
func (s *scene) worker() *devcluster.Node {
	busy := s.job.Attempt.GetHosts()
	if len(busy) == 0 {
		return pick(s.luck, s.Workers)
	}
	return s.Worker(pick(s.luck, append(busy, busy[0])).Name)
}

func (s *scene) follower() *devcluster.Node { return pick(s.luck, except(s.Coordinators, s.leader)) }

func (s *scene) majority() []*devcluster.Node {
	if mortal := except(s.Coordinators, s.spared...); len(mortal) < len(s.Coordinators) {
		return mortal
	}
	return except(s.Coordinators, pick(s.luck, s.Coordinators))
}

// kill freezes the nodes that are to be spared.
func (s *scene) kill(nodes ...*devcluster.Node) (heal func()) {
	mortal := except(nodes, s.spared...)
	wake := s.freeze(except(nodes, mortal...)...)
	for _, n := range mortal {
		s.Logf("    killing %s", n.Name())
		n.Kill()
	}
	return func() {
		wake()
		for _, n := range mortal {
			must(s, n.Start())
		}
	}
}

// killAll leaves no process the time to notice another's end.
func (s *scene) killAll() (heal func()) {
	for _, n := range s.Nodes() {
		must(s, syscall.Kill(-n.Pid(), syscall.SIGKILL))
	}
	return s.kill(s.Nodes()...)
}

func (s *scene) freeze(nodes ...*devcluster.Node) (heal func()) {
	set := func(frozen bool) {
		for _, n := range nodes {
			must(s, n.Freeze(frozen))
		}
	}
	set(true)
	return func() { set(false) }
}

// signal strikes a job process, and leaves its worker be.
func (s *scene) signal(signal syscall.Signal) (heal func()) {
	pids := jobProcesses(s.worker())
	if len(pids) == 0 || syscall.Kill(pids[0], signal) != nil {
		return nil
	}
	return func() { _ = syscall.Kill(pids[0], syscall.SIGCONT) } // Its worker may have killed it.
}

// isolate cuts nodes from the rest. They still reach storage and the sinks, where
// they could do the most harm.
func (s *scene) isolate(nodes ...*devcluster.Node) (heal func()) {
	s.Logf("    cutting off %s", strings.Join(hosts(nodes...), " and "))
	return sever(s, hosts(nodes...), hosts(except(s.Nodes(), nodes...)...))
}

// oneWay makes a node either deaf or mute.
func (s *scene) oneWay(n *devcluster.Node) (heal func()) {
	from, to := hosts(n), hosts(except(s.Nodes(), n)...)
	if s.luck.IntN(2) == 0 {
		from, to = to, from
	}
	s.Logf("    dropping packets from %s to %s", from, to)
	return drop(s, from, to)
}

// noRoom matches the messages that name a full disk.
var noRoom = regexp.MustCompile(`the disk of \S+ has only|no space left on device|disk has filled up`)

// fillStateDisk is not healed until the job has said what is wrong, or has moved.
func (s *scene) fillStateDisk() (heal func()) {
	w := s.worker()
	free := disk(w.Data).fill(s)
	return func() {
		s.until("word of the full disk", func(j *wire.Job, _ wire.Details) error {
			told := slices.ContainsFunc(j.Failures, func(f *wire.Failure) bool { return f.Attempt >= s.job.Attempts && noRoom.MatchString(f.Message) })
			moved := j.State == wire.Job_RUNNING && !slices.ContainsFunc(j.Attempt.Hosts, func(h *wire.Host) bool { return h.Name == w.Name() })
			return unless(told || moved, "the last failure is %v", j.LastFailure())
		})
		free()
	}
}
