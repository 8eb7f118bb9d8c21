package stdio

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/format/parquet"
	"github.com/tideway/tideway/stream/driver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open starts at the beginning if pos is empty.
func open(t *testing.T, src driver.Source[string], pos string) driver.Reader[string] {
	t.Helper()
	splits, err := src.Splits(t.Context())
	if must(t, err); pos == "" {
		pos = splits[0].Start
	}
	r, err := src.Open(t.Context(), splits[0].ID, pos)
	must(t, err)
	return r
}

func read(ctx context.Context, r driver.Reader[string], room int) (driver.Contents[string], string, error) {
	var b driver.Batch[string]
	driver.Reset(&b, room)
	pos, err := r.Read(ctx, &b)
	return driver.Take(&b), pos, err
}

func readOn(t *testing.T, input, pos string, n int) (items []string, _ string, err error) {
	r := open(t, newSource(format.Text(), strings.NewReader(input)), pos)
	for len(items) < n && err == nil {
		var got driver.Contents[string]
		got, pos, err = read(t.Context(), r, 1)
		items = append(items, got.Items...)
	}
	return items, pos, err
}

func TestRunResumesOnlyOverTheSameInput(t *testing.T) {
	_, pos, err := readOn(t, "a\nb\nc\n", "", 2)
	must(t, err)
	if got, _, err := readOn(t, "a\nb\nc\nd", pos, 9); !errors.Is(err, io.EOF) || !slices.Equal(got, []string{"c", "d"}) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, other := range []string{"a\nx\nc\n", "a\n", ""} {
		if got, _, err := readOn(t, other, pos, 9); !driver.IsFatal(err) || !errors.Is(err, errOtherInput) || got != nil {
			t.Errorf("%q gave %q, %v", other, got, err)
		}
	}
}

func TestQuietPipeHoldsNothingBackAndCanBeInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, out := io.Pipe()
		src := newSource(format.Text(), in)
		r := open(t, src, "")
		go func() { _, _ = io.WriteString(out, "a\nb") }()
		got, pos, err := read(t.Context(), r, 9)
		if err != nil || !slices.Equal(got.Items, []string{"a"}) || !got.CaughtUp {
			t.Fatalf("got %+v, %v", got, err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			synctest.Wait()
			cancel()
		}()
		if _, _, err := read(ctx, r, 9); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		must(t, errors.Join(r.Close(), out.Close()))

		if _, err := src.Open(t.Context(), splitID, "0 bytes, CRC 0"); !driver.IsFatal(err) {
			t.Errorf("going back gave %v", err)
		}
		if got, _, err := read(t.Context(), open(t, src, pos), 9); !errors.Is(err, io.EOF) || !slices.Equal(got.Items, []string{"b"}) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

type row struct{ N int }

func deliver(t *testing.T, s driver.Sink[row], v row) error {
	record, err := s.Encode(nil, v)
	must(t, err)
	return s.Deliver(t.Context(), driver.NewParcel("id", "lane", 1, 1, func(f func(int, []byte) error) error { return f(0, record) }, nil))
}

func TestHeaderIsPrintedOnce(t *testing.T) {
	var out strings.Builder
	s := newSink(format.CSV[row](), &out)
	if must(t, errors.Join(deliver(t, s, row{1}), deliver(t, s, row{2}))); out.String() != "N\n1\n2\n" {
		t.Errorf("printed %q", out.String())
	}
}

func TestClosedOutputIsFatal(t *testing.T) {
	in, out := io.Pipe()
	must(t, in.Close())
	if err := deliver(t, newSink(format.JSON[row](), out), row{1}); !driver.IsFatal(err) {
		t.Error(err)
	}
}

func TestParquetIsRefused(t *testing.T) {
	if newSink(parquet.Format[row](), nil).Validate() == nil || newSource(parquet.Format[row](), nil).Validate() == nil {
		t.Error("a pipe took Parquet")
	}
}
