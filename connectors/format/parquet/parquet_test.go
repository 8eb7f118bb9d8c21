package parquet

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

type row struct {
	ID    int64            `parquet:"id"`
	Name  string           `parquet:"name"`
	At    time.Time        `parquet:"at"`
	Score *float64         `parquet:"score"`
	Tags  []string         `parquet:"tags,list"`
	Sizes map[string]int64 `parquet:"sizes"`
}

var rows = []row{
	{9007199254740993, "é", time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC), new(1.5), []string{"a", ""}, map[string]int64{"k": 1}},
	{-1, "", time.Unix(0, 0).UTC(), nil, []string{}, map[string]int64{}},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write[T any](t *testing.T, items ...T) []byte {
	t.Helper()
	var file bytes.Buffer
	f := Format[T]()
	must(t, framing.Of(f).Table.Write(&file, func(emit func(int, []byte) error) error {
		var record []byte
		for i, v := range items {
			var err error
			record, err = f.Append(record[:0], v)
			must(t, errors.Join(err, emit(i, record)))
		}
		return nil
	}))
	return file.Bytes()
}

// read opens the file anew after every second row.
func read[T any](file []byte, from, to int64) (items []T, err error) {
	for at := int64(0); err == nil; {
		var b driver.Batch[T]
		var c framing.Cursor[T]
		driver.Reset(&b, 2)
		if c, err = framing.Of(Format[T]()).Table.Open(bytes.NewReader(file), int64(len(file)), from, to, at); err == nil {
			err = c.Read(&b)
			items, at = append(items, driver.Take(&b).Items...), c.Offset()
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		err = nil
	}
	return items, err
}

func wantRows[T any](t *testing.T, file []byte, want ...T) {
	t.Helper()
	if got, err := read[T](file, 0, 0); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error that says %q", err, words)
	}
}

func TestRowsReadBack(t *testing.T) {
	wantRows(t, write(t, rows...), rows...)
	var got row
	record, err := Format[row]().Append(nil, rows[0])
	must(t, errors.Join(err, Format[row]().Decode(record, &got)))
	if clear(record); !reflect.DeepEqual(got, rows[0]) {
		t.Errorf("got %+v", got)
	}
}

func TestPartsGiveEveryRowOnce(t *testing.T) {
	type number struct{ N int }
	want := make([]number, 23)
	for i := range want {
		want[i].N = i
	}
	var file bytes.Buffer
	must(t, pq.Write(&file, want, pq.MaxRowsPerRowGroup(5)))
	for _, size := range []int64{30, 100, 250} {
		var got []number
		parts := 0
		for from := int64(0); from < int64(file.Len()); from += size {
			part, err := read[number](file.Bytes(), from, from+size)
			must(t, err)
			got, parts = append(got, part...), parts+min(1, len(part))
		}
		if !reflect.DeepEqual(got, want) || parts < 2 {
			t.Errorf("%d parts of %d bytes: %v", parts, size, got)
		}
	}
}

func TestColumnThatIsMissingOrDoesNotFitIsFatal(t *testing.T) {
	file := write(t, struct{ A, B int64 }{1 << 40, 2})
	wantRows(t, file, struct {
		B int64
		C *int64
	}{B: 2})
	_, err := read[struct{ C int64 }](file, 0, 0)
	wantError(t, err, `no column "C" among ["A" "B"]`)
	_, err = read[struct{ A int32 }](file, 0, 0)
	if wantError(t, err, `column "A" is INT(64,true)`); !driver.IsFatal(err) {
		t.Error("not fatal")
	}
}

func TestFileCutShortIsAnError(t *testing.T) {
	file := write(t, rows...)
	for n := 0; n < len(file); n += 37 {
		if got, err := read[row](file[:n], 0, 0); err == nil {
			t.Errorf("%d bytes gave %v", n, got)
		}
	}
}

func TestWhatParquetCannotHoldIsRefusedBeforeTheCommit(t *testing.T) {
	type tree struct{ Children []tree }
	_, err := Format[row]().Append(nil, row{})
	wantError(t, err, "0001-01-01 is outside")
	wantError(t, framing.Validate(Format[int]()), "is a struct")
	wantError(t, framing.Validate(Format[tree]()), "contains itself")
	wantError(t, framing.Validate(Format[struct{ C chan int }]()), "chan")
}
