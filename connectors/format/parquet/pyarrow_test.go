//go:build services

package parquet

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/tideway/tideway/internal/testserver"
)

// pyarrow runs a script with pyarrow as pa and pq, and the test's rows as rows.
func pyarrow(t *testing.T, input []byte, script string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testserver.Program(t, "pyarrow-python"), "-c", `
import sys, pyarrow as pa, pyarrow.parquet as pq
from datetime import datetime, timezone
rows = [dict(id=9007199254740993, name="é", at=datetime(2026, 1, 2, 3, 4, 5, 6, timezone.utc), score=1.5, tags=["a", ""], sizes=[("k", 1)]),
        dict(id=-1, name="", at=datetime(1970, 1, 1, tzinfo=timezone.utc), score=None, tags=[], sizes=[])]
schema = pa.schema(dict(extra=pa.bool_(), id=pa.int64(), name=pa.string(), at=pa.timestamp("us", "UTC"), score=pa.float32(),
                        tags=pa.list_(pa.string()), sizes=pa.map_(pa.string(), pa.int32())))
`+script)
	var complaint strings.Builder
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err, complaint.String())
	}
	return out
}

func TestPyarrowReadsWhatWeWrite(t *testing.T) {
	got := pyarrow(t, write(t, rows...), `
got = pq.read_table(pa.BufferReader(sys.stdin.buffer.read())).to_pylist()
print(got == rows or got, end="")`)
	if string(got) != "True" {
		t.Errorf("pyarrow read %s", got)
	}
}

func TestWeReadWhatPyarrowWrites(t *testing.T) {
	file := func(options string) []byte {
		return pyarrow(t, nil, "pq.write_table(pa.Table.from_pylist(rows, schema), sys.stdout.buffer, "+options+")")
	}
	wantRows(t, file(""), rows...)
	wantRows(t, file(`compression="zstd", row_group_size=1, use_compliant_nested_type=False, data_page_version="2.0"`), rows...)
	_, err := read[row](file("use_deprecated_int96_timestamps=True"), 0, 0)
	wantError(t, err, "store timestamps as INT64")
}
