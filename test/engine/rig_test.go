// Package engine tests the engine whole: in this process, as the hosts of one or
// several attempts, and as job binaries that are run directly.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/stream"
)

// patience bounds every wait. It is there to end a hang, not to time anything, so it is
// over ten times what the longest test takes on an idle machine.
const patience = 6 * time.Minute

var (
	quiet     = slog.New(slog.DiscardHandler)
	errKilled = errors.New("killed by the test")
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused checks that an error says all of some things.
func refused(t testing.TB, err error, saying ...string) {
	t.Helper()
	for _, words := range saying {
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Fatalf("want an error that says %q, got: %v", words, err)
		}
	}
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A rig is a run. It does the work of Raft, and starts one attempt after another.
type rig struct {
	t   testing.TB
	dir string

	mu       sync.Mutex
	attempts uint64
	kept     []checkpoint.Ref
	last     *checkpoint.Manifest
}

func newRig(t testing.TB) *rig { return &rig{t: t, dir: t.TempDir(), last: new(checkpoint.Manifest)} }

func (r *rig) storage() string { return filepath.Join(r.dir, "storage") }

// manifest returns the newest that has committed.
func (r *rig) manifest() *checkpoint.Manifest {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

// settings are those of an attempt. By default it is one task in one process, with
// plenty of memory, and has only the checkpoints that it needs or is asked for.
type settings struct {
	parallelism, processes int
	memory                 int64
	interval               time.Duration
	encoded                bool
	wrap                   func(blob.Store) blob.Store
	// commit stands around the commit point.
	commit func(m *checkpoint.Manifest, commit func()) error
}

type attempt struct {
	*rig
	*lead.Lead
	ctx   context.Context
	fail  context.CancelCauseFunc
	hosts []*process.Running
}

// start begins an attempt at the newest checkpoint.
func (r *rig) start(s settings, build func(*stream.Job)) *attempt {
	r.t.Helper()
	r.attempts++
	base := process.Attempt{
		Run: "run", Number: r.attempts, Storage: r.storage(), Kept: r.kept, Wrap: s.wrap, Log: quiet,
		Memory: cmp.Or(s.memory, 1<<30), Interval: cmp.Or(s.interval, time.Hour), Slots: make([]int, max(1, s.parallelism)),
		Commit: func(ctx context.Context, m *checkpoint.Manifest) error { return r.commit(ctx, s, m) },
	}
	if len(r.kept) > 0 {
		base.From = &checkpoint.Origin{Location: r.storage(), Ref: r.kept[len(r.kept)-1]}
	}
	listeners := r.connect(&base, min(max(1, s.processes), len(base.Slots)))
	a := &attempt{rig: r}
	patient, cancel := context.WithTimeoutCause(context.Background(), patience, errors.New("the attempt hangs"))
	a.ctx, a.fail = context.WithCancelCause(patient)
	for self, listener := range listeners {
		builder := plan.New("test", s.encoded)
		build((*stream.Job)(builder))
		program, err := builder.Finish()
		must(r.t, err)
		base.Self, base.Listener, base.Scratch = self, listener, filepath.Join(r.dir, strconv.Itoa(self))
		a.hosts = append(a.hosts, process.Start(a.ctx, program, base))
	}
	a.Lead = a.hosts[0].Lead()
	r.t.Cleanup(func() { cancel(); _ = a.wait() })
	return a
}

// connect deals an attempt's slots over some processes, and gives each a listener.
func (r *rig) connect(a *process.Attempt, processes int) []net.Listener {
	listeners := make([]net.Listener, processes)
	if processes == 1 {
		return listeners
	}
	key, err := secret.New(bytes.Repeat([]byte("test"), 8))
	must(r.t, err)
	a.ServerTLS, a.ClientTLS = key.TLS(), key.TLS()
	for i := range listeners {
		listeners[i], err = net.Listen("tcp", "127.0.0.1:0")
		must(r.t, err)
		r.t.Cleanup(func() { _ = listeners[i].Close() })
		a.Peers = append(a.Peers, listeners[i].Addr().String())
	}
	for slot := range a.Slots {
		a.Slots[slot] = slot % processes
	}
	return listeners
}

func (r *rig) commit(ctx context.Context, s settings, m *checkpoint.Manifest) error {
	commit := func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.kept, r.last = m.Ref.After(r.kept), m
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if s.commit != nil {
		return s.commit(m, commit)
	}
	commit()
	return nil
}

func (a *attempt) wait() (err error) {
	for _, host := range a.hosts {
		err = errors.Join(err, host.Wait())
	}
	return err
}

// kill ends the attempt wherever it is.
func (a *attempt) kill() {
	a.t.Helper()
	if a.fail(errKilled); !errors.Is(a.wait(), errKilled) {
		a.t.Fatalf("the attempt had already ended: %v", a.wait())
	}
}

// checkpointAfter returns a checkpoint by which the run has read some records.
func (a *attempt) checkpointAfter(records int) (m *checkpoint.Manifest) {
	a.t.Helper()
	await(a.t, "the input is read", func() bool {
		epoch, err := a.Checkpoint(a.ctx)
		must(a.t, err)
		m = epoch.Manifest
		return report.Sum(m.Totals.Read) >= int64(records)
	})
	return m
}

// drain ends the input once some records are read, and waits for the job to finish.
func (a *attempt) drain(records int) {
	a.t.Helper()
	a.checkpointAfter(records)
	must(a.t, a.Stop(a.ctx, lead.Stop{Drain: true}))
	must(a.t, a.wait())
}

// letters reads the dead letters of the run in a folder.
func letters(t testing.TB, folder string) (all []stream.DeadLetter) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(folder, checkpoint.DeadFolder, "*.jsonl"))
	must(t, err)
	for _, name := range files {
		data, err := os.ReadFile(name)
		must(t, err)
		for line := range bytes.Lines(data) {
			all = append(all, stream.DeadLetter{})
			must(t, json.Unmarshal(line, &all[len(all)-1]))
		}
	}
	return all
}

// A topic is a source of splits in memory. Unless it is bounded, they may grow.
type topic[T any] struct {
	bounded bool
	// room, if set, is told how many records a read might take, and says how many it may.
	room func(ctx context.Context, most int) int

	mu     sync.Mutex
	splits [][]T
	opened int
}

func live[T any](splits ...[]T) *topic[T]   { return &topic[T]{splits: splits} }
func finite[T any](splits ...[]T) *topic[T] { return &topic[T]{splits: splits, bounded: true} }

func (s *topic[T]) add(split int, records ...T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.splits[split] = append(s.splits[split], records...)
}

func (s *topic[T]) Bounded() bool { return s.bounded }

func (s *topic[T]) Splits(context.Context) (splits []stream.Split, _ error) {
	for i := range len(s.splits) {
		splits = append(splits, stream.Split{ID: strconv.Itoa(i), Start: "0"})
	}
	return splits, nil
}

func (s *topic[T]) Open(_ context.Context, split, pos string) (stream.Reader[T], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opened++
	n, badSplit := strconv.Atoi(split)
	at, badPos := strconv.Atoi(pos)
	return &cursor[T]{s, n, at}, errors.Join(badSplit, badPos)
}

type cursor[T any] struct {
	*topic[T]
	split, at int
}

func (c *cursor[T]) Read(ctx context.Context, b *stream.Batch[T]) (_ string, err error) {
	c.mu.Lock()
	rest := c.splits[c.split][c.at:]
	c.mu.Unlock()
	n := min(len(rest), b.Room())
	if c.room != nil && n > 0 {
		n = c.room(ctx, n)
	}
	for _, v := range rest[:n] {
		b.Add(v, int64(c.at))
		c.at++
	}
	if n == len(rest) && c.bounded {
		err = io.EOF
	} else if n == len(rest) {
		b.CaughtUp()
	}
	return strconv.Itoa(c.at), err
}

func (c *cursor[T]) Close() error { return nil }

// A table is a destination in memory that keeps a mark for each lane.
type table[T any] struct {
	// before and after, if set, may fail a delivery on either side of its taking effect.
	before, after func(context.Context) error

	mu    sync.Mutex
	marks map[string]uint64
	taken []T
}

func (d *table[T]) sink(cfg stream.SinkConfig) stream.Sink[T] { return stream.SinkFunc(cfg, d.deliver) }

func (d *table[T]) deliver(ctx context.Context, p *stream.Parcel[T]) (err error) {
	if d.before != nil {
		err = d.before(ctx)
	}
	var rows []T
	if err == nil {
		err = p.Each(func(_ int, v T) error { rows = append(rows, v); return nil })
	}
	if err != nil {
		return err
	}
	if d.take(p, rows); d.after != nil {
		return d.after(ctx)
	}
	return nil
}

func (d *table[T]) take(p *stream.Parcel[T], rows []T) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.marks == nil {
		d.marks = map[string]uint64{}
	}
	if p.Seq > d.marks[p.Lane] {
		d.marks[p.Lane], d.taken = p.Seq, append(d.taken, rows...)
	}
}

func (d *table[T]) rows() []T {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.taken)
}

// same checks that two lists have the same values, in any order.
func same[T comparable](t testing.TB, got, want []T) {
	t.Helper()
	surplus := map[T]int{}
	for _, v := range got {
		surplus[v]++
	}
	for _, v := range want {
		surplus[v]--
	}
	wrong := 0
	for _, v := range slices.Concat(got, want) {
		if n := surplus[v]; n != 0 {
			if surplus[v], wrong = 0, wrong+1; wrong <= 8 {
				t.Errorf("%+d of %+v", n, v)
			}
		}
	}
	if wrong > 0 {
		t.Fatalf("got %d rows, want %d; %d differ", len(got), len(want), wrong)
	}
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
