package inspect

import (
	"encoding/json"
	"testing"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime/spool"
)

// FuzzBlocks holds that what is read of a block of entries or of partials is whole values.
func FuzzBlocks(f *testing.F) {
	f.Add([]byte("\xc3\x01\xa1a\xc2\x01\xc3\x92\xa1\x05\x02\x91\x07"))
	f.Add([]byte("\x02\x01\x02\x08\x00\x00\x00\x93\x01\x02\xc3\x93\x03\x04\xc3\x02\x00\x00\x00\x05\x06"))
	f.Fuzz(func(t *testing.T, block []byte) {
		for _, field := range []bool{false, true} {
			values := map[slot][]byte{}
			_ = apply(values, &graph.Table{Field: field}, block, nil) // What came before an error counts too.
			for _, value := range values {
				if rest, err := codec.Skip(value); err != nil || len(rest) > 0 {
					t.Fatalf("%q is not one value: %v", value, err)
				}
			}
		}
		byKey := map[string][]partial{}
		if gather(byKey, 0, block, 2, func([]byte) bool { return true }) != nil {
			return
		}
		for _, partials := range byKey {
			open, _ := openSessions(partials, 10, 0)
			if windows, err := renderWindows([]graph.Column{{Name: "value", Kind: "count"}}, open); err == nil && len(windows) > 0 && !json.Valid(windows[0].Value) {
				t.Fatalf("a window has %s", windows[0].Value)
			}
		}
	})
}

// FuzzLetters holds that a record comes back byte for byte, and that no line is taken for more than it is.
func FuzzLetters(f *testing.F) {
	f.Add("caf\xe9\n")
	f.Add(`{"version":2,"record":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if letter, err := parseLetter([]byte(text)); err == nil && letter.Version != spool.LetterVersion {
			t.Fatalf("took %+v", letter)
		}
		line, failed := spool.DeadSink{}.Encode(nil, spool.DeadLetter{Record: text})
		if letter, err := parseLetter(line); failed != nil || err != nil || letter.Record+string(letter.Bytes) != text {
			t.Fatalf("got %+v, %v, %v", letter, failed, err)
		}
	})
}
