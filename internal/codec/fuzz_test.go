package codec

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/zeebo/xxh3"
)

// FuzzSchema holds that any stored schema is safe to compare, to show and to read data by.
func FuzzSchema(f *testing.F) {
	type older struct {
		Gone []string
		Kids []older
		Next *older
	}
	seed := func(s *Schema, data []byte) {
		text, err := msgpack.Marshal(s)
		check(f, err)
		f.Add(text, data)
	}
	c := codecOf[tree](f)
	seed(c.Schema(), encode(f, tree{Next: chain(2), By: map[string]tree{"k": {}}}))
	seed(codecOf[older](f).Schema(), encode(f, older{Gone: []string{"a"}, Kids: []older{{}}}))
	seed(codecOf[map[[2]int8]**verbatim](f).Schema(), []byte{codeFixMap + 1, codeFixArray + 2, 1, 2, codeNil})
	f.Fuzz(func(t *testing.T, text, data []byte) {
		var s Schema
		if _, err := Skip(text); err != nil || msgpack.Unmarshal(text, &s) != nil {
			return
		}
		if s.Equal(&s) != (s.check() == nil) || s.check() == nil && s.Reads(&s) != nil {
			t.Fatalf("%v disagrees with itself", &s)
		}
		if shown, _, err := s.AppendJSON(nil, data); err == nil && !json.Valid(shown) {
			t.Fatalf("%v gives invalid JSON: %s", &s, shown)
		}
		var v tree
		if reader, err := c.Reading(&s); err == nil && errorOf(reader.Decode(data, &v)) == nil {
			same(t, encode(t, roundTrip(t, v)), encode(t, v))
		}
	})
}

// FuzzKeyBytes holds that keys have the same bytes only if they are equal, and hash as those bytes.
func FuzzKeyBytes(f *testing.F) {
	type key struct {
		A string
		N int16
		B string
	}
	k, err := KeyFor[key]()
	check(f, err)
	f.Add("ab", int16(0), "c", uint8(1))
	f.Add(string(make([]byte, 127)), int16(-1), "\x01\x00", uint8(120))
	f.Fuzz(func(t *testing.T, a string, n int16, b string, cut uint8) {
		at := min(int(cut), len(a+b))
		one, other := key{a, n, b}, key{(a + b)[:at], n, (a + b)[at:]}
		same(t, bytes.Equal(k.Append(nil, one), k.Append(nil, other)), one == other)
		same(t, k.Hash(one), xxh3.Hash(k.Append(nil, one)))
	})
}
