package cells

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tideway/tideway/connectors/internal/utc"
)

// A TimeForm is how a column writes times. The zero value is ISO 8601.
type TimeForm struct {
	layout string
	unit   time.Duration
}

// NewTimeForm takes a layout of package time, or a unit of time since 1970, or neither.
func NewTimeForm(layout, unit string) (TimeForm, error) {
	units := map[string]time.Duration{"": 0, "s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}
	switch _, known := units[unit]; {
	case !known:
		return TimeForm{}, fmt.Errorf("the unit is %q; want s, ms, us or ns", unit)
	case layout != "" && unit != "":
		return TimeForm{}, errors.New("a time has a layout tag or a unit tag, not both")
	case layout != "" && time.Unix(0, 0).UTC().Format(layout) == layout:
		return TimeForm{}, fmt.Errorf(`the layout %q has no part of a time; write 2 January 2006, 15:04:05 as the file would, such as "02/01/2006"`, layout)
	}
	return TimeForm{layout, units[unit]}, nil
}

// Append writes t. A declared form drops what it has no place for, and refuses a
// time whose count would wrap around.
func (f TimeForm) Append(dst []byte, t time.Time, l Locale) ([]byte, error) {
	switch {
	case f.unit == time.Nanosecond && !time.Unix(0, t.UnixNano()).Equal(t):
		return dst, fmt.Errorf("the time %s is outside the years 1678 to 2261, which nanoseconds can count; "+
			"use a coarser unit or, for a time that may be unset, a pointer", t.Format(time.DateOnly))
	case f.unit != 0:
		return strconv.AppendInt(dst, t.Unix()*int64(time.Second/f.unit)+int64(t.Nanosecond())/int64(f.unit), 10), nil
	case f.layout != "":
		return t.In(cmp.Or(l.Zone, time.UTC)).AppendFormat(dst, f.layout), nil
	}
	if out, ok := utc.Append(dst, t); ok {
		return out, nil
	}
	return t.AppendFormat(dst, time.RFC3339Nano), nil
}

// Parse reads a time, and never guesses.
func (f TimeForm) Parse(cell string, l Locale) (time.Time, error) {
	zone := cmp.Or(l.Zone, time.UTC)
	switch {
	case f.unit != 0:
		return f.parseCount(cell, l)
	case f.layout != "":
		t, err := time.ParseInLocation(f.layout, cell, zone)
		if err != nil {
			return t, fmt.Errorf("%.40q is not a time in the layout %q", cell, f.layout)
		}
		return t, nil
	}
	t, err := ParseISO(cell, zone)
	if err != nil {
		return t, whyNotISO(cell)
	}
	return t, nil
}

func (f TimeForm) parseCount(cell string, l Locale) (time.Time, error) {
	plain, err := l.PlainNumber(cell)
	whole, digits, _ := strings.Cut(plain, ".")
	n, errWhole := strconv.ParseInt(whole, 10, 64)
	billionths, errFraction := strconv.ParseUint((digits + "000000000")[:9], 10, 32)
	if cmp.Or(err, errWhole, errFraction) != nil || strings.Trim(digits, "0123456789") != "" {
		return time.Time{}, fmt.Errorf("%.40q is not a plain count of %v since 1970", cell, f.unit)
	}
	perSecond := int64(time.Second / f.unit)
	fraction := int64(billionths) / perSecond
	if whole[0] == '-' {
		fraction = -fraction
	}
	t := time.Unix(n/perSecond, n%perSecond*int64(f.unit)+fraction).UTC()
	if t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}, fmt.Errorf("%s times %v after 1970 is not in the years 1 to 9999; check the field's unit tag", cell, f.unit)
	}
	return t, nil
}

// ParseISO reads a date with the year first, and perhaps a time and a zone.
func ParseISO(s string, zone *time.Location) (time.Time, error) {
	if len(s) > 19 && s[10] == 'T' {
		if t, err := time.ParseInLocation(time.RFC3339, s, zone); err == nil {
			return t, nil
		}
	}
	if len(s) < 8 || strings.IndexByte("-/.", s[4]) < 0 {
		return time.Time{}, strconv.ErrSyntax
	}
	layout := "2006" + s[4:5] + "1" + s[4:5] + "2"
	if at := strings.IndexAny(s, "Tt "); at >= 0 {
		suffix := strings.TrimLeft(s[at+1:], "0123456789:.,")
		clock := s[at+1 : len(s)-len(suffix)]
		layout += s[at:at+1] + "15:04:05"[:min(8, 2+3*strings.Count(clock, ":"))]
		s = s[:len(s)-len(suffix)]
		switch suffix = strings.TrimSpace(suffix); suffix {
		case "":
		case "Z", "z", "UTC", "GMT":
			zone = time.UTC
		default:
			s, layout = s+suffix, layout+map[int]string{3: "-07", 5: "-0700", 6: "-07:00"}[len(suffix)]
		}
	}
	return time.ParseInLocation(layout, s, zone)
}

var (
	yearLast = regexp.MustCompile(`^(\d\d?)([-/.])(\d\d?)[-/.]\d\d`)
	count    = regexp.MustCompile(`^-?\d+([.,]\d+)?$`)
)

func whyNotISO(cell string) error {
	if count.MatchString(cell) {
		return fmt.Errorf(`%.40q is a number; give the field a unit tag (s, ms, us or ns since 1970), such as unit:"s", or a layout tag`, cell)
	}
	if m := yearLast.FindStringSubmatch(cell); m != nil {
		a, _ := strconv.Atoi(m[1])
		b, _ := strconv.Atoi(m[3])
		if a != b && min(a, b) >= 1 && max(a, b) <= 12 {
			return fmt.Errorf(`%.40q could be %v or %v; give the field a layout tag, such as layout:"01%[4]s02%[4]s2006" or layout:"02%[4]s01%[4]s2006"`,
				cell, time.Month(a), time.Month(b), m[2])
		}
	}
	return fmt.Errorf(`%.40q is not a time like 2006-01-02 15:04:05+07:00; give the field a layout tag, such as layout:"02/01/2006 15:04"`, cell)
}
