package coordinator

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/tideway/tideway/internal/wire"
)

// format is the version of Raft commands and snapshots.
const format = 1

var errStale = errors.New("another leader has changed the records since")

// A ledger is the replicated state: a record for each run. It decides nothing.
type ledger struct {
	// founded is closed once the cluster has an id.
	founded chan struct{}
	// broken gets the reason why a command or snapshot could not be read.
	broken wire.Latest[error]

	mu       sync.Mutex
	revision uint64
	cluster  string
	jobs     map[string]*wire.Job // a record is replaced, never changed
	err      error
}

func newLedger() *ledger {
	return &ledger{founded: make(chan struct{}), broken: wire.NewLatest[error](), jobs: map[string]*wire.Job{}}
}

// Apply returns an error or nil. A command from a leader whose view was out of
// date is refused. After one that cannot be read, all are.
func (l *ledger) Apply(entry *raft.Log) any {
	l.mu.Lock()
	defer l.mu.Unlock()
	command, err := l.decode(entry.Data)
	if err != nil {
		return err
	}
	if command.Revision != l.revision+1 {
		return errStale
	}
	l.enter(command)
	return nil
}

// Restore replaces everything with a snapshot.
func (l *ledger) Restore(from io.ReadCloser) error {
	data, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	whole, err := l.decode(data)
	if err != nil {
		return err
	}
	clear(l.jobs)
	l.enter(whole)
	return nil
}

func (l *ledger) decode(data []byte) (*wire.Ledger, error) {
	var m wire.Ledger
	if err := proto.Unmarshal(data, &m); err != nil {
		l.err = fmt.Errorf("the cluster's records are damaged: %w; replace this coordinator", err)
	} else if m.Format > format {
		l.err = fmt.Errorf("the cluster's records were written by a newer Tideway: their format is version %d, "+
			"and this one reads up to %d; upgrade this coordinator", m.Format, format)
	}
	if l.err != nil {
		l.broken.Put(l.err)
	}
	return &m, l.err
}

func (l *ledger) enter(m *wire.Ledger) {
	l.revision = m.Revision
	if l.cluster == "" && m.Cluster != "" {
		l.cluster = m.Cluster
		close(l.founded)
	}
	for _, j := range m.Jobs {
		l.jobs[j.Run] = j
	}
	for _, run := range m.Forget {
		delete(l.jobs, run)
	}
}

// all returns the whole state. Its records are shared, and must not be changed.
func (l *ledger) all() *wire.Ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &wire.Ledger{Format: format, Revision: l.revision, Cluster: l.cluster, Jobs: slices.Collect(maps.Values(l.jobs))}
}

func (l *ledger) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Snapshot refuses once a command was skipped, since Raft would then drop it.
func (l *ledger) Snapshot() (raft.FSMSnapshot, error) { return snapshot{l.all()}, l.failure() }

type snapshot struct{ *wire.Ledger }

func (s snapshot) Persist(to raft.SnapshotSink) error {
	data, err := proto.Marshal(s.Ledger)
	if err == nil {
		_, err = to.Write(data)
	}
	return err // Raft closes or cancels the sink.
}

func (snapshot) Release() {}
