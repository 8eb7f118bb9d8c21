package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"
)

// sample has every kind, and enough fields to need a long array header. A failure prints rapid's seed.
type sample struct {
	I    int
	I8   int8
	I16  int16
	I32  int32
	I64  int64
	U8   uint8
	U16  uint16
	U32  uint32
	U64  uint64
	F32  float32
	F64  float64
	B    bool
	S    string
	Raw  []byte
	ID   [3]byte
	Pair [2]int32
	List []leaf
	By   map[string]leaf
	Set  map[int16][]string
	Opt  *leaf
}

type leaf struct {
	N int64
	F float64
	S string
}

// samples has no empty slice or map, since the library does not always tell those from nil.
var samples = rapid.Map(rapid.Make[sample](), func(s sample) sample {
	s.Raw, s.List = append(s.Raw, 0), append(s.List, leaf{})
	s.By[""], s.Set[0] = leaf{}, nil
	for k, v := range s.Set {
		s.Set[k] = append(v, "")
	}
	return s
})

func TestLibraryReadsWhatTheCodecWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := samples.Draw(t, "in")
		var out sample
		check(t, msgpack.Unmarshal(encode(t, in), &out))
		same(t, out, in)
	})
}

func TestCodecReadsWhatTheLibraryWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := samples.Draw(t, "in")
		var buf bytes.Buffer
		e := msgpack.NewEncoder(&buf)
		e.UseArrayEncodedStructs(true)
		e.UseCompactInts(rapid.Bool().Draw(t, "compact"))
		check(t, e.Encode(in))
		out, err := decode[sample](t, buf.Bytes())
		check(t, err)
		same(t, out, in)
	})
}

func TestLibraryReadsTimes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := time.Unix(rapid.Int64Range(-1<<40, 1<<40).Draw(t, "sec"), rapid.Int64Range(0, 1e9-1).Draw(t, "nsec")).UTC()
		var out time.Time
		check(t, msgpack.Unmarshal(encode(t, in), &out))
		same(t, out.UTC(), in)
		survives(t, in)
	})
}

func TestBatchesRoundTripAndRepeat(t *testing.T) {
	c, shape := codecOf[sample](t), ShapeOf[[]sample]()
	rapid.Check(t, func(t *rapid.T) {
		in := rapid.SliceOfN(rapid.Make[sample](), 1, 4).Draw(t, "in")
		b, err := c.AppendAll(nil, in)
		check(t, err)
		again, err := c.AppendAll(nil, shape.Clone(&in))
		check(t, err)
		same(t, again, b)

		out := make([]sample, len(in))
		rest, err := c.DecodeAll(append(b, 42), out)
		check(t, err)
		same(t, out, in)
		same(t, rest, []byte{42})
		for range in {
			b, err = Skip(b)
			check(t, err)
		}
		same(t, len(b), 0)
	})
}

func TestTruncationIsUnexpectedEOF(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := encode(t, samples.Draw(t, "in"))
		b = b[:rapid.IntRange(0, len(b)-1).Draw(t, "cut")]
		_, _, rendered := codecOf[sample](t).Schema().AppendJSON(nil, b)
		for _, err := range []error{errorOf(decode[sample](t, b)), errorOf(Skip(b)), rendered} {
			if !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("got %v", err)
			}
		}
	})
}

func TestClaimedLengthsAllocateInProportion(t *testing.T) {
	type nest []nest
	type index map[bool]index
	const size = 1 << 16
	pad := make([]byte, size)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	refused(t, errorOf(decode[[]int64](t, []byte{codeArray32, 0x7f, 0xff, 0xff, 0xff})), "ends")
	refused(t, errorOf(decode[[][4096]int64](t, append([]byte{codeArray16, 0xff, 0xff}, pad...))), "ends")
	refused(t, errorOf(decode[nest](t, append(bytes.Repeat([]byte{codeArray16, 0xff, 0xff}, 900), pad...))), "ends")
	refused(t, errorOf(decode[index](t, append(bytes.Repeat([]byte{codeMap16, 0x7f, 0xff, codeTrue}, 900), pad...))), "ends")
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n > 200*size {
		t.Fatalf("allocated %d bytes for inputs of %d", n, size)
	}
}

type fuzzed struct {
	Tree   tree
	Sample *sample
	Boxed  **string
	Addr   netip.Addr
	Big    *big.Int
	Own    *verbatim
}

// FuzzDecode holds that whatever decodes is one value, renders as JSON, and encodes to a fixed point.
func FuzzDecode(f *testing.F) {
	own := &verbatim{encode(f, map[int][]float32{1: {2}})}
	f.Add(encode(f, fuzzed{}))
	f.Add(encode(f, fuzzed{Tree: tree{Next: chain(2), Kids: []tree{{}}, By: map[string]tree{"k": {}}}}))
	f.Add(encode(f, fuzzed{Boxed: new(new("s")), Addr: netip.IPv6Loopback(), Big: big.NewInt(5), Own: own}))
	for seed := range 3 {
		f.Add(encode(f, fuzzed{Sample: new(samples.Example(seed))}))
	}
	f.Add([]byte{codeArray32, 0xff, 0xff, 0xff, 0xff})
	c := codecOf[fuzzed](f)
	f.Fuzz(func(t *testing.T, b []byte) {
		skipped, skipErr := Skip(b)
		text, rendered, jsonErr := c.Schema().AppendJSON(nil, b)
		if jsonErr == nil && !json.Valid(text) {
			t.Fatalf("invalid JSON: %s", text)
		}
		var v fuzzed
		rest, err := c.Decode(b, &v)
		if err != nil {
			return
		}
		check(t, errors.Join(skipErr, jsonErr))
		same(t, []int{len(skipped), len(rendered)}, []int{len(rest), len(rest)})
		same(t, encode(t, roundTrip(t, v)), encode(t, v))
	})
}
