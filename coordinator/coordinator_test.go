package coordinator

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/worker"
)

// A solo is a cluster of one coordinator, in this process.
type solo struct {
	*testing.T
	cfg Config
	*leader
	stop  context.CancelFunc
	ended chan error
	log   string
}

func newSolo(t *testing.T) *solo {
	t.Helper()
	key, err := secret.New([]byte(node.RandomID()))
	if err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	cfg := node.Config{Data: t.TempDir(), Listen: devcluster.FreeAddress(t.Context()), Secret: key, Log: slog.New(slog.NewTextHandler(log, nil))}
	s := &solo{T: t, cfg: Config{Config: cfg, Storage: t.TempDir(), Expect: 1}, log: log.Name()}
	s.must(s.start())
	t.Cleanup(func() { s.must(s.end()) })
	return s
}

func (s *solo) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// start returns once the coordinator leads, or has failed.
func (s *solo) start() error {
	ctx, stop := context.WithCancel(context.Background())
	c, ended := new(coordinator), make(chan error, 1)
	s.stop, s.ended = stop, ended
	go func() { ended <- c.run(ctx, s.cfg); close(ended) }()
	for s.leader = nil; s.leader == nil; s.leader = c.leader.Load() {
		select {
		case err := <-ended:
			return err
		case <-time.After(time.Millisecond):
		}
	}
	return nil
}

func (s *solo) end() error {
	s.stop()
	return <-s.ended
}

func (s *solo) submit(name string) {
	j := &wire.Job{Name: name, Run: name, Spec: &wire.Spec{Binary: name}}
	s.locate(j)
	s.must(s.tell(func(now time.Time, m *machine.Cluster) error { return m.Submit(now, j) }))
}

func (s *solo) jobs() (names []string) {
	for _, j := range s.ledger.all().Jobs {
		names = append(names, j.Name)
	}
	slices.Sort(names)
	return names
}

func TestRecordsSurviveInASnapshotAndTheLogAfterIt(t *testing.T) {
	s := newSolo(t)
	s.submit("before")
	s.must(s.raft.Snapshot().Error())
	s.submit("after")
	s.must(s.end())
	s.cfg.Listen = devcluster.FreeAddress(t.Context())
	s.must(s.start())
	if got := s.jobs(); !slices.Equal(got, []string{"after", "before"}) {
		t.Errorf("the jobs are %v", got)
	}
}

func TestACommandFromAnOutdatedViewIsRefused(t *testing.T) {
	s := newSolo(t)
	outdated := &leader{coordinator: s.coordinator, revision: s.ledger.all().Revision}
	s.submit("first")
	err := outdated.replicate(&wire.Ledger{Forget: []string{"first"}})
	if got := s.jobs(); !errors.Is(err, errDeposed) || len(got) != 1 {
		t.Errorf("got %v, and the jobs are %v", err, got)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	newer, err := proto.Marshal(&wire.Ledger{Format: format + 1})
	if err != nil {
		t.Fatal(err)
	}
	refused := func(err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), "written by a newer Tideway") {
			t.Errorf("got %v", err)
		}
	}
	s := newSolo(t)
	_ = s.raft.Apply(newer, 0).Error() // Raft may be shut down before it answers.
	refused(<-s.ended)
	refused(s.start())

	s = newSolo(t)
	configuration := raft.Configuration{Servers: s.voters()}
	s.must(s.end())
	snapshots, err := raft.NewFileSnapshotStore(s.cfg.Data, 1, io.Discard)
	s.must(err)
	_, transport := raft.NewInmemTransport("")
	sink, err := snapshots.Create(raft.SnapshotVersionMax, 100, 5, configuration, 1, transport)
	s.must(err)
	_, err = sink.Write(newer)
	s.must(errors.Join(err, sink.Close()))
	refused(s.start())
}

func TestACoordinatorThatLostItsDataFormsNoSecondCluster(t *testing.T) {
	s := newSolo(t)
	s.must(s.end())
	s.cfg.Data = t.TempDir()
	if err := s.start(); err == nil || !strings.Contains(err.Error(), "belongs to a cluster") {
		t.Errorf("got %v", err)
	}
}

func TestOldFilesAreCleanedUp(t *testing.T) {
	s := newSolo(t)
	s.submit("live")
	s.submit("ended")
	s.must(s.tell(func(now time.Time, m *machine.Cluster) error {
		return m.Ask(now, "ended", &wire.Request{Id: "1", Kind: wire.Request_CANCEL})
	}))
	kept := []string{"binaries/live", "binaries/offered", "cluster", "runs/ended/dead-letters/1-1-0.jsonl", "runs/live/state/1-1-0", "savepoints/ended/state/1-1-0"}
	for _, name := range append([]string{"binaries/ended", "binaries/stray", "runs/ended/manifests/1-1", "runs/ended/state/1-1-0"}, kept...) {
		if name != "cluster" {
			s.must(s.storage.Put(t.Context(), name, nil))
		}
	}
	for _, after := range []time.Duration{machine.Retention, machine.Retention + binaryGrace, machine.Retention + 2*binaryGrace} {
		s.unused.spare("offered")
		s.must(s.sweep(time.Now().Add(after)))
	}
	got, err := s.storage.List(t.Context(), "")
	if jobs := s.jobs(); err != nil || !slices.Equal(got, kept) || !slices.Equal(jobs, []string{"live"}) {
		t.Errorf("left %v and the jobs %v (%v)", got, jobs, err)
	}
}

// awaitLog returns the coordinator's log once it has some lines that match a pattern.
func (s *solo) awaitLog(pattern string, lines int) string {
	s.Helper()
	wanted := regexp.MustCompile(pattern)
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		log, err := os.ReadFile(s.log)
		if s.must(err); len(wanted.FindAll(log, -1)) >= lines {
			return string(log)
		} else if time.Since(began) > 2*time.Minute {
			s.Fatalf("the log lacks %d of %q:\n%s", lines, pattern, log)
		}
	}
}

func TestIdleWorkersSayThatTheyLeave(t *testing.T) {
	const workers = 6
	s := newSolo(t)
	ctx, stop := context.WithCancel(t.Context())
	var running errgroup.Group
	defer func() { stop(); s.must(running.Wait()) }()
	for range workers {
		cfg := node.Config{Data: t.TempDir(), Listen: "127.0.0.1:0", Join: []string{s.cfg.Listen}, Secret: s.cfg.Secret, Log: slog.New(slog.DiscardHandler)}
		running.Go(func() error { return worker.Run(ctx, worker.Config{Config: cfg, Slots: 1}) })
	}
	before := s.awaitLog("worker joined", workers)
	stop()
	const silent = "out of touch"
	if log := s.awaitLog("worker left|"+silent, workers+strings.Count(before, silent)); strings.Contains(log[len(before):], silent) {
		t.Errorf("a clean exit was taken for a loss:\n%s", log)
	}
}
