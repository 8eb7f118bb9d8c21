// Package utc is the short cut for the commonest form of time in text,
// 2006-01-02T15:04:05.999999999Z. It either gives what package time would, or
// declines.
package utc

import (
	"encoding/binary"
	"time"
)

// Parse reads a time with up to nine digits of fraction.
func Parse(s []byte, t *time.Time) bool {
	if len(s) < 20 || len(s) == 21 || len(s) > 30 || s[4] != '-' || s[7] != '-' || s[10] != 'T' || s[13] != ':' || s[16] != ':' || s[len(s)-1] != 'Z' {
		return false
	}
	century, year, month, day := pair(s[0], s[1]), pair(s[2], s[3]), pair(s[5], s[6]), pair(s[8], s[9])
	hour, minute, second, nanos := pair(s[11], s[12]), pair(s[14], s[15]), pair(s[17], s[18]), 0
	if century > 99 || year > 99 || month < 1 || month > 12 || day < 1 || day > 31 || hour > 23 || minute > 59 || second > 59 {
		return false
	}
	if len(s) > 20 {
		if s[19] != '.' {
			return false
		}
		for i, c := range s[20 : len(s)-1] {
			if c-'0' > 9 {
				return false
			}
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

// Append writes a time in UTC, of the years 1970 to 9999, as time.RFC3339Nano does.
func Append(dst []byte, t time.Time) ([]byte, bool) {
	const day, year10000 = 24 * 60 * 60, 253402300800
	seconds := uint64(t.Unix())
	if seconds >= year10000 {
		return dst, false
	} else if t.Location() != time.UTC {
		if _, offset := t.Zone(); offset != 0 {
			return dst, false
		}
	}
	y, m, d := t.Date()
	clock, nanos, at := uint(seconds%day), uint(t.Nanosecond()), len(dst)
	dst = append(dst, "0000-00-00T00:00:00.000000000Z"...)
	s := (*[30]byte)(dst[at:])
	put(s[0:], uint(y)/100)
	put(s[2:], uint(y)%100)
	put(s[5:], uint(m))
	put(s[8:], uint(d))
	put(s[11:], clock/3600)
	put(s[14:], clock/60%60)
	put(s[17:], clock%60)
	end := 19
	if nanos != 0 {
		put(s[20:], nanos/1e7)
		put(s[22:], nanos/1e5%100)
		put(s[24:], nanos/1e3%100)
		put(s[26:], nanos/10%100)
		s[28] += byte(nanos % 10)
		for end = 29; s[end-1] == '0'; {
			end--
		}
	}
	s[end] = 'Z'
	return dst[:at+end+1], true
}

// put writes a number below 100 as two digits.
func put(s []byte, n uint) {
	tens := n * 103 >> 10
	binary.LittleEndian.PutUint16(s, uint16(tens|(n-10*tens)<<8|0x3030))
}
