package streamtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"

	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/driver"
)

// A SourceTrial tells [CheckSource] how to work a source whose input begins empty.
type SourceTrial[T any] struct {
	// Source returns a new value, as each process would make, that reads the input
	// from its beginning.
	Source func() stream.Source[T]
	// Add puts the records numbered from one number up to another in the input. A
	// bounded source gets them all before it is read. For any other, Add is called
	// again and again on one goroutine, while the job runs and while it is down.
	Add func(ctx context.Context, from, to int) error
	// Number returns the number that Add gave a record.
	Number func(T) int
	// Split, if set, names a record's split, within which order is then checked.
	Split func(T) string
}

// CheckSource reads a source with the real engine, crashing it before and after
// commits and restoring it at other parallelisms. It fails the test unless the
// records arrive as the source promises: exactly once, if it is no [driver.Guarantor].
func CheckSource[T any](t testing.TB, trial SourceTrial[T]) {
	t.Helper()
	if err := checkSource(t, trial); err != nil {
		t.Fatalf("the source does not conform: %v", err)
	}
}

// A sourceOrdeal reads a source into a sink of its own, which notes what arrives.
type sourceOrdeal[T any] struct {
	*ordeal
	SourceTrial[T]
	guarantee stream.Guarantee
	// committed paces the feeding of an unbounded source.
	committed, arrived chan struct{}

	mu       sync.Mutex
	parcels  map[string]bool
	distinct map[int]bool
	got      []arrival
}

func checkSource[T any](t testing.TB, trial SourceTrial[T]) error {
	if trial.Source == nil || trial.Add == nil || trial.Number == nil {
		return errors.New("a SourceTrial needs Source, Add and Number")
	}
	o := &sourceOrdeal[T]{
		SourceTrial: trial, committed: make(chan struct{}, 1), arrived: make(chan struct{}, 1),
		parcels: map[string]bool{}, distinct: map[int]bool{},
	}
	o.ordeal = newOrdeal(t, func() { shuffle.Signal(o.committed) })
	sample, read := trial.Source(), o.readEndless
	if sample.Bounded() {
		read = o.readBounded
	}
	if g, ok := sample.(driver.Guarantor); ok {
		o.guarantee = g.Guarantee()
	}
	if err := closeConnector(sample); err != nil {
		return err
	}
	count, err := read()
	if err != nil {
		return err
	}
	return o.judgeArrivals(o.guarantee, count, o.got, trial.Split != nil)
}

func closeConnector[C any](connector C) error {
	if c, ok := any(connector).(io.Closer); ok {
		return c.Close()
	}
	return nil
}

func (o *sourceOrdeal[T]) crashOnce() error {
	faults := []commitFault{dieBeforeCommit, dieAfterCommit, dieLater}
	return o.attempt(faults[int(o.attempts)%len(faults)], o.build, nil)
}

func (o *sourceOrdeal[T]) readBounded() (count int, err error) {
	const records, mostAttempts = 400, 30
	err = o.Add(o.t.Context(), 0, records)
	for err == nil && !o.last.Finished && o.attempts < mostAttempts {
		err = o.crashOnce()
	}
	if err == nil && !o.last.Finished {
		err = o.attempt(noCommitFault, o.build, nil)
	}
	return records, err
}

func (o *sourceOrdeal[T]) readEndless() (count int, err error) {
	const attempts, portion = 9, 10
	ctx, cancel := context.WithCancel(o.t.Context())
	enough, fed := make(chan struct{}), make(chan struct{})
	var added int
	var feeding error
	go func() {
		defer close(fed)
		for ; feeding == nil; added += portion {
			select {
			case <-o.committed:
				feeding = o.Add(ctx, added, added+portion)
			case <-enough:
				return
			}
		}
	}()
	for err == nil && o.attempts < attempts {
		err = o.crashOnce()
	}
	if close(enough); err == nil {
		err = o.attempt(noCommitFault, o.build, func(ctx context.Context) error {
			select {
			case <-fed:
				return errors.Join(feeding, o.await(ctx, added))
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	}
	cancel()
	<-fed
	return added, errors.Join(err, feeding)
}

// await returns when all the records that are owed have arrived.
func (o *sourceOrdeal[T]) await(ctx context.Context, count int) error {
	for {
		o.mu.Lock()
		missing := count - len(o.distinct)
		o.mu.Unlock()
		if missing <= 0 || o.guarantee == stream.AtMostOnce {
			return nil
		}
		select {
		case <-o.arrived:
		case <-ctx.Done():
			o.t.Logf("%d of %d records have not arrived", missing, count)
			return fmt.Errorf("records were lost: %w", context.Cause(ctx))
		}
	}
}

func (o *sourceOrdeal[T]) build(job *stream.Job, _ func()) {
	// The pace spreads the records over many epochs.
	const perSecond = 3000
	type numbered struct {
		Number int
		Split  string
	}
	records := stream.Map(stream.Read(job, "source", stream.Throttle(o.Source(), perSecond)), func(v T) numbered {
		if o.Split == nil {
			return numbered{Number: o.Number(v)}
		}
		return numbered{o.Number(v), o.Split(v)}
	})
	stream.Write(records, "witness", stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[numbered]) error {
		var got []arrival
		if err := p.Each(func(_ int, v numbered) error { got = append(got, arrival{v.Number, v.Split}); return nil }); err != nil {
			return err
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		if !o.parcels[p.ID] {
			o.parcels[p.ID], o.got = true, append(o.got, got...)
		}
		for _, a := range got {
			o.distinct[a.number] = true
		}
		shuffle.Signal(o.arrived)
		return nil
	}))
}
