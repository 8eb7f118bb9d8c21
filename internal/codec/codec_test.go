package codec

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// failer is what *testing.T, *testing.B and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func same[T any](t failer, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

func refused(t failer, err error, words ...string) {
	t.Helper()
	for _, w := range words {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Fatalf("got error %v, want one with %q", err, w)
		}
	}
}

func codecOf[T any](t failer) *Codec[T] {
	t.Helper()
	c, err := For[T]()
	check(t, err)
	return c
}

func encode[T any](t failer, v T) []byte {
	t.Helper()
	b, err := codecOf[T](t).Append(nil, &v)
	check(t, err)
	return b
}

func decode[T any](t failer, b []byte) (v T, err error) {
	t.Helper()
	rest, err := codecOf[T](t).Decode(b, &v)
	same(t, len(rest), 0)
	return v, err
}

// roundTrip also wipes the encoded bytes, to show up any aliasing.
func roundTrip[T any](t failer, v T) T {
	t.Helper()
	b := encode(t, v)
	out, err := decode[T](t, b)
	check(t, err)
	clear(b)
	return out
}

func survives[T any](t failer, values ...T) {
	t.Helper()
	for _, v := range values {
		same(t, roundTrip(t, v), v)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestStoredBytesArePinned(t *testing.T) {
	v := struct {
		A, B int64
		C    string
		D    map[string]bool
		E, F time.Time
		G    *[]byte
	}{
		300, -33, "hi", map[string]bool{"b": true, "a": false},
		time.Unix(1, 0).UTC(), time.Unix(1, 0).In(time.FixedZone("", 3600)), new([]byte),
	}
	same(t, hex.EncodeToString(encode(t, v)),
		"97"+"cd012c"+"d0df"+"a26869"+"82a161c2a162c3"+"d6ff00000001"+"92d6ff00000001cd0e10"+"91c0")
}

func TestNilAndEmptyStayApart(t *testing.T) {
	survives(t, nil, []int{}, []int{0})
	survives(t, nil, []byte{})
	survives(t, nil, []struct{}{}, make([]struct{}, 3))
	survives(t, nil, map[int]int{})
	survives(t, nil, new([]int), &[]int{})
	survives(t, nil, new(*int), new(new(0)))
}

func TestLengthsAtEveryHeaderSize(t *testing.T) {
	for _, n := range []int{15, 16, 31, 32, 255, 256, 65535, 65536} {
		m := map[int]bool{}
		for i := range n {
			m[i] = true
		}
		survives(t, m)
		survives(t, make([]byte, n))
		survives(t, make([]int16, n))
		survives(t, struct{ S string }{strings.Repeat("x", n)})
	}
}

func TestTimes(t *testing.T) {
	now := time.Now()
	for _, in := range []time.Time{{}, now.UTC(), time.Unix(-1, 5).UTC(), time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC)} {
		same(t, roundTrip(t, in) == in.UTC(), true) //nolint:staticcheck // identity is the promise
	}
	for _, offset := range []int{0, 3600, 19800, -17762, -12 * 3600} {
		out := roundTrip(t, now.In(time.FixedZone("zone", offset)))
		_, got := out.Zone()
		same(t, got, offset)
		same(t, out.Equal(now), true)
	}
	type stamp time.Time
	survives(t, stamp(now.UTC()))
}

// verbatim has msgpack methods that keep the bytes they are given, and panic on true.
type verbatim struct{ b []byte }

func (v verbatim) MarshalMsgpack() ([]byte, error) { return v.b, nil }

func (v *verbatim) UnmarshalMsgpack(b []byte) error {
	if b[0] == codeTrue {
		panic("true")
	}
	v.b = b
	return nil
}

type custom struct{ n int }

func (c *custom) EncodeMsgpack(e *msgpack.Encoder) error { return e.Encode(c.n) }
func (c *custom) DecodeMsgpack(d *msgpack.Decoder) error { return d.Decode(&c.n) }

type uuid [4]byte

func (u uuid) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, u[:]), nil }

func (u *uuid) UnmarshalText(b []byte) error {
	_, err := hex.Decode(u[:], b)
	return err
}

func TestMarshalers(t *testing.T) {
	survives(t, nil, new(big.Int).Lsh(big.NewInt(-3), 200))
	survives(t, *big.NewInt(7))
	survives(t, netip.Addr{}, netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1"))
	survives(t, map[uuid]custom{{1, 2, 3, 4}: {9}})
	survives(t, nil, json.RawMessage(`{"a":1}`))
	survives(t, verbatim{[]byte{0x92, 1, 2}})
	same(t, string(encode(t, uuid{0xab})), "\xa8ab000000")

	refused(t, errorOf(codecOf[verbatim](t).Append(nil, &verbatim{[]byte{1, 2}})), "exactly one")
	refused(t, errorOf(decode[verbatim](t, []byte{codeTrue})), "panic: true")
	refused(t, errorOf(decode[uuid](t, encode(t, "zz"))), "unmarshal codec.uuid")
}

func TestInheritedMarshalerLosesNothing(t *testing.T) {
	type event struct {
		time.Time
		Name string
	}
	type host struct {
		*netip.Addr
		Port int
	}
	survives(t, event{time.Unix(9, 0).UTC(), "kept"})
	survives(t, host{nil, 80}, host{new(netip.IPv6Loopback()), 80})
}

func TestFieldRules(t *testing.T) {
	type base struct{ ID, Rev int }
	type row struct {
		_ Private
		base
		ID     string
		Long   int    `msgpack:"short,omitempty"`
		Cache  func() `msgpack:"-"`
		hidden bool
	}
	same(t, codecOf[row](t).Schema().String(), "struct{base.ID int64; Rev int64; ID string; short int64; hidden bool}")
	survives(t, row{base: base{1, 2}, ID: "a", Long: 3, hidden: true})
}

func TestUnencodableTypes(t *testing.T) {
	type item struct{ Extra any }
	type order struct{ Items []item }
	type lossy struct {
		time.Time
		count int
	}
	type twins struct {
		A int `msgpack:"B"`
		B int
	}
	refused(t, errorOf(For[order]()), "order.Items[].Extra", "interface", "concrete type")
	refused(t, errorOf(For[map[string]func()]()), "func", `msgpack:"-"`)
	refused(t, errorOf(For[struct{ C chan int }]()), ".C", "chan")
	refused(t, errorOf(For[complex128]()), "two floats")
	refused(t, errorOf(For[twins]()), "A and B")
	refused(t, errorOf(For[lossy]()), "lossy.count", "export it")
	same(t, ShapeOf[lossy]().IsZero(&lossy{count: 1}), false)
}

func TestDecodeOverwritesAndSharesNothing(t *testing.T) {
	type row struct {
		S    []int
		M    map[int]int
		Left int `msgpack:"-"`
	}
	old := row{[]int{1, 2}, map[int]int{1: 1}, 5}
	v, want := old, row{S: []int{3}, M: map[int]int{2: 2}}
	check(t, errorOf(codecOf[row](t).Decode(encode(t, want), &v)))
	same(t, v, want)
	same(t, old, row{[]int{1, 2}, map[int]int{1: 1}, 5})
}

type tree struct {
	Next *tree
	Kids []tree
	By   map[string]tree
	At   time.Time
}

func chain(n int) (head *tree) {
	for range n {
		head = &tree{Next: head, At: time.Unix(0, 0).In(zoneAt(3600))}
	}
	return head
}

func TestNestingLimit(t *testing.T) {
	c := codecOf[tree](t)
	deepest := encode(t, chain(MaxDepth))
	check(t, errorOf(decode[tree](t, deepest)))
	check(t, errorOf(Skip(deepest)))
	_, _, err := c.Schema().AppendJSON(nil, deepest)
	check(t, err)

	loop := &tree{}
	loop.Next = loop
	for _, v := range []*tree{chain(MaxDepth + 1), loop} {
		out, err := c.Append([]byte("kept"), v)
		same(t, errors.Is(err, errDepth), true)
		same(t, string(out), "kept")
	}
	out, err := c.AppendAll([]byte("kept"), []tree{{}, *loop})
	refused(t, err, "cyclic", "Next.Next")
	same(t, string(out), "kept")

	tooDeep := bytes.Repeat([]byte{codeFixArray + 4}, 10*MaxDepth)
	refused(t, errorOf(decode[tree](t, tooDeep)), "nests")
	refused(t, errorOf(Skip(tooDeep)), "nests")
}

func TestOverflowIsAnError(t *testing.T) {
	type narrow struct{ N int8 }
	refused(t, errorOf(decode[narrow](t, encode(t, []int{300}))), "field N", "300 overflows int8")
	refused(t, errorOf(decode[int8](t, encode(t, -129))), "-129 overflows int8")
	refused(t, errorOf(decode[uint16](t, encode(t, 1<<16))), "overflows uint16")
	refused(t, errorOf(decode[uint64](t, encode(t, -1))), "-1 overflows uint64")
	refused(t, errorOf(decode[int64](t, encode(t, uint64(math.MaxInt64+1)))), "overflows int64")
	refused(t, errorOf(decode[pair](t, encode(t, []uint64{math.MaxUint64, 0}))), "field A", "overflows int64")
}

func TestStackValuesNeedNoAllocation(t *testing.T) {
	type row struct {
		N  int64
		At time.Time
		ID [16]byte
	}
	c, shape := codecOf[row](t), ShapeOf[row]()
	at, buf := time.Now().In(time.FixedZone("", 19800)), make([]byte, 0, 64)
	same(t, testing.AllocsPerRun(100, func() {
		v := row{N: 1, At: at}
		b, err := c.Append(buf, &v)
		check(t, err)
		check(t, errorOf(c.Decode(b, &v)))
		if v = shape.Clone(&v); shape.IsZero(&v) || shape.Heap(&v) != 0 {
			t.Fatal("want a flat value that is not zero")
		}
	}), 0)
}

// A new goroutine's stack is small, so it moves several times while a deep value is walked.
func TestBorrowedValueSurvivesStackGrowth(t *testing.T) {
	c, want := codecOf[tree](t), tree{Next: chain(900), Kids: []tree{{}}}
	b, done := encode(t, want), make(chan tree)
	go func() {
		var v tree
		if _, err := c.Decode(b, &v); err != nil {
			t.Error(err)
		}
		done <- v
	}()
	same(t, <-done, want)
}
