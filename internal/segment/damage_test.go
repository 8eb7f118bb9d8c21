package segment

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzSeal(f *testing.F) {
	f.Add("text", uint16(3), uint8(1))
	f.Add(`","checksum":"00000000"}`, uint16(60), uint8(0x20))
	f.Fuzz(func(t *testing.T, value string, at uint16, flip uint8) {
		text, err := json.Marshal(map[string]string{"value": value})
		if text = Seal(text); err != nil || !Sealed(text) || !json.Valid(text) {
			t.Fatalf("%q is not sealed JSON (%v)", text, err)
		}
		i, changed := int(at)%len(text), bytes.Clone(text)
		if changed[i] ^= flip; Sealed(changed) != (flip == 0) || Sealed(text[:i]) {
			t.Fatalf("damage at %d of %q is not noticed", i, text)
		}
	})
}
