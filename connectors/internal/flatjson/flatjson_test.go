package flatjson

import (
	"bytes"
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"testing"
	"time"
	"unicode/utf8"
)

type record struct {
	At      time.Time `json:"at"`
	Text    string    `json:"text,omitempty"`
	Small   int8
	Large   int64
	Count   uint16
	Ratio   float32
	Kept    bool
	Ignored string `json:"-"`
}

var (
	decoder = Compile(reflect.TypeFor[record]())
	flat    = []string{
		`{"at":"2024-02-29T23:59:59.123Z","text":"é and more than eight bytes","Small":-128,"large":9007199254740993}`,
		`{"at": "2026-01-31T00:00:00+02:00", "Count": 65535, "Ratio": -0.25, "Kept": true, "Ignored": "x", "other": null}`,
		`{"at":"0001-01-01T00:00:00Z","text":"","text":null,"Kept":false,"":0}`,
	}
)

// agrees reports whether the decoder took src, and fails if encoding/json reads it otherwise.
func agrees(t *testing.T, src []byte) bool {
	var got, want record
	if !decoder.Decode(src, reflect.ValueOf(&got).Elem()) {
		return false
	}
	if err := json.Unmarshal(src, &want); err != nil || !utf8.Valid(src) || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q gave %+v, want %+v, %v", src, got, want, err)
	}
	return true
}

func TestFlatRecordsAreTakenAndNoDamageIsMisread(t *testing.T) {
	for _, line := range flat {
		if !agrees(t, []byte(line)) {
			t.Errorf("declined %s", line)
		}
		for at := range len(line) {
			agrees(t, []byte(line[:at]))
			agrees(t, []byte(line[:at]+"}"))
			agrees(t, []byte(line[:at]+line[at+1:]))
			for c := range 256 {
				agrees(t, append(append([]byte(line[:at]), byte(c)), line[at:]...))
				agrees(t, append(append([]byte(line[:at]), byte(c)), line[at+1:]...))
			}
		}
	}
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, line := range flat {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, src []byte) { agrees(t, src) })
}

type level int

func (*level) UnmarshalText([]byte) error { return nil }

func TestTypesWithRulesOfTheirOwnAreDeclined(t *testing.T) {
	for _, v := range []any{
		0, time.Time{}, netip.Addr{}, struct{ record }{}, struct{ time.Time }{}, struct{ A *int }{}, struct{ A []byte }{},
		struct{ A level }{}, struct{ A json.Number }{}, struct{ Ab, AB int }{}, struct{ É int }{},
		struct {
			A int `json:",string"`
		}{},
	} {
		if Compile(reflect.TypeOf(v)) != nil {
			t.Errorf("took %T", v)
		}
	}
}

func TestWhatIsWrittenIsWhatEncodingJSONWrites(t *testing.T) {
	records := []record{{}, {At: time.Unix(1, 5e8).UTC(), Text: "é <&> \x7f and more than eight bytes", Small: -128, Large: 1 << 62, Count: 9, Ratio: 0.1, Kept: true}}
	plain := len(records)
	for c := range rune(0x2030) {
		records = append(records, record{Text: "ab" + string(c)}, record{Text: string([]byte{byte(c)})})
	}
	for _, x := range []float64{math.Copysign(0, -1), 1e-7, 1e-6, 2e-5, 1e19, 1e21, math.NaN(), math.Inf(1)} {
		records = append(records, record{Ratio: float32(x)})
	}
	for _, year := range []int{-1, 1969, 9999, 10000} {
		records = append(records, record{At: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}, record{At: time.Date(year, 1, 1, 0, 0, 0, 0, time.FixedZone("", 3600))})
	}
	for i, r := range records {
		var want bytes.Buffer
		out := json.NewEncoder(&want)
		out.SetEscapeHTML(false)
		err := out.Encode(r)
		if got, ok := decoder.Append(nil, reflect.ValueOf(&r).Elem()); ok && string(got)+"\n" != want.String() || !ok && i < plain {
			t.Fatalf("got %s, want %s, %v", got, &want, err)
		}
	}
	var own struct{ Shade shade }
	if got, ok := Compile(reflect.TypeOf(own)).Append(nil, reflect.ValueOf(&own).Elem()); ok {
		t.Errorf("a type's own marshaler was passed over: %s", got)
	}
}

type shade int

func (*shade) MarshalText() ([]byte, error) { return []byte("dark"), nil }
