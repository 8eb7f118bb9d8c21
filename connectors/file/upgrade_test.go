package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/format/parquet"
	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/driver"
)

func TestShapesDifferExactlyWhenStoredRecordsWould(t *testing.T) {
	type renamed visit
	type retyped struct{ At, Page, Visitor, Published string }
	shapes := map[string]bool{}
	for _, sink := range []driver.Describer{
		Sink("out", format.JSON[visit]()), Sink("out", format.JSON[visit]()).Gzip(), Sink("out", format.MessagePack[visit]()),
		Sink("out", format.CSV[visit]()), Sink("out", format.CSV[view]()), Sink("out", format.TSV[visit]()), Sink("out", format.CSV[visit]().NoHeader()),
		Sink("out", parquet.Format[visit]()), Sink("out", parquet.Format[view]()), Sink("out", parquet.Format[retyped]()),
		Sink("out", format.Text()), Sink("out", format.Bytes()),
	} {
		if shapes[sink.Shape()] {
			t.Errorf("two sinks have %q", sink.Shape())
		}
		shapes[sink.Shape()] = true
	}
	same := Sink("elsewhere", parquet.Format[renamed]()).PartitionBy(func(v renamed) []string { return []string{v.Page} })
	if !shapes[same.Shape()] {
		t.Errorf("%q is new", same.Shape())
	}
	stored, err := same.Encode(nil, renamed{time.Unix(0, 0), "/a", 7, time.Unix(0, 0)})
	must(t, err)
	equal(t, same.Show(stored), `{"visitTimestamp":"1970-01-01T00:00:00Z","page":"/a","visitor":7,"publishedTimestamp":"1970-01-01T00:00:00Z"}`)
}

// An undeliverable sink ends its job once a parcel is committed.
type undeliverable struct{ Output[visit] }

func (undeliverable) Deliver(context.Context, *driver.Parcel[[]byte]) error {
	return driver.Fatal(os.ErrClosed)
}

func TestUndeliveredRecordsAreNotHandedToAnotherFormat(t *testing.T) {
	out, cfg := t.TempDir(), stream.Config{Storage: t.TempDir(), Parallelism: 1}
	run := func(sink driver.Sink[visit]) error {
		return stream.Run(t.Context(), "job", cfg, func(job *stream.Job) {
			stream.Write(stream.Read(job, "in", generate.Source(3, func(i int64, v *visit) { v.Visitor = i })), "out", sink)
		})
	}
	if err := run(undeliverable{Sink(out, format.JSON[visit]())}); !errors.Is(err, os.ErrClosed) {
		t.Fatal(err)
	}
	if err := run(Sink(out, format.CSV[visit]())); err == nil || !strings.Contains(err.Error(), "JSON Lines") {
		t.Fatalf("got %v, want a refusal that names the old format", err)
	}
	must(t, run(Sink(out, format.JSON[visit]())))
	equal(t, len(read(t, Source(filepath.Join(out, "*.jsonl"), format.JSON[visit]())).items), 3)
}
