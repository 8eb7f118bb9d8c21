package spool

import (
	"context"
	"slices"
	"testing"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
)

// A taped store keeps what it is asked to put.
type taped struct {
	blob.Store
	names []string
	files [][]byte
}

func (s *taped) Put(ctx context.Context, name string, data []byte) error {
	s.names, s.files = append(s.names, name), append(s.files, slices.Clone(data))
	return s.Store.Put(ctx, name, data)
}

// attempts opens one journal after another, in one folder.
type attempts struct {
	*testing.T
	store blob.Store
	last  uint64
}

func newAttempts(t *testing.T) *attempts {
	store, err := blob.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &attempts{T: t, store: store}
}

// run has the next attempt append a record under each key, and returns what it stored.
func (a *attempts) run(at checkpoint.Ref, keys ...string) *taped {
	a.last++
	store, begun, ended := &taped{Store: a.store}, make(chan struct{}), make(chan error)
	j := NewJournal("in", store, a.last, 0)
	if _, err := j.Open(a.Context(), (&place{segment: at}).String(), nil, nil); err != nil {
		a.Fatal(err)
	}
	ctx, stop := context.WithCancel(a.Context())
	defer func() { stop(); <-ended }() //nolint:errcheck // It was told to stop.
	close(begun)
	go func() { ended <- j.Write(ctx, begun) }()
	for _, key := range keys {
		if err := j.AppendOnce(ctx, key, []byte(key)); err != nil {
			a.Fatal(err)
		}
	}
	return store
}

func TestASegmentWhoseWriterMayNotHaveSyncedItIsStoredAgain(t *testing.T) {
	a, start := newAttempts(t), checkpoint.Ref{Attempt: 1}
	first := a.run(start, "a", "b")
	if last, second := first.names[len(first.names)-1], a.run(start); !slices.Contains(second.names, last) {
		t.Fatalf("%s is not among %v", last, second.names)
	}
}

func TestAFenceThatLandsLateForgetsNoKey(t *testing.T) {
	a, start := newAttempts(t), checkpoint.Ref{Attempt: 1}
	first := a.run(start, "a")
	second := a.run(start, "b")
	if err := a.store.Put(t.Context(), second.names[0], second.files[0]); err != nil {
		t.Fatal(err)
	} else if err := a.store.Delete(t.Context(), first.names[len(first.names)-1]); err != nil {
		t.Fatal(err)
	}
	a.run(checkpoint.Ref{Attempt: 2, Epoch: 1}, "a")
	if _, again, err := checkpoint.ListJournal(t.Context(), a.store, "in", checkpoint.Ref{Attempt: 3}); err != nil || len(again) > 0 {
		t.Fatalf("the repeat was stored in %v: %v", again, err)
	}
}
