// Package brokertest holds what the tests of brokers and databases share.
package brokertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/stream/driver"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless two values are deeply equal.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %.800s, want %.800s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// Says fails the test unless an error has some words, and no password of the tests'.
func Says(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), "not-a-real") {
			t.Errorf("got %v, want an error that says %q and shows no password", err, word)
		}
	}
}

// Fatal is Says for an error that must also be fatal.
func Fatal(t testing.TB, err error, words ...string) {
	t.Helper()
	if Says(t, err, words...); !driver.IsFatal(err) {
		t.Errorf("%v is not fatal", err)
	}
}

// Eventually calls f until it returns nil, for a minute at most.
func Eventually(t testing.TB, f func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := f(); err == nil || time.Now().After(deadline) {
			Must(t, err)
			return
		}
	}
}

// Name returns one that is new, for a topic, a table or a lane.
func Name() string { return "t" + strings.ToLower(rand.Text()[:10]) }

// Closing closes a connector when the test ends.
func Closing[C any](t testing.TB, connector C) C {
	if c, ok := any(connector).(io.Closer); ok {
		t.Cleanup(func() { Must(t, c.Close()) })
	}
	return connector
}

// A Parcel is the first of a new lane, and notes what is rejected.
type Parcel struct {
	*driver.Parcel[[]byte]
	Rejected map[int]error
}

// Pack encodes records as a parcel.
func Pack[T any](t testing.TB, sink driver.Sink[T], records ...T) Parcel {
	t.Helper()
	var stored []byte
	ends := make([]int, len(records)+1)
	for i, v := range records {
		var err error
		if stored, err = sink.Encode(stored, v); err != nil {
			t.Fatal(err)
		}
		if ends[i+1] = len(stored); i == 0 {
			stored = slices.Grow(stored, min(len(stored), 200)*len(records)*5/4) // The outbox uses its blocks again.
		}
	}
	lane, rejected := Name(), map[int]error{}
	return Parcel{driver.NewParcel(lane+"-1", lane, 1, len(records), func(f func(int, []byte) error) (err error) {
		for i := 0; i < len(records) && err == nil; i++ {
			err = f(i, stored[ends[i]:ends[i+1]])
		}
		return err
	}, func(i int, err error) { rejected[i] = err }), rejected}
}

// Send delivers records, trying again as the engine would.
func Send[T any](t testing.TB, sink driver.Sink[T], records ...T) Parcel {
	t.Helper()
	p := Pack(t, sink, records...)
	Eventually(t, func() error { return sink.Deliver(t.Context(), p.Parcel) })
	return p
}

// Splits lists a source's splits.
func Splits[T any](t testing.TB, src driver.Source[T]) (splits []driver.Split) {
	t.Helper()
	Eventually(t, func() (err error) { splits, err = src.Splits(t.Context()); return err })
	return splits
}

// Read hands each batch of a split to f until the split ends or has caught up. It
// moves the split's Start along.
func Read[T any](ctx context.Context, src driver.Source[T], split *driver.Split, f func(driver.Contents[T])) (err error) {
	r, err := src.Open(ctx, split.ID, split.Start)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	for b := new(driver.Batch[T]); ; {
		driver.Reset(b, 1024)
		pos, err := r.Read(ctx, b)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		split.Start = pos
		if f(driver.Take(b)); err != nil || driver.Take(b).CaughtUp && !src.Bounded() {
			return nil
		}
	}
}

// Collect returns what [Read] finds in some splits.
func Collect[T any](ctx context.Context, src driver.Source[T], splits []driver.Split) (records []T, rejected []driver.Rejected, err error) {
	for i := 0; i < len(splits) && err == nil; i++ {
		err = Read(ctx, src, &splits[i], func(c driver.Contents[T]) {
			records, rejected = append(records, c.Items...), append(rejected, c.Rejected...)
		})
	}
	return records, rejected, err
}

// All returns what a source has now, none of which may be rejected.
func All[T any](t testing.TB, src driver.Source[T]) []T {
	t.Helper()
	records, rejected, err := Collect(t.Context(), Closing(t, src), Splits(t, src))
	Must(t, err)
	Equal(t, rejected, nil)
	return records
}
