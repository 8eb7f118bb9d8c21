package cells

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"time"
)

func FuzzRowsReadBackAndHoldNoFormula(f *testing.F) {
	f.Add("plain", "", false)
	f.Add("", "", true)
	f.Add(` "a,b"`+"\n", "'=1+1", false)
	f.Add("=cmd|' /C calc'!A0", "\t-2\r", true)
	f.Fuzz(func(t *testing.T, a, b string, tabs bool) {
		d := map[bool]Dialect{false: ',', true: '\t'}[tabs]
		w := d.NewRow(nil)
		w.Add(append(w.Next(), a...), true)
		w.Add(append(w.Next(), b...), true)
		written := append(w.End(), '\n')

		for short := range written {
			if n, row, _ := d.CutRow(written[:short], false); n > 0 {
				t.Fatalf("%q: took %q before the row was whole", written, row)
			}
		}
		var got []string
		_, row, _ := d.CutRow(written, false)
		err := d.Each(row, func(cell []byte) error {
			got = append(got, string(Unguard(cell)))
			return nil
		})
		if err != nil || !slices.Equal(got, []string{a, b}) {
			t.Fatalf("%q read back as %q, %v", written, got, err)
		}

		other := csv.NewReader(strings.NewReader(string(written)))
		other.Comma = rune(d)
		seen, err := other.Read()
		if err != nil || len(seen) != 2 || slices.ContainsFunc(seen, func(s string) bool { return strings.IndexAny(s, "=+-@\t\r") == 0 }) {
			t.Fatalf("encoding/csv reads %q as %q, %v", written, seen, err)
		}
	})
}

// FuzzAnyRow holds that a row is cut alike however much follows it, and has the cells that encoding/csv finds.
func FuzzAnyRow(f *testing.F) {
	f.Add([]byte("a,\"b\"\"\nc\",d\r\nnext"))
	f.Add([]byte(" \"a\" x,\"\rb\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		const d = Dialect(',')
		n, row, _ := d.CutRow(data, true)
		if early, same, _ := d.CutRow(data, false); n > len(data) || n == 0 && len(data) > 0 || early > 0 && (early != n || !bytes.Equal(same, row)) {
			t.Fatalf("%q is cut at %d, or at %d before its end is known", data, n, early)
		}
		var got []string
		err := d.Each(row, func(cell []byte) error { got = append(got, string(cell)); return nil })
		want, failed := csv.NewReader(bytes.NewReader(row)).Read()
		// It keeps the spaces around a cell, and drops a carriage return inside one.
		if failed == nil && !bytes.ContainsAny(row, " \r") && (err != nil || !slices.Equal(got, want)) {
			t.Fatalf("%q has the cells %q (%v), want %q", row, got, err, want)
		}
	})
}

// FuzzNumbersAndTimes holds that a number keeps its digits, and that a time reads back as written.
func FuzzNumbersAndTimes(f *testing.F) {
	for _, cell := range []string{"−1\u202F234,5", "12,34,567", "-1500.5", "2026/3/4 5:06:07 UTC", "2026-03-04T05:06:07.5+01:00"} {
		f.Add(cell)
	}
	digits := func(s string) string {
		return string(slices.DeleteFunc([]byte(s), func(c byte) bool { return c < '0' || c > '9' }))
	}
	f.Fuzz(func(t *testing.T, cell string) {
		for _, l := range []Locale{{}, {Continental: true}, {Decimal: '.'}, {Decimal: ','}} {
			if plain, err := l.PlainNumber(cell); err == nil && digits(plain) != digits(cell) {
				t.Fatalf("%q became %q", cell, plain)
			}
			for _, form := range []TimeForm{{}, {unit: time.Nanosecond}, {unit: time.Second}} {
				at, err := form.Parse(cell, l)
				if err != nil {
					continue
				}
				text, err := form.Append(nil, at, l)
				if err != nil {
					t.Fatal(err)
				}
				if again, err := form.Parse(string(text), l); err != nil || again.Sub(at).Abs() >= max(form.unit, 1) {
					t.Fatalf("%q is %v, which is written as %q and read as %v (%v)", cell, at, text, again, err)
				}
			}
		}
	})
}

func TestNumbersAreReadOnlyIfTheyHaveOneMeaning(t *testing.T) {
	for _, c := range []struct {
		locale     Locale
		cell, want string
	}{
		{Locale{}, "-1.234", "-1.234"}, {Locale{}, "1,5", "1.5"}, {Locale{}, "0,125", "0.125"}, {Locale{}, "1.5E+3", "1.5E+3"},
		{Locale{}, "1,234.5", "1234.5"}, {Locale{}, "1.234,5", "1234.5"}, {Locale{}, "1,234,567", "1234567"}, {Locale{}, "1.234.567", "1234567"},
		{Locale{}, "−1\u202F234,5", "-1234.5"}, {Locale{}, "1’234.5", "1234.5"}, {Locale{}, "12,34,567", "1234567"},
		{Locale{}, "1,234", "could be 1234 or 1.234"}, {Locale{}, "1,2,3", "not a number"}, {Locale{}, "10.0.0.1", "not a number"},
		{Locale{Continental: true}, "1.234", "could be 1234 or 1.234"}, {Locale{Continental: true}, "1.25", "1.25"},
		{Locale{Decimal: '.'}, "1,234", "1234"}, {Locale{Decimal: '.'}, "1,5", "not a number"},
		{Locale{Decimal: ','}, "1,234", "1.234"}, {Locale{Decimal: ','}, "1.234", "1234"}, {Locale{Decimal: ','}, "1.5", "not a number"},
	} {
		if got, err := c.locale.PlainNumber(c.cell); got != c.want && (err == nil || !strings.Contains(c.want, " ") || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%q in %+v: got %q, %v; want %s", c.cell, c.locale, got, err, c.want)
		}
	}
}

func TestTimesAreISOOrDeclared(t *testing.T) {
	locale := Locale{Zone: time.FixedZone("", 3600)}
	for _, c := range []struct{ layout, unit, cell, want string }{
		{"", "", "2026-03-04T05:06:07.5Z", "2026-03-04T05:06:07.5Z"},
		{"", "", "2026-03-04 05:06:07.25", "2026-03-04T05:06:07.25+01:00"},
		{"", "", "2026-03-04T05:06", "2026-03-04T05:06:00+01:00"},
		{"", "", "2026/3/4 5:06:07 UTC", "2026-03-04T05:06:07Z"},
		{"", "", "2026-03-04 05:06:07+02", "2026-03-04T05:06:07+02:00"},
		{"", "", "2026-03-04 05:06:07 -0330", "2026-03-04T05:06:07-03:30"},
		{"", "", "2026-03-04", "2026-03-04T00:00:00+01:00"},
		{"", "", "03/04/2026", "could be March or April; give the field a layout tag"},
		{"", "", "13/04/2026", "give the field a layout tag"},
		{"", "", "2026-02-30", "is not a time"},
		{"", "", "2026-03-04 05:06:07 CST", "is not a time"},
		{"", "", "2026-03-04 05:06 PM", "is not a time"},
		{"", "", "1772600767", "give the field a unit tag"},
		{"02/01/2006", "", "03/04/2026", "2026-04-03T00:00:00+01:00"},
		{"", "s", "1772600767.5", "2026-03-04T05:06:07.5Z"},
		{"", "ms", "-1500.5", "1969-12-31T23:59:58.4995Z"},
		{"", "s", "1772600767000", "check the field's unit tag"},
	} {
		form, err := NewTimeForm(c.layout, c.unit)
		if err != nil {
			t.Fatal(err)
		}
		at, err := form.Parse(c.cell, locale)
		if err == nil && at.Format(time.RFC3339Nano) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, %v; want %s", c.cell, at, err, c.want)
		}
	}
}
