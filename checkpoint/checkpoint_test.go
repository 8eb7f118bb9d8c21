package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/segment"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) blob.Store {
	t.Helper()
	store, err := blob.Open(t.TempDir())
	must(t, err)
	return store
}

func oneBlock(tag uint64, block []byte) []byte {
	var b segment.Builder
	b.Add(tag, block)
	return b.Finish()
}

// save stores a manifest that reaches some files, and those files.
func save(t *testing.T, store blob.Store, ref Ref, state, parcel string) *Manifest {
	t.Helper()
	m := &Manifest{Ref: ref, State: []TaskState{{Segments: []segment.File{{Name: state}}}}, Parcels: []Parcel{{Segments: []segment.File{{Name: parcel}}}}}
	for _, f := range m.Files() {
		must(t, store.Put(t.Context(), f.Name, oneBlock(0, []byte(f.Name))))
	}
	must(t, m.Save(t.Context(), store))
	return m
}

func TestASweepKeepsWhatIsReachedOrNewer(t *testing.T) {
	store := newStore(t)
	save(t, store, Ref{1, 1}, "state/1-1-gone", "outbox/1-1-gone")
	save(t, store, Ref{1, 9}, "state/1-2-old", "outbox/1-9-a")
	save(t, store, Ref{1, 10}, "state/1-10-uncommitted", "outbox/1-9-a")
	save(t, store, Ref{2, 1}, "state/2-1-a", "outbox/1-9-a")
	save(t, store, Ref{2, 2}, "state/2-2-flying", "outbox/10-1-flying")
	must(t, store.Put(t.Context(), "dead-letters/1-1.jsonl", nil))
	want := strings.Fields(`dead-letters/1-1.jsonl manifests/1-9 manifests/2-1 manifests/2-2
		outbox/1-9-a outbox/10-1-flying state/1-2-old state/2-1-a state/2-2-flying`)
	must(t, NewRetention(store).Sweep(t.Context(), []Ref{{1, 8}, {1, 9}, {2, 1}}))
	// A stale attempt's sweep, and one that cannot read its newest manifest, delete nothing more.
	must(t, NewRetention(store).Sweep(t.Context(), []Ref{{1, 9}}))
	if NewRetention(store).Sweep(t.Context(), []Ref{{2, 1}, {3, 1}}) == nil {
		t.Error("a sweep went on without its newest manifest")
	}
	got, err := store.List(t.Context(), "")
	if !slices.Equal(got, want) {
		t.Errorf("left %q (%v), want %q", got, err, want)
	}
}

// distant answers no deletion until it has been asked for some number.
type distant struct {
	blob.Store
	left   atomic.Int64
	enough chan struct{}
}

func (d *distant) Delete(ctx context.Context, name string) error {
	if d.left.Add(-1) == 0 {
		close(d.enough)
	}
	select {
	case <-d.enough:
		return d.Store.Delete(ctx, name)
	case <-time.After(time.Minute):
		return errors.New("too few deletions are under way")
	}
}

func TestASweepThatIsBehindDeletesManyFilesAtOnce(t *testing.T) {
	store := &distant{Store: newStore(t), enough: make(chan struct{})}
	store.left.Store(8)
	for i := range 64 {
		must(t, store.Put(t.Context(), Ref{1, uint64(i)}.File(OutboxFolder, "gone"), nil))
	}
	save(t, store, Ref{2, 1}, "state/2-1-a", "outbox/2-1-a")
	must(t, NewRetention(store).Sweep(t.Context(), []Ref{{2, 1}}))
	if left, err := store.List(t.Context(), OutboxFolder); len(left) != 1 {
		t.Errorf("left %q (%v)", left, err)
	}
}

func TestOnlyTheNewestCheckpointsAreKept(t *testing.T) {
	var kept []Ref
	for epoch := range uint64(10) {
		kept = Ref{1, epoch}.After(kept)
	}
	if len(kept) != Keep || kept[Keep-1] != (Ref{1, 9}) || !slices.IsSortedFunc(kept, Ref.Compare) {
		t.Errorf("kept %v", kept)
	}
}

func TestASavepointIsWholeOrDoesNotOpen(t *testing.T) {
	from, to := newStore(t), newStore(t)
	m := save(t, from, Ref{1, 1}, "state/1-1-a", "outbox/1-1-a")
	must(t, from.Put(t.Context(), "state/1-1-a", []byte("torn")))
	if err := m.Export(t.Context(), from, to); !errors.Is(err, segment.ErrDamaged) || Vacant(t.Context(), to) != nil {
		t.Fatalf("a damaged checkpoint gave %v, or left a savepoint", err)
	}
	must(t, save(t, from, Ref{1, 1}, "state/1-1-a", "outbox/1-1-a").Export(t.Context(), from, to))
	got, store, err := Origin{Location: to.URL()}.Load(t.Context())
	if must(t, err); !slices.Equal(got.Files(), m.Files()) || Vacant(t.Context(), to) == nil {
		t.Fatalf("the savepoint has %v, or could be written over", got.Files())
	}
	must(t, got.Export(t.Context(), store, newStore(t)))
}

func step[K, V any](t testing.TB, name, shape string) graph.Step {
	t.Helper()
	key, badKey := codec.For[K]()
	value, badValue := codec.For[V]()
	must(t, errors.Join(badKey, badValue))
	return graph.Step{Name: name, Kind: "process", Shape: shape, Tables: []graph.Table{
		{Name: "state", Key: key.Schema(), Columns: []graph.Column{{Name: "state", Schema: value.Schema()}}},
	}}
}

func TestFit(t *testing.T) {
	type before struct{ Count, Gone int32 }
	type evolved struct {
		Added string
		Count int64
	}
	a, sink := step[string, before](t, "a", "10s"), graph.Step{Name: "sink", Kind: graph.Sink}
	m := &Manifest{Graph: graph.Graph{Steps: []graph.Step{a, {Name: "map", Kind: "map"}, sink}}, Parcels: []Parcel{{Step: "sink"}}}
	for _, c := range []struct {
		steps         []graph.Step
		drop          []string
		want, problem string
	}{
		{steps: []graph.Step{step[string, evolved](t, "a", "10s"), step[int, int](t, "b", ""), sink}, want: "{[a sink] [b] [] []}"},
		{steps: []graph.Step{sink}, want: "{[sink] [] [a] []}", problem: "--drop a"},
		{steps: []graph.Step{a}, want: "{[a] [] [sink] []}", problem: "--drop sink"},
		{steps: []graph.Step{step[int, int](t, "a", "")}, drop: []string{"a", "sink"}, want: "{[] [a] [] [a sink]}"},
		{steps: []graph.Step{a, sink}, drop: []string{"typo"}, want: "{[a sink] [] [] []}", problem: "no such step"},
		{steps: []graph.Step{step[string, before](t, "a", "20s"), sink}, want: "{[sink] [] [] []}", problem: "10s and now has 20s"},
		{steps: []graph.Step{step[int, before](t, "a", "10s"), sink}, want: "{[sink] [] [] []}", problem: "its key"},
		{steps: []graph.Step{step[string, struct{ Count int8 }](t, "a", "10s"), sink}, want: "{[sink] [] [] []}", problem: "Count"},
	} {
		fit, err := m.Fit(&graph.Graph{Steps: c.steps}, c.drop)
		if fmt.Sprint(fit) != c.want || (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("got %v and %v, want %s and %q", fit, err, c.want, c.problem)
		}
	}
}

func TestWithoutLeavesTheManifestAsItWas(t *testing.T) {
	whole := func() *Manifest {
		return &Manifest{
			Sources: map[string]Source{"a": {}, "b": {}}, Watermarks: map[string]int64{"a": 1},
			State: []TaskState{{Tables: []Table{{Step: "a"}, {Step: "b"}}}}, Parcels: []Parcel{{Step: "a"}},
		}
	}
	m := whole()
	less := m.Without([]string{"a"})
	if len(less.Sources) != 1 || len(less.Watermarks)+len(less.Parcels) != 0 || less.State[0].Tables[0].Step != "b" || !reflect.DeepEqual(m, whole()) {
		t.Errorf("%+v less a is %+v", m, less)
	}
}

// The body is fuzzed inside a sound segment, or checksums would stop it all.
func FuzzManifest(f *testing.F) {
	body, err := msgpack.Marshal(&Manifest{
		Graph: graph.Graph{Steps: []graph.Step{step[string, []int](f, "a", "")}},
		State: []TaskState{{Tables: []Table{{Step: "a", Logs: []Log{{ID: 1, Tag: 2}}}}}},
	})
	must(f, err)
	f.Add(body)
	f.Add(body[:len(body)/2])
	f.Add([]byte{0xc0})
	f.Fuzz(func(t *testing.T, body []byte) {
		if m, err := decode(oneBlock(version, body)); m == nil && err == nil {
			t.Fatal("neither a manifest nor an error")
		}
		if _, err := decode(oneBlock(version+1, body)); err == nil || !strings.Contains(err.Error(), "newer Tideway") {
			t.Fatalf("a later version gives %v", err)
		}
	})
}
