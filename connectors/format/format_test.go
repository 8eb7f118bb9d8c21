package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

type event struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
}

// readFile returns a file's records, and the reasons for its dead letters.
func readFile[T any](f Format[T], content string) (items []T, reasons []string, err error) {
	var b driver.Batch[T]
	driver.Reset(&b, len(content)+1)
	err = framing.NewScanner(framing.Of(f), iotest.HalfReader(strings.NewReader(content)), framing.Range{}).Read(&b)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	for _, dead := range driver.Take(&b).Rejected {
		reasons = append(reasons, dead.Err.Error())
	}
	return driver.Take(&b).Items, reasons, err
}

func writeFile[T any](t *testing.T, f Format[T], items ...T) string {
	t.Helper()
	var out strings.Builder
	layout := framing.Of(f)
	err := layout.Write(&out, func(emit func(int, []byte) error) error {
		for i, v := range items {
			if record, err := layout.Append(f, nil, v); err != nil || emit(i, record) != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func wantFile[T any](t *testing.T, f Format[T], content string, want ...T) {
	t.Helper()
	if got, reasons, err := readFile(f, content); err != nil || reasons != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%q: got %+v, %q, %v; want %+v", content, got, reasons, err, want)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error that says %q", err, words)
	}
}

func roundTrip[T any](t *testing.T, f Format[T], want T) {
	t.Helper()
	message, err := f.Append([]byte("before"), want)
	var got T
	if err == nil {
		err = f.Decode(message[len("before"):], &got)
	}
	clear(message) // a record must not share its source's memory
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%T: got %+v, %v; want %+v", f, got, err, want)
	}
	wantFile(t, f, writeFile(t, f, want), want)
}

func TestRecordsReadBackAsMessagesAndInFiles(t *testing.T) {
	for _, f := range []Format[event]{JSON[event](), CSV[event](), TSV[event](), CSV[event]().NoHeader(), MessagePack[event]()} {
		for _, v := range []event{{9007199254740993, "plain"}, {-1 << 63, "<é>,\t\"\r\n"}, {}} {
			roundTrip(t, f, v)
		}
	}
	roundTrip(t, Text(), " text ")
	roundTrip(t, Bytes(), []byte("\xFF\n\x00"))
	roundTrip(t, JSON[json.RawMessage](), json.RawMessage(`{"a":[1]}`))
}

func TestJSONNamesWhatIsWrongWithAWholeFile(t *testing.T) {
	wantError(t, JSON[event]().Decode([]byte("["), new(event)), "not an array")
	wantError(t, JSON[event]().Decode([]byte(`[{"id":1}]`), new(event)), "not an array")
	wantError(t, JSON[event]().Decode([]byte("{}\r{}"), new(event)), "lone carriage return")
}

func TestJSONKeepsLargeIntegersInInterfaces(t *testing.T) {
	roundTrip(t, JSON[map[string]any](), map[string]any{"id": json.Number("9007199254740993")})
}

func TestJSONTakesISOTimesAndGuessesNoOther(t *testing.T) {
	type row struct {
		At    time.Time
		Later []*time.Time
	}
	at := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	wantFile(t, JSON[row](), `{"at":"2026-03-04 05:06:07","later":["2026-03-04T05:06:07+0000",null]}`, row{at, []*time.Time{&at, nil}})
	for _, other := range []string{`1772600767`, `"03/04/2026"`} {
		wantError(t, JSON[row]().Decode([]byte(`{"at":`+other+`}`), new(row)), other+" is not a time")
	}
}

func TestJSONRefusesAnythingButOneWholeRecord(t *testing.T) {
	for _, bad := range []string{
		``, `null`, ` null `, `{"id":1`, `{"id":1,"name":"a`, `{"id":1}x`, `{"id":1}{"id":2}`, "{\"id\":1}\x00", `[{"id":1}]`,
		`{"id":"1"}`, `{"id":1.5}`, `{"id":9223372036854775808}`, `{"id":01}`, "{\"name\":\"\xE9\"}", `{"other":tru,"id":1}`,
	} {
		type untyped struct {
			event
			Extra any
		}
		if JSON[event]().Decode([]byte(bad), new(event)) == nil || JSON[untyped]().Decode([]byte(bad), new(untyped)) == nil {
			t.Errorf("took %q", bad)
		}
	}
}

func TestMessagePackNamesFieldsAndRefusesBrokenValues(t *testing.T) {
	f := MessagePack[event]()
	const one = "\x82\xA2id\x01\xA4name\xA1a"
	if got := writeFile(t, f, event{1, "a"}); got != one {
		t.Errorf("wrote %q", got)
	}
	for _, bad := range []string{"", "\xC0", one[:5], one + "\x00", "\xDD\x7F\xFF\xFF\xFF"} {
		if f.Decode([]byte(bad), new(event)) == nil {
			t.Errorf("took %q", bad)
		}
	}
	wantError(t, MessagePack[struct{ N int8 }]().Decode([]byte("\x81\xA1N\xCC\x80"), new(struct{ N int8 })), `field "N": 128 does not fit int8`)
	items, reasons, err := readFile(f, one+"\xA1x"+one+one[:5])
	if wantError(t, err, "byte 26: the input ends in the middle"); len(items) != 2 || len(reasons) != 1 {
		t.Errorf("got %v, %q", items, reasons)
	}
}

func FuzzNoInputPanicsOrHangs(f *testing.F) {
	type row struct {
		At    *time.Time `csv:",optional"`
		Count time.Time  `csv:",optional" unit:"ms"`
		N     float64
	}
	f.Add("at;count;n\n2026-01-02 03:04 +01;1.5;\"1,5\"\r\"")
	f.Add("{\"N\":1}\n\x81\x91\x01\x01")
	f.Fuzz(func(t *testing.T, content string) {
		for _, format := range []Format[row]{JSON[row](), CSV[row](), TSV[row]().OneLine(), MessagePack[row]()} {
			if _, _, err := readFile(format, content); err != nil && !driver.IsFatal(err) {
				t.Errorf("%T: %v would be retried for ever", format, err)
			}
		}
	})
}

// FuzzNestedRecords holds that what a format has read, it can write, and then reads alike.
func FuzzNestedRecords(f *testing.F) {
	type node struct {
		Name  string
		Kids  []node
		Sizes map[string]*uint8
	}
	example := node{"é", []node{{}}, map[string]*uint8{"a": new(uint8(200))}}
	formats := []Format[node]{JSON[node](), MessagePack[node]()}
	for _, format := range formats {
		seed, _ := format.Append(nil, example)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		_, _ = JSON[any]().Decode(message, new(any)), MessagePack[any]().Decode(message, new(any))
		for i, format := range formats {
			var first, second, standard node
			if format.Decode(message, &first) != nil {
				continue
			}
			again, err := format.Append(nil, first)
			if err = errors.Join(err, format.Decode(again, &second)); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%T: %+v came back as %+v: %v", format, first, second, err)
			}
			if err := json.Unmarshal(bytes.TrimPrefix(bytes.TrimSpace(message), byteOrderMark), &standard); i == 0 && (err != nil || !reflect.DeepEqual(first, standard)) {
				t.Fatalf("%q is %+v, and to encoding/json %+v, %v", message, first, standard, err)
			}
		}
	})
}
