package codec

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"
	"pgregory.net/rapid"
)

func keyOf[K comparable](t failer) *Key[K] {
	t.Helper()
	k, err := KeyFor[K]()
	check(t, err)
	return k
}

func pinned[K comparable](t *testing.T, key K, bytes string, hash uint64) {
	t.Helper()
	k := keyOf[K](t)
	same(t, hex.EncodeToString(k.Append(nil, key)), bytes)
	if got := k.Hash(key); got != hash {
		t.Errorf("%s hashes to %#016x, want %#016x", bytes, got, hash)
	}
}

type compositeKey struct {
	Name string
	N    int16
	OK   bool
	ID   [2]byte
}

// Stored state is placed by these hashes, which come from the reference xxHash library.
// If this test fails, fix the code: never the numbers.
func TestKeysAreFrozen(t *testing.T) {
	type name string
	pinned(t, struct{}{}, "", 0x2d06800538d394c2)
	pinned(t, "", "", 0x2d06800538d394c2)
	pinned(t, "tideway", "74696465776179", 0xba6bff33594e9cf1)
	pinned(t, name("tideway"), "74696465776179", 0xba6bff33594e9cf1)
	pinned(t, int64(42), "000000000000002a", 0x2e4fe982b68910ac)
	pinned(t, uint8(42), "000000000000002a", 0x2e4fe982b68910ac)
	pinned(t, struct{ N int }{42}, "000000000000002a", 0x2e4fe982b68910ac)
	pinned(t, int64(-2), "fffffffffffffffe", 0x2fb629da9b5c362f)
	pinned(t, int8(-2), "fffffffffffffffe", 0x2fb629da9b5c362f)
	pinned(t, true, "01", 0xe12ef9d2eb86ceeb)
	pinned(t, [8]byte{1, 2}, "0102000000000000", 0x84b8ca70ad46b9b6)
	pinned(t, struct{ S string }{"a"}, "0161", 0x21c8324543049a44)
	pinned(t, [2]string{"ab", "c"}, "0261620163", 0xc6041cee400b7013)
	pinned(t, [2]string{"a", "bc"}, "0161026263", 0x6eeea4010a22a899)
	pinned(t, compositeKey{"a", 1, true, [2]byte{2, 3}}, "01610000000000000001010203", 0x746bdc33948dc22a)
	pinned(t, [1]string{strings.Repeat("a", 300)}, "ac02"+strings.Repeat("61", 300), 0x4f06aebbcac607ca)
}

func hashesAgree[K comparable](t *rapid.T) {
	k, keys := keyOf[K](t), rapid.SliceOf(rapid.Make[K]()).Draw(t, "keys")
	hashes, owners := make([]uint64, len(keys)), map[string]K{}
	k.HashAll(keys, hashes)
	for i, key := range keys {
		b := k.Append(nil, key)
		same(t, hashes[i], xxh3.Hash(b))
		same(t, k.Hash(key), hashes[i])
		if owner, ok := owners[string(b)]; ok {
			same(t, key, owner)
		}
		owners[string(b)] = key
	}
}

func TestHashesAreOfDistinctCanonicalBytes(t *testing.T) {
	rapid.Check(t, hashesAgree[int64])
	rapid.Check(t, hashesAgree[uint32])
	rapid.Check(t, hashesAgree[string])
	rapid.Check(t, hashesAgree[struct{}])
	rapid.Check(t, hashesAgree[[3]string])
	rapid.Check(t, hashesAgree[compositeKey])
}

func TestHashingDoesNotAllocate(t *testing.T) {
	k, keys, hashes := keyOf[compositeKey](t), []compositeKey{{Name: "a"}}, make([]uint64, 1)
	words := keyOf[int64](t)
	same(t, testing.AllocsPerRun(100, func() {
		k.HashAll(keys, hashes)
		hashes[0] = k.Hash(keys[0]) + words.Hash(1)
	}), 0)
}

func TestRefusedKeys(t *testing.T) {
	type dated struct{ Day [1]time.Time }
	type partial struct {
		N int `msgpack:"-"`
	}
	refused(t, errorOf(KeyFor[dated]()), "dated.Day[]", "UnixNano")
	refused(t, errorOf(KeyFor[float64]()), "round to an integer")
	refused(t, errorOf(KeyFor[*int]()), "pointer")
	refused(t, errorOf(KeyFor[any]()), "interface")
	refused(t, errorOf(KeyFor[chan int]()), "chan")
	refused(t, errorOf(KeyFor[custom]()), "custom.n", "export it")
	refused(t, errorOf(KeyFor[partial]()), "partial.N", "not stored")
}
