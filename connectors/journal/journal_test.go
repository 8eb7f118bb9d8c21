package journal_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/connectors/format"
	. "github.com/tideway/tideway/connectors/internal/jobtest"
	"github.com/tideway/tideway/connectors/journal"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/stream"
)

// A run is a job's attempts, which copy a journal to a list.
type run struct {
	*testing.T
	id, storage string
	attempts    uint64
	got         *List[int]
	// hoards keeps new attempts from deleting any file.
	hoards bool

	mu   sync.Mutex
	kept []checkpoint.Ref
}

func newRun(t *testing.T, id string, got *List[int]) *run {
	return &run{T: t, id: id, storage: t.TempDir(), got: got}
}

type attempt struct {
	*process.Running
	journal.Intake
	t      *testing.T
	cancel func()
}

type hoard struct{ blob.Store }

func (hoard) Delete(context.Context, string) error { return nil }

// A trickle reads the first record or so, and leaves the rest unread.
const trickle, flatOut = 0.001, 0

// start begins an attempt from a savepoint, or else from the last commit.
func (r *run) start(perSecond float64, savepoint string) attempt {
	intakes := make(chan journal.Intake, 1)
	b := plan.New("journal", false)
	source := journal.Source(journal.Config{}, format.JSON[Record](), func(ctx context.Context, in journal.Intake) error {
		intakes <- in
		<-ctx.Done()
		return in.Add(ctx, record(-1)) // A receiver has the last word.
	})
	in := stream.Read((*stream.Job)(b), "in", stream.Throttle[Record](source, perSecond))
	stream.Write(in, "out", Collect(r.got))
	program, err := b.Finish()
	if err != nil {
		r.Fatal(err)
	}
	r.mu.Lock()
	r.attempts++
	a := process.Attempt{
		Run: r.id, Number: r.attempts, Storage: r.storage, Kept: r.kept, Commit: r.commit, Interval: 5 * time.Millisecond,
		Slots: make([]int, r.attempts), Memory: 16 << 20, Scratch: r.TempDir(), Log: slog.New(slog.DiscardHandler),
	}
	r.mu.Unlock()
	if savepoint != "" {
		a.From = &checkpoint.Origin{Location: savepoint}
	} else if len(a.Kept) > 0 {
		a.From = &checkpoint.Origin{Location: r.storage, Ref: a.Kept[len(a.Kept)-1]}
	}
	if r.hoards {
		a.Wrap = func(s blob.Store) blob.Store { return hoard{s} }
	}
	ctx, cancel := context.WithCancel(r.Context())
	running := process.Start(ctx, program, a)
	r.Cleanup(func() { _ = running.Wait() }) // The test's end is its error.
	Eventually(r, "the receiver to start", func() bool { return len(intakes) > 0 })
	return attempt{running, <-intakes, r.T, cancel}
}

// commit leaves a stale attempt waiting, as a cluster does.
func (r *run) commit(ctx context.Context, m *checkpoint.Manifest) error {
	r.mu.Lock()
	current := m.Ref.Attempt == r.attempts
	if current {
		r.kept = m.Ref.After(r.kept)
	}
	if r.mu.Unlock(); !current {
		<-ctx.Done()
	}
	return ctx.Err()
}

func record(n int) []byte { return fmt.Appendf(nil, `{"n":%d}`, n) }

// append makes a segment of each ten records.
func (a attempt) append(from, to int) {
	a.t.Helper()
	for numbers := range slices.Chunk(Numbers(from, to), 10) {
		var records [][]byte
		for _, n := range numbers {
			records = append(records, record(n))
		}
		if err := a.AppendOnce(a.t.Context(), fmt.Sprint(numbers[0]), records...); err != nil {
			a.t.Fatal(err)
		}
	}
}

func (a attempt) stop(how lead.Stop) {
	a.t.Helper()
	if err := errors.Join(a.Lead().Stop(a.t.Context(), how), a.Wait()); err != nil {
		a.t.Fatal(err)
	}
}

func (a attempt) crash() {
	a.cancel()
	_ = a.Wait() // That is its error.
}

// export writes the savepoint of a run that has stopped, as a coordinator does.
func (r *run) export(savepoint string) {
	r.Helper()
	last := checkpoint.Origin{Location: r.storage, Ref: r.kept[len(r.kept)-1]}
	if err := last.Export(r.Context(), savepoint, true); err != nil {
		r.Fatal(err)
	}
}

func (r *run) segments() []string {
	names, err := fs.Glob(os.DirFS(r.storage), checkpoint.JournalFolder("in")+"/[0-9]*")
	if err != nil {
		r.Fatal(err)
	}
	return names
}

func (r *run) want(parts ...[]int) {
	r.Helper()
	if got := r.got.All(); !slices.Equal(got, slices.Concat(parts...)) {
		r.Fatalf("read %v, want %v", got, parts)
	}
}

var lastWord = []int{-1}

func TestASavepointCarriesTheUnreadTailToAnotherRun(t *testing.T) {
	got, savepoint := new(List[int]), t.TempDir()
	old := newRun(t, "old", got)
	old.attempts = 4 // so that its segments come after those of a new run
	a := old.start(trickle, "")
	a.append(0, 25)
	Eventually(t, "a record", func() bool { return len(got.All()) > 0 })
	a.stop(lead.Stop{})
	old.export(savepoint)
	if err := os.RemoveAll(old.storage); err != nil || len(got.All()) >= 25 {
		t.Fatalf("%v, with %d records read", err, len(got.All()))
	}
	next := newRun(t, "next", got)
	a = next.start(trickle, savepoint)
	a.append(20, 25) // again
	a.append(25, 30)
	a.stop(lead.Stop{})
	next.start(flatOut, "").stop(lead.Stop{Drain: true})
	next.want(Numbers(0, 25), lastWord, Numbers(25, 30), lastWord, lastWord)
}

func TestASavepointCarriesTheKeysOfWhatWasRead(t *testing.T) {
	swept := func(r *run) {
		Eventually(r, "one segment to be left", func() bool { return len(r.segments()) == 1 })
	}
	for name, save := range map[string]func(r *run, a attempt, to string){
		"of a running job": func(r *run, a attempt, to string) {
			swept(r)
			if err := a.Lead().Savepoint(r.Context(), to); err != nil {
				r.Fatal(err)
			}
		},
		"at a stop": func(r *run, a attempt, to string) {
			swept(r)
			a.stop(lead.Stop{})
			r.export(to)
		},
		"of a job that crashed": func(r *run, a attempt, to string) {
			a.crash()
			r.export(to)
		},
		"after a crash and a restart": func(r *run, a attempt, to string) {
			a.crash()
			r.hoards = false
			a = r.start(flatOut, "")
			swept(r)
			a.stop(lead.Stop{})
			r.export(to)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old, savepoint := newRun(t, "old", new(List[int])), t.TempDir()
			old.hoards = strings.Contains(name, "crash") // It comes before the sweep.
			a := old.start(flatOut, "")
			a.append(0, 30)
			Eventually(t, "all to be read", func() bool { return a.Lead().Status().Totals.Read["in"] == 30 })
			save(old, a, savepoint)

			next := newRun(t, "next", new(List[int]))
			a = next.start(flatOut, savepoint)
			a.append(30, 40) // So it has committed, and has the keys to hand on.
			a.crash()
			a = next.start(flatOut, "")
			a.append(0, 50)
			a.stop(lead.Stop{Drain: true})
			// There may be a few last words, and a repeat adds ten.
			if read := a.Lead().Status().Totals.Read["in"]; read < 50 || read >= 60 {
				t.Errorf("read %d records: %v", read, next.got.All())
			}
		})
	}
}

func TestARunGoesOnFromItsOwnSavepoint(t *testing.T) {
	r, savepoint := newRun(t, "run", new(List[int])), t.TempDir()
	a := r.start(trickle, "")
	a.append(0, 50)
	a.stop(lead.Stop{})
	r.export(savepoint)
	r.start(flatOut, savepoint).stop(lead.Stop{Drain: true})
	r.want(Numbers(0, 50), lastWord, lastWord)
}

func TestAFencedAttemptAcknowledgesNothing(t *testing.T) {
	r := newRun(t, "run", new(List[int]))
	zombie := r.start(trickle, "")
	zombie.append(0, 30)
	a := r.start(flatOut, "")
	if err := zombie.Append(t.Context(), record(99)); err == nil {
		t.Error("it acknowledged a record that its successor has not seen")
	}
	if err := zombie.Wait(); err == nil || !strings.Contains(err.Error(), "attempt 2 has taken the journal over") {
		t.Errorf("it ended with %v", err)
	}
	a.append(20, 40) // The sender repeats its last.
	a.stop(lead.Stop{Drain: true})
	// The list takes a parcel twice if both attempts deliver it.
	if got := slices.Compact(slices.Sorted(slices.Values(r.got.All()))); !slices.Equal(got, Numbers(-1, 40)) || a.Lead().Status().Totals.Read["in"] != 41 {
		t.Errorf("read %v", r.got.All())
	}
}

func TestOnlyWhatEveryKeptCheckpointHasReadIsDeleted(t *testing.T) {
	r := newRun(t, "run", new(List[int]))
	a := r.start(trickle, "")
	a.append(0, 200)
	a.stop(lead.Stop{})
	if n := len(r.segments()); n < 20 {
		t.Fatalf("%d of 21 segments are left, with %d records read", n, len(r.got.All()))
	}
	r.start(flatOut, "")
	Eventually(t, "one segment to be left", func() bool { return len(r.segments()) == 1 && len(r.got.All()) > 200 })
	r.want(Numbers(0, 200), lastWord)
}

func TestADamagedSegmentFailsTheJobByName(t *testing.T) {
	r := newRun(t, "run", new(List[int]))
	a := r.start(trickle, "")
	a.append(0, 80)
	a.stop(lead.Stop{})
	victim := r.segments()[5]
	if err := os.Truncate(filepath.Join(r.storage, victim), 20); err != nil {
		t.Fatal(err)
	}
	if err := r.start(flatOut, "").Wait(); err == nil || !strings.Contains(err.Error(), filepath.Base(victim)+": is damaged") {
		t.Errorf("it ended with %v", err)
	}
}

func TestAReceiverIsCalledAgainUntilItsErrorIsFatal(t *testing.T) {
	calls := 0
	err := Start(t, t.TempDir(), func(job *stream.Job) {
		source := journal.Source(journal.Config{}, format.JSON[Record](), func(context.Context, journal.Intake) error {
			if calls++; calls < 3 {
				return errors.New("no connection")
			}
			return stream.Fatal(errors.New("no such subject"))
		})
		stream.Write(stream.Read(job, "in", source), "out", Collect(nil))
	}).Err()
	if err == nil || !strings.Contains(err.Error(), "in: no such subject") || calls != 3 {
		t.Errorf("after %d calls it ended with %v", calls, err)
	}
}

func TestANewBuildNeverStartsOverOnAJournalThatNoCheckpointHasRead(t *testing.T) {
	cfg := stream.Config{Storage: t.TempDir(), CheckpointInterval: time.Hour}
	run := func(build string) error {
		cfg.Build = build
		return stream.Run(t.Context(), "job", cfg, func(job *stream.Job) {
			source := journal.Source(journal.Config{}, format.JSON[Record](), func(ctx context.Context, in journal.Intake) error {
				return stream.Fatal(errors.Join(in.Append(ctx, record(0)), errors.New("a crash")))
			})
			stream.Write(stream.Read(job, "in", source), "out", Collect(new(List[int])))
		})
	}
	if first, second := run("old"), run("new"); first == nil || second == nil || !strings.Contains(second.Error(), "pass --resume") {
		t.Errorf("the runs ended with %v, and with %v", first, second)
	}
}

func TestWhatAFencedAttemptStoresIsNeverRead(t *testing.T) {
	r := newRun(t, "run", new(List[int]))
	zombie := r.start(trickle, "")
	zombie.append(0, 30)
	a := r.start(trickle, "")
	a.append(30, 40) // So it has committed.
	if err := zombie.AppendOnce(t.Context(), "late", record(40)); err == nil {
		t.Fatal("it acknowledged a record that its successor has not seen")
	} else if err := a.AppendOnce(t.Context(), "late", record(40)); err != nil {
		t.Fatal(err)
	}
	a.stop(lead.Stop{})
	a = r.start(flatOut, "")
	a.stop(lead.Stop{Drain: true})
	if read := a.Lead().Status().Totals.Read["in"]; read != 41+2 {
		t.Errorf("read %d records: %v", read, r.got.All())
	}
}
