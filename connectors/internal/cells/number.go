package cells

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Locale is what is known of how a file writes numbers and times.
type Locale struct {
	// Decimal is the decimal mark, or 0 if it is not declared.
	Decimal byte
	// Continental says that there is reason to think that "." may group thousands.
	Continental bool
	// Zone is that of times that name none. Nil is UTC.
	Zone *time.Location
}

var (
	// twoWays is a number whose one mark may be a decimal mark or group thousands.
	twoWays = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
	// grouped is a whole part in thousands, or in lakhs and crores.
	grouped = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}(?:(?:[., ']\d{3})+|(?:,\d\d)+,\d{3})$`)
	marks   = strings.NewReplacer("\u00A0", " ", "\u202F", " ", "’", "'", "−", "-")
	ungroup = strings.NewReplacer(".", "", ",", "", " ", "", "'", "")
)

// PlainNumber rewrites a number as strconv reads it: with a decimal point and
// no grouping. What is no number comes back for strconv to refuse.
func (l Locale) PlainNumber(cell string) (string, error) {
	points, other := 0, false
	for _, c := range []byte(cell) {
		if c == '.' {
			points++
		} else if c != '-' && (c < '0' || c > '9') {
			other = true
		}
	}
	if !other && (points == 0 || points == 1 && (l.Decimal == '.' || l.Decimal == 0 && !l.Continental)) {
		return cell, nil
	}
	s, mark := marks.Replace(cell), l.Decimal
	if mark == 0 {
		if twoWays.MatchString(s) && (l.Continental || points == 0) {
			return "", fmt.Errorf("%q could be %s or %s; declare the decimal mark with Decimal('.') or Decimal(',')",
				cell, ungroup.Replace(s), strings.Replace(s, ",", ".", 1))
		}
		mark = decimalMark(s)
	}
	whole, fraction, found := strings.Cut(s, string(mark))
	if grouped.MatchString(whole) {
		whole = ungroup.Replace(whole)
	}
	if strings.ContainsAny(whole, ".,_") {
		return "", fmt.Errorf("%.40q is not a number with the decimal mark %q", cell, mark)
	}
	if found {
		return whole + "." + fraction, nil
	}
	return whole, nil
}

// decimalMark takes the last mark for the decimal one, unless it repeats.
func decimalMark(s string) byte {
	commas := strings.Count(s, ",")
	if strings.Count(s, ".") > 1 || commas == 1 && strings.IndexByte(s, ',') > strings.IndexByte(s, '.') {
		return ','
	}
	return '.'
}

// Whole drops a plain number's fraction if it is all zeros.
func Whole(plain string) string {
	if whole, fraction, _ := strings.Cut(plain, "."); strings.Trim(fraction, "0") == "" {
		return whole
	}
	return plain
}

// AppendFloat writes the fewest digits that read back as f, with no exponent.
func (l Locale) AppendFloat(dst []byte, f float64, bits int) []byte {
	out := strconv.AppendFloat(dst, f, 'f', -1, bits)
	if at := bytes.IndexByte(out[len(dst):], '.'); at >= 0 && l.Decimal != 0 {
		out[len(dst)+at] = l.Decimal
	}
	return out
}
