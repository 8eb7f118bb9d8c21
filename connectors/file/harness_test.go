package file

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tideway/tideway/stream/driver"
)

type value struct {
	V int `json:"v"`
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %.500s, want %.500s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func wantFatal(t testing.TB, err error, words ...string) {
	t.Helper()
	if !driver.IsFatal(err) || errors.Is(err, io.EOF) {
		t.Fatalf("got %v, want a fatal error", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}

// put writes a file under dir and returns its path.
func put(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// reading is all that a source gave.
type reading[T any] struct {
	items []T
	dead  []driver.Rejected
}

func (r *reading[T]) take(b *driver.Batch[T]) {
	c := driver.Take(b)
	r.items, r.dead = append(r.items, c.Items...), append(r.dead, c.Rejected...)
}

// readSplit reads as a job would that is killed after every record, or never.
func (r *reading[T]) readSplit(t testing.TB, src driver.Source[T], split driver.Split, kill bool) error {
	var b driver.Batch[T]
	room := map[bool]int{true: 1, false: 1000}[kill]
	for pos := split.Start; ; {
		reader, err := src.Open(t.Context(), split.ID, pos)
		if err != nil {
			return err
		}
		for again := true; again; again = !kill && err == nil {
			driver.Reset(&b, room)
			if pos, err = reader.Read(t.Context(), &b); err == nil || errors.Is(err, io.EOF) {
				r.take(&b)
			}
		}
		must(t, reader.Close())
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func tryRead[T any](t testing.TB, src driver.Source[T], kill bool) (r reading[T], err error) {
	splits, err := src.Splits(t.Context())
	for i := 0; i < len(splits) && err == nil; i++ {
		err = r.readSplit(t, src, splits[i], kill)
	}
	return r, err
}

// read reads a bounded source, and checks that kills change nothing.
func read[T any](t testing.TB, src driver.Source[T]) reading[T] {
	t.Helper()
	calm, err := tryRead(t, src, false)
	must(t, err)
	killed, err := tryRead(t, src, true)
	must(t, err)
	equal(t, killed, calm)
	return calm
}

func parcel[T any](t testing.TB, sink driver.Sink[T], id string, records ...T) *driver.Parcel[[]byte] {
	t.Helper()
	stored := make([][]byte, len(records))
	for i, v := range records {
		var err error
		stored[i], err = sink.Encode(nil, v)
		must(t, err)
	}
	each := func(f func(int, []byte) error) (err error) {
		for i := 0; i < len(stored) && err == nil; i++ {
			err = f(i, stored[i])
		}
		return err
	}
	return driver.NewParcel(id, "lane", 1, len(stored), each, func(_ int, err error) { t.Error(err) })
}

func deliver[T any](t testing.TB, sink driver.Sink[T], id string, records ...T) {
	t.Helper()
	must(t, sink.Deliver(t.Context(), parcel(t, sink, id, records...)))
}
