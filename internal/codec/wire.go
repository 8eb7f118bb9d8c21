package codec

import (
	"encoding/binary"
	"fmt"
	"math"
)

// MessagePack's first bytes. Codes for one kind of value are consecutive, each twice as wide as the last.
const (
	codeFixMap   = 0x80
	codeFixArray = 0x90
	codeFixStr   = 0xa0
	codeNil      = 0xc0
	codeFalse    = 0xc2
	codeTrue     = 0xc3
	codeBin8     = 0xc4
	codeBin16    = 0xc5
	codeBin32    = 0xc6
	codeExt8     = 0xc7
	codeExt32    = 0xc9
	codeFloat32  = 0xca
	codeFloat64  = 0xcb
	codeUint8    = 0xcc
	codeUint16   = 0xcd
	codeUint32   = 0xce
	codeUint64   = 0xcf
	codeInt8     = 0xd0
	codeInt16    = 0xd1
	codeInt32    = 0xd2
	codeInt64    = 0xd3
	codeFixExt1  = 0xd4
	codeFixExt4  = 0xd6
	codeFixExt8  = 0xd7
	codeFixExt16 = 0xd8
	codeStr8     = 0xd9
	codeStr16    = 0xda
	codeStr32    = 0xdb
	codeArray16  = 0xdc
	codeArray32  = 0xdd
	codeMap16    = 0xde
	codeMap32    = 0xdf
	codeNegative = 0xe0
)

var be = binary.BigEndian

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, codeTrue)
	}
	return append(dst, codeFalse)
}

func appendUint(dst []byte, u uint64) []byte {
	switch {
	case u < codeFixMap:
		return append(dst, byte(u))
	case u <= math.MaxUint8:
		return append(dst, codeUint8, byte(u))
	case u <= math.MaxUint16:
		return append(dst, codeUint16, byte(u>>8), byte(u))
	case u <= math.MaxUint32:
		return be.AppendUint32(append(dst, codeUint32), uint32(u))
	}
	return be.AppendUint64(append(dst, codeUint64), u)
}

func appendNegative(dst []byte, i int64) []byte {
	switch {
	case i >= -32:
		return append(dst, byte(i))
	case i >= math.MinInt8:
		return append(dst, codeInt8, byte(i))
	case i >= math.MinInt16:
		return append(dst, codeInt16, byte(i>>8), byte(i))
	case i >= math.MinInt32:
		return be.AppendUint32(append(dst, codeInt32), uint32(i))
	}
	return be.AppendUint64(append(dst, codeInt64), uint64(i))
}

func appendInt(dst []byte, i int64) []byte {
	if i < 0 {
		return appendNegative(dst, i)
	}
	return appendUint(dst, uint64(i))
}

func appendFloat64(dst []byte, f float64) []byte {
	return be.AppendUint64(append(dst, codeFloat64), math.Float64bits(f))
}

// A family is the codes that announce one kind of value with a length.
type family struct {
	name          string
	fix, fixes    byte // lengths below fixes are added to the code fix
	code8, code16 byte // code8 is 0 if there is none; the 32-bit code follows code16
}

var (
	arrays = &family{"an array", codeFixArray, 16, 0, codeArray16}
	maps   = &family{"a map", codeFixMap, 16, 0, codeMap16}
	strs   = &family{"a string", codeFixStr, 32, codeStr8, codeStr16}
	bins   = &family{"bytes", 0, 0, codeBin8, codeBin16}
)

// starts reports whether a value of the family can start with c.
func (f *family) starts(c byte) bool {
	return c-f.fix < f.fixes || c-f.code16 < 2 || c == f.code8 && c != 0
}

func (f *family) appendLen(dst []byte, n int) ([]byte, error) {
	switch {
	case n < int(f.fixes):
		return append(dst, f.fix+byte(n)), nil
	case n <= math.MaxUint8 && f.code8 != 0:
		return append(dst, f.code8, byte(n)), nil
	case n <= math.MaxUint16:
		return append(dst, f.code16, byte(n>>8), byte(n)), nil
	case uint64(n) <= math.MaxUint32:
		return be.AppendUint32(append(dst, f.code16+1), uint32(n)), nil
	}
	return nil, fmt.Errorf("%s of length %d is too long for MessagePack", f.name, n)
}

func appendBlob[B string | []byte](dst []byte, f *family, b B) ([]byte, error) {
	dst, err := f.appendLen(dst, len(b))
	if err != nil {
		return nil, err
	}
	return append(dst, b...), nil
}

// readLen reads a length, which is never more than len(rest): every item takes a byte at least.
func (f *family) readLen(src []byte) (n int, rest []byte, err error) {
	if len(src) == 0 || !f.starts(src[0]) {
		return 0, nil, unexpected(src, f.name)
	}
	var u uint64
	switch c := src[0]; c {
	case f.code16:
		u, rest, err = readWord(src, 2)
	case f.code16 + 1:
		u, rest, err = readWord(src, 4)
	case f.code8:
		u, rest, err = readWord(src, 1)
	default:
		u, rest = uint64(c-f.fix), src[1:]
	}
	if err != nil || u > uint64(len(rest)) {
		return 0, nil, errShort
	}
	return int(u), rest, nil
}

// readBlob reads a string or bytes. The result is part of src.
func (f *family) readBlob(src []byte) (b, rest []byte, err error) {
	n, src, err := f.readLen(src)
	return src[:n], src[n:], err
}

// readTuple reads the header of an array that must have n items.
func readTuple(src []byte, n int) ([]byte, error) {
	got, src, err := arrays.readLen(src)
	if err == nil && got != n {
		return nil, fmt.Errorf("want an array of %d, found one of %d", n, got)
	}
	return src, err
}

// readWord reads the number of 1, 2, 4 or 8 bytes that follows src's first byte.
func readWord(src []byte, size int) (u uint64, rest []byte, err error) {
	if len(src) <= size {
		return 0, nil, errShort
	}
	for _, b := range src[1 : 1+size] {
		u = u<<8 | uint64(b)
	}
	return u, src[1+size:], nil
}

// peekNatural returns the value and size of an unsigned form that fits an int64, or size 0 to leave the job
// to readInteger. It branches on the code, since a predicted size lets the processor start on the next
// value, and is just small enough to be inlined.
func peekNatural(src []byte) (u uint64, size int) {
	if len(src) > 8 {
		u = be.Uint64(src[1:])
		switch src[0] {
		case codeUint32:
			return u >> 32, 5
		case codeUint16:
			return u >> 48, 3
		case codeUint8:
			return u >> 56, 2
		case codeUint64:
			if u <= math.MaxInt64 {
				return u, 9
			}
		}
	}
	if len(src) > 0 && src[0] < codeFixMap {
		return uint64(src[0]), 1
	}
	return 0, 0
}

// readInteger reads any integer. If it is negative, u is its two's complement.
func readInteger(src []byte) (u uint64, negative bool, rest []byte, err error) {
	if len(src) == 0 {
		return 0, false, nil, errShort
	}
	switch c := src[0]; {
	case c < codeFixMap || c >= codeNegative:
		return uint64(int8(c)), c >= codeNegative, src[1:], nil
	case c >= codeUint8 && c <= codeUint64:
		u, rest, err = readWord(src, 1<<(c-codeUint8))
		return u, false, rest, err
	case c >= codeInt8 && c <= codeInt64:
		size := 1 << (c - codeInt8)
		u, rest, err = readWord(src, size)
		i := signExtend(u, uintptr(size))
		return uint64(i), i < 0, rest, err
	}
	return 0, false, nil, unexpected(src, "an integer")
}

func signExtend(u uint64, size uintptr) int64 {
	shift := (64 - 8*size) & 63
	return int64(u<<shift) >> shift
}

// readInt reads an integer that must fit a signed type of the given size.
func readInt(src []byte, size uintptr) (int64, []byte, error) {
	u, negative, rest, err := readInteger(src)
	if i := int64(u); err != nil || i == signExtend(u, size) && i < 0 == negative {
		return i, rest, err
	}
	return 0, nil, overflow(u, negative, "int", size)
}

// readUint reads an integer that must fit an unsigned type of the given size.
func readUint(src []byte, size uintptr) (uint64, []byte, error) {
	u, negative, rest, err := readInteger(src)
	if err != nil || !negative && u>>(8*size) == 0 {
		return u, rest, err
	}
	return 0, nil, overflow(u, negative, "uint", size)
}

func overflow(u uint64, negative bool, kind string, size uintptr) error {
	if negative {
		return fmt.Errorf("%d overflows %s%d", int64(u), kind, 8*size)
	}
	return fmt.Errorf("%d overflows %s%d", u, kind, 8*size)
}

func readBool(src []byte) (bool, []byte, error) {
	if !startsWith(src, codeTrue) && !startsWith(src, codeFalse) {
		return false, nil, unexpected(src, "a bool")
	}
	return src[0] == codeTrue, src[1:], nil
}

func readFloat32(src []byte) (float32, []byte, error) {
	if !startsWith(src, codeFloat32) {
		return 0, nil, unexpected(src, "a float")
	}
	u, rest, err := readWord(src, 4)
	return math.Float32frombits(uint32(u)), rest, err
}

// readFloat64 reads a float of either width.
func readFloat64(src []byte) (float64, []byte, error) {
	if !startsWith(src, codeFloat64) {
		f, rest, err := readFloat32(src)
		return float64(f), rest, err
	}
	if len(src) < 9 {
		return 0, nil, errShort
	}
	return math.Float64frombits(be.Uint64(src[1:])), src[9:], nil
}

func startsWith(src []byte, code byte) bool { return len(src) > 0 && src[0] == code }
