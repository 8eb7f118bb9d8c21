package format

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

type order struct {
	OrderID int64
	Town    string  `json:"city"`
	Total   float64 `csv:"Total (EUR)"`
}

func TestCSVIsTakenAsSpreadsheetsSaveIt(t *testing.T) {
	const plain = "OrderID,city,Total (EUR)\n9007199254740993,Århus,1.5\n2,\"a,b\",1234.5\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	want := []order{{9007199254740993, "Århus", 1.5}, {2, "a,b", 1234.5}}
	for _, content := range []string{
		plain, wide, "\uFEFF" + plain, strings.TrimSpace(plain),
		strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"), strings.ReplaceAll(plain, "\n", "\n,,\n\n"),
		"Orders by city,,\n\"Exported\nyesterday\"\n\n" + plain,
		"sep=;\nORDER ID;City;total_eur\n9007199254740993;Århus;1,5\n2;a,b;1.234,50\n",
		"note\t\"Total\n(EUR)\"\tcity\torder-id\n\"Al\" said\t1.5\tÅrhus\t9007199254740993\n\t1,234.5\ta,b\t2.0\n",
		"OrderID, city, Total (EUR),\n9007199254740993, Århus , 1.5,\nOrderID, city, Total (EUR),\n2, \"a,b\", 1234.5\n",
	} {
		wantFile(t, CSV[order](), content, want...)
	}
	wantFile(t, CSV[order]().Charset(charmap.Windows1252), strings.Replace(plain, "Å", "\xC5", 1), want...)
	wantFile(t, CSV[order]().OneLine(), plain, want...)
	wantFile(t, CSV[order](), "\n\n")
}

func TestBadRowIsOneDeadLetterThatNamesTheCause(t *testing.T) {
	for row, words := range map[string]string{
		`1,a`:           `ends before column "Total (EUR)"`,
		`1,a,1,5`:       "more than the 3 cells",
		`1,a,"1,234"`:   `column "Total (EUR)": "1,234" could be 1234 or 1.234; declare the decimal mark`,
		`1.000,a,1`:     "could be 1000 or 1.000",
		`1,a,`:          "make the field a pointer",
		`9.0072E+15,,1`: "not a number that fits int64",
		`1,"a,1`:        "does not end with a quote",
		"1,\xC5,1":      "Charset",
	} {
		for _, after := range []string{"3,c,3\n", "3,\"c\",3\n"} {
			items, reasons, err := readFile(CSV[order](), "OrderID,city,Total (EUR)\n2,b,2\n"+row+"\n"+after)
			if err != nil || len(items) != 2 || len(reasons) != 1 || !strings.Contains(reasons[0], words) {
				t.Errorf("%q: got %v, %q, %v", row, items, reasons, err)
			}
		}
	}
}

func TestHeaderThatCannotBeMatchedStopsTheJob(t *testing.T) {
	for content, words := range map[string]string{
		"Title\nOrder ID;Town;Total (EUR)\n1;a;1\n": `lacks the columns ["city"]; the closest row has ["Order ID" "Town" "Total (EUR)"]`,
		strings.Repeat("1,a,1\n", 200):              "NoHeader",
		"OrderID,city,city,Total (EUR)\n":           `more than one column "city"`,
	} {
		_, _, err := readFile(CSV[order](), content)
		wantError(t, err, words)
	}
}

func TestTextIsNeverWrittenAsAFormula(t *testing.T) {
	rows := []order{{-1, "=1+1", -0.5}, {2, "a;@b", 1e6}}
	got := writeFile(t, CSV[order](), rows...)
	if want := "OrderID,city,Total (EUR)\n-1,'=1+1,-0.5\n2,\"a;@b\",1000000\n"; got != want {
		t.Errorf("wrote %q", got)
	}
	wantFile(t, CSV[order](), got, rows...)
}

func TestEveryKindOfFieldReadsBack(t *testing.T) {
	type inner struct{ Address netip.Addr }
	type row struct {
		inner
		Day    time.Time `layout:"02.01.2006"`
		Seen   time.Time `unit:"ms"`
		Took   time.Duration
		Paid   bool
		Count  *uint8
		Absent *float32
		Share  float32
		Extra  int   `csv:",optional"`
		Skip   []int `csv:"-"`
	}
	at := time.Date(2026, 4, 3, 0, 0, 0, 0, time.UTC)
	v := row{inner{netip.MustParseAddr("::1")}, at, at.Add(time.Millisecond), time.Minute, true, new(uint8(255)), nil, 0.1, 0, nil}
	f := CSV[row]().Separator(';').Decimal(',')
	roundTrip(t, f, v)
	wantFile(t, f, "address;day;seen;took;paid;count;absent;share\n::1;03.04.2026;1775174400001;1m;YES;255;NULL;0,1", v)
}

func TestATimeThatNanosecondsCannotCountIsRefused(t *testing.T) {
	type row struct {
		At time.Time `unit:"ns"`
	}
	for _, at := range []time.Time{{}, time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)} {
		_, err := CSV[row]().Append(nil, row{at})
		wantError(t, err, "outside the years 1678 to 2261")
	}
}

func TestTypeOrSettingThatCannotWorkIsReported(t *testing.T) {
	wantError(t, CSV[int]().Validate(), "is a struct")
	wantError(t, CSV[struct{ A []int }]().Validate(), "field A: a cell cannot hold []int")
	wantError(t, CSV[struct{ AB, Ab int }]().Validate(), "also has the column")
	wantError(t, CSV[struct {
		A time.Time `layout:"DD/MM/YYYY"`
	}]().Validate(), "no part of a time")
	wantError(t, CSV[order]().Separator('"').Validate(), "cannot separate")
	wantError(t, CSV[order]().Decimal(';').Validate(), "decimal mark")
}
