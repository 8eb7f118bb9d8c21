package flatjson

import (
	"encoding/binary"
	"math/bits"
	"time"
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

// parseUTC reads 2006-01-02T15:04:05Z, with up to nine digits of fraction.
func parseUTC(s []byte, t *time.Time) bool {
	if len(s) < 20 || len(s) > 30 || s[4] != '-' || s[7] != '-' || s[10] != 'T' || s[13] != ':' || s[16] != ':' || s[len(s)-1] != 'Z' {
		return false
	}
	century, year, month, day := pair(s[0], s[1]), pair(s[2], s[3]), pair(s[5], s[6]), pair(s[8], s[9])
	hour, minute, second, nanos := pair(s[11], s[12]), pair(s[14], s[15]), pair(s[17], s[18]), 0
	if century > 99 || year > 99 || month < 1 || month > 12 || day < 1 || day > 31 || hour > 23 || minute > 59 || second > 59 {
		return false
	}
	if len(s) > 20 {
		if s[19] != '.' || digitsEnd(s, 20) != len(s)-1 {
			return false
		}
		for i, c := range s[20 : len(s)-1] {
			nanos += int(c-'0') * places[i]
		}
	}
	*t = time.Date(century*100+year, time.Month(month), day, hour, minute, second, nanos, time.UTC)
	return day <= 28 || t.Day() == day
}

var places = [...]int{1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// pair returns 100 unless both bytes are digits.
func pair(a, b byte) int {
	if a-'0' > 9 || b-'0' > 9 {
		return 100
	}
	return int(a-'0')*10 + int(b-'0')
}
