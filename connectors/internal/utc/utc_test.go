package utc

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTimesAreWrittenAndReadAsPackageTimeDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		unit := int64(places[random.IntN(len(places))]) * (1 + 9*random.Int64N(2))
		want := time.Unix(random.Int64N(253402300800), random.Int64N(1e9)/unit*unit).UTC()
		var got time.Time
		text, ok := Append([]byte("at "), want)
		if !ok || string(text) != "at "+want.Format(time.RFC3339Nano) || !Parse(text[3:], &got) || !got.Equal(want) {
			t.Fatalf("%v gave %q and %v", want, text, got)
		}
	}
	for _, other := range []time.Time{{}, time.Unix(-1, 0), time.Unix(253402300800, 0), time.Unix(0, 0).In(time.FixedZone("", 60))} {
		if text, ok := Append(nil, other); ok || text != nil {
			t.Errorf("%v gave %q", other, text)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("2024-02-29T23:59:59.123Z")
	f.Add("2023-02-29T24:00:60Z")
	f.Fuzz(func(t *testing.T, text string) {
		var got time.Time
		if want, err := time.Parse(time.RFC3339, text); Parse([]byte(text), &got) && (err != nil || !got.Equal(want)) {
			t.Fatalf("%q gave %v, want %v, %v", text, got, want, err)
		}
	})
}
