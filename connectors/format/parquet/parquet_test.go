package parquet

import (
	"bytes"
	"errors"
	"fmt"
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

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write[T any](t testing.TB, items ...T) []byte {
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

func TestTimesOfAnyYearAreReadAright(t *testing.T) {
	type stamps struct {
		At   int64  `parquet:"at,timestamp(millisecond)"`
		Till *int64 `parquet:"till,timestamp(microsecond)"`
		Day  int32  `parquet:"day,date"`
		All  []struct {
			At int64 `parquet:"at,timestamp(microsecond)"`
		} `parquet:"all,list"`
		ByName map[string]int64 `parquet:"named" parquet-value:",timestamp(millisecond)"`
	}
	type stamp struct {
		At time.Time `parquet:"at"`
	}
	type times struct {
		At   time.Time  `parquet:"at,timestamp(microsecond)"`
		Till *time.Time `parquet:"till"`
		Day  time.Time  `parquet:"day"`
		All  []stamp    `parquet:"all,list"`
		Gone *time.Time `parquet:"gone"`
	}
	for _, year := range []int{1, 1600, 1969, 2026, 9999} {
		day := time.Date(year, 12, 31, 0, 0, 0, 0, time.UTC)
		at := day.Add(time.Hour + time.Millisecond)
		s := stamps{At: at.UnixMilli(), Till: new(at.UnixMicro()), Day: int32(day.Unix() / 86400), ByName: map[string]int64{"a": at.UnixMilli()}}
		s.All = append(s.All, struct {
			At int64 `parquet:"at,timestamp(microsecond)"`
		}{at.UnixMicro()})
		file, epoch := write(t, s, stamps{}), time.Unix(0, 0).UTC()
		wantRows(t, file, times{at, &at, day, []stamp{{at}}, nil}, times{At: epoch, Day: epoch, All: []stamp{}})

		type counted struct {
			At   int64     `parquet:"at,timestamp(microsecond)"`
			Till time.Time `parquet:"till"`
		}
		wantRows(t, file, counted{at.UnixMicro(), at}, counted{})

		type named struct {
			ByName map[string]int64 `parquet:"named" parquet-value:",timestamp(nanosecond)"`
		}
		if got, err := read[named](file, 0, 0); year < 1678 || year > 2261 {
			wantError(t, err, fmt.Sprintf("has the time %04d-12-31", year))
		} else if err != nil || got[0].ByName["a"] != at.UnixNano() {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func TestADateIsWrittenAsItsDayInUTC(t *testing.T) {
	type dated struct {
		Day time.Time `parquet:"day,date"`
	}
	type nested struct {
		Maybe  *time.Time           `parquet:"maybe,date"`
		All    []dated              `parquet:"all,list"`
		ByName map[string]dated     `parquet:"named"`
		Days   []time.Time          `parquet:"days,list" parquet-element:",date"`
		Due    map[string]time.Time `parquet:"due" parquet-value:",date"`
		Lists  map[string][]dated   `parquet:"lists"`
	}
	holding := func(at time.Time) nested {
		return nested{&at, []dated{{at}}, map[string]dated{"a": {at}}, []time.Time{at}, map[string]time.Time{"a": at}, map[string][]dated{"a": {{at}}}}
	}
	for _, year := range []int{1950, 2026} {
		day := time.Date(year, 3, 4, 0, 0, 0, 0, time.UTC)
		wantRows(t, write(t, dated{day.Add(time.Hour)}), dated{day})
		row := holding(day.Add(time.Hour))
		wantRows(t, write(t, row), holding(day))
		if !reflect.DeepEqual(row, holding(day.Add(time.Hour))) {
			t.Errorf("writing changed the record to %v", row)
		}
	}
}

func TestFlatRowsAreShreddedAsTheLibraryDoes(t *testing.T) {
	type plain struct {
		At     time.Time
		Millis time.Time `parquet:",timestamp(millisecond)"`
		Name   string    `parquet:"name,dict"`
		Hidden int       `parquet:"-"`
		N      int
		Small  int32
		Ratio  float64
		Kept   bool
	}
	f, _ := Format[plain]().(*table[plain])
	all := make([]plain, 3000)
	for i := range all {
		n := i - 1500
		all[i] = plain{time.Unix(int64(n)*1e6, 7).UTC(), time.UnixMilli(int64(n)).UTC(), fmt.Sprint(i % 7), 0, n << 40, int32(n), float64(n) / 3, i%2 == 0}
		got, ok := f.flat.append(nil, reflect.ValueOf(&all[i]).Elem())
		if want, err := f.shred(nil, all[i]); !ok || err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q, %v", got, want, err)
		}
	}
	file := write(t, all...)
	if got, err := pq.Read[plain](bytes.NewReader(file), int64(len(file))); err != nil || !reflect.DeepEqual(got, all) {
		t.Errorf("got %d rows, %v", len(got), err)
	}
}

// FuzzRead holds that no file makes the reader panic, or stand still.
func FuzzRead(f *testing.F) {
	f.Add(write(f, rows...))
	f.Fuzz(func(t *testing.T, file []byte) {
		var b driver.Batch[row]
		driver.Reset(&b, 4)
		c, err := framing.Of(Format[row]()).Table.Open(bytes.NewReader(file), int64(len(file)), 0, 0, 0)
		if err == nil && c.Read(&b) == nil && b.Room() == 4 {
			t.Fatal("a read gave neither a row nor an error")
		}
	})
}
