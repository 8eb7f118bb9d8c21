// Package checkpoint stores manifests, decides which files they keep alive,
// copies them out as savepoints, and checks them against a new graph.
//
// A run's storage holds:
//
//	manifests/ATTEMPT-EPOCH       what an epoch committed, or was about to
//	state/ATTEMPT-EPOCH-…         segments of state
//	outbox/ATTEMPT-EPOCH-…        segments of undelivered output
//	journal/STEP/ATTEMPT-NUMBER-… segments of input that cannot be asked for again
//	dead-letters/PARCEL.jsonl     dead letters, kept until the user removes them
//
// A savepoint has the same layout, with one manifest named "manifest".
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/segment"
)

// version covers the manifest and the layout of the blocks that it reaches.
const version = 1

// A Manifest is everything needed to start an attempt where an epoch ended.
type Manifest struct {
	Ref Ref
	Run string
	// Earlier lists the runs that this one continues, through savepoints.
	Earlier     []string
	Time        time.Time
	Graph       graph.Graph
	Parallelism int
	// Stopped is set if the attempt read nothing after this epoch, so that
	// starting here repeats no output.
	Stopped bool
	// Finished is set if all input was read and all output delivered.
	Finished bool

	Sources map[string]Source
	// Watermarks has, by step, the time up to which it has emitted results.
	Watermarks map[string]int64
	State      []TaskState
	// Parcels is the output that is not yet known to be delivered.
	Parcels []Parcel
	Totals  report.Totals
}

// A Source is how far a source was read.
type Source struct {
	// Watermark is the least of its tasks', where a new split may start.
	Watermark int64
	Splits    []Split
	// Journal says that its one split is a journal in the run's storage.
	Journal bool
	// Ends has the last segment that each attempt is known to have stored there. See [Counted].
	Ends []Ref `msgpack:",omitempty"`
	// Keys has, in a savepoint, the digests of the journal's recent keyed appends.
	Keys []byte `msgpack:",omitempty"`
}

// A Split is how far a split was read.
type Split struct {
	ID, Position, Version string
	Size, Offset          int64
	Watermark             int64
	Done                  bool
}

// TaskState is the state of one task, as logs of blocks spread over segments.
type TaskState struct {
	Index    int
	Groups   keygroup.Range
	Segments []segment.File
	Tables   []Table
}

// A Table is the live logs of one of a step's tables.
type Table struct {
	Step, Name string
	Logs       []Log
}

// A Log is the blocks with one tag, which are replayed in order. A rewrite
// takes a new tag, and the old blocks are dead from then on.
type Log struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // there can be thousands
	// ID is a key group, a pane or a run, as the table's layout has it.
	ID  int64
	Tag uint64
}

// A Parcel is output that is delivered as one.
type Parcel struct {
	Step, Lane string
	Attempt    uint64
	Seq        uint64
	Records    int64
	Segments   []segment.File
	// Sent is how many of its first records need not be delivered again.
	Sent int64 `msgpack:",omitempty"`
}

// Files lists the segments that m reaches.
func (m *Manifest) Files() []segment.File {
	var files []segment.File
	for _, task := range m.State {
		files = append(files, task.Segments...)
	}
	for _, p := range m.Parcels {
		files = append(files, p.Segments...)
	}
	return files
}

// Size is the bytes of those segments.
func (m *Manifest) Size() (size int64) {
	for _, f := range m.Files() {
		size += f.Size
	}
	return size
}

// Save stores m in its run's storage. That does not commit it.
func (m *Manifest) Save(ctx context.Context, store blob.Store) error {
	return m.put(ctx, store, m.Ref.manifest())
}

// A stored manifest is a segment of one block, tagged with the version.
func (m *Manifest) put(ctx context.Context, store blob.Store, name string) error {
	body, err := msgpack.Marshal(m)
	if err != nil {
		return err
	}
	var b segment.Builder
	b.Add(version, body)
	if err := blob.Patient(store).Put(ctx, name, b.Finish()); err != nil {
		return fmt.Errorf("store %s: %w", blob.Show(store, name), err)
	}
	return nil
}

func load(ctx context.Context, store blob.Store, name string) (*Manifest, error) {
	var m *Manifest
	file, err := store.Get(ctx, name, 0, -1)
	if err == nil {
		m, err = decode(file)
	}
	if err != nil {
		return nil, segment.Blame(store, name, err)
	}
	return m, nil
}

func decode(file []byte) (m *Manifest, err error) {
	err = segment.Each(file, func(b segment.Block, body []byte) error {
		if b.Tag != version {
			return fmt.Errorf("is from a newer Tideway: its format is version %d, and this one reads %d", b.Tag, version)
		}
		return msgpack.Unmarshal(body, &m)
	})
	if err == nil && m == nil {
		err = errors.New("holds no manifest")
	}
	return m, err
}
