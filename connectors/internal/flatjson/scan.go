package flatjson

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

func spaces(src []byte, at int) int {
	for src[at] == ' ' {
		at++
	}
	return at
}

// asciiEnd finds the next quote, backslash, control or non-ASCII byte, eight
// bytes at a time. src has at least eight.
func asciiEnd(src []byte, at int) int {
	const each = 0x0101010101010101
	for ; at < len(src); at += 8 {
		var w uint64
		if at+8 <= len(src) {
			w = binary.LittleEndian.Uint64(src[at:])
		} else { // the zeros that this shifts in stop the search at the end
			w = binary.LittleEndian.Uint64(src[len(src)-8:]) >> (8 * uint(at+8-len(src)))
		}
		// A subtraction sets the top bit of a byte that was too small. Its borrow
		// can mark later bytes wrongly, but never an earlier one.
		if stops := (w | (w - ' '*each) | ((w ^ '"'*each) - each) | ((w ^ '\\'*each) - each)) & (0x80 * each); stops != 0 {
			return at + bits.TrailingZeros64(stops)/8
		}
	}
	return len(src)
}

// valueEnd returns 0 unless a string without escapes, a number or a literal starts at at.
func valueEnd(src []byte, at int) int {
	switch c := src[at]; {
	case c == '"':
		for at = asciiEnd(src, at+1); at < len(src); {
			if src[at] == '"' {
				return at + 1
			}
			_, size := utf8.DecodeRune(src[at:])
			if size == 1 {
				break
			}
			at = asciiEnd(src, at+size)
		}
	case c <= '9':
		return numberEnd(src, at)
	default:
		for _, word := range [...]string{"null", "true", "false"} {
			if end := at + len(word); end < len(src) && string(src[at:end]) == word {
				return end
			}
		}
	}
	return 0
}

// numberEnd leaves an exponent, or digits after a leading zero, for its caller to stumble on.
func numberEnd(src []byte, at int) int {
	if src[at] == '-' {
		at++
	}
	end := at + 1
	if src[at] != '0' {
		end = digitsEnd(src, at)
	}
	if end > 0 && src[end] == '.' {
		return digitsEnd(src, end+1)
	}
	return end
}

// digitsEnd returns 0 if there is no digit.
func digitsEnd(src []byte, at int) int {
	if src[at]-'0' > 9 {
		return 0
	}
	for src[at]-'0' <= 9 {
		at++
	}
	return at
}
