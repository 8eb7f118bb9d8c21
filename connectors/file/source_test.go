package file

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/format/parquet"
)

func TestGarbledLineIsOneDeadLetterWithItsPosition(t *testing.T) {
	path := put(t, t.TempDir(), "in.jsonl", "{\"v\":1}\ngarbage\n{\"v\":2}\n")
	got := read(t, Source(path, format.JSON[value]()))
	equal(t, got.items, []value{{1}, {2}})
	if len(got.dead) != 1 || string(got.dead[0].Raw) != "garbage" || got.dead[0].Offset != 8 {
		t.Errorf("dead letters: %+v", got.dead)
	}
}

func TestMarkCRLFAndBlankLinesAreTakenInStride(t *testing.T) {
	path := put(t, t.TempDir(), "in.jsonl", "\uFEFF{\"v\":1}\r\n\r\n \t\n{\"v\":2}\r\n\uFEFF{\"v\":3}")
	equal(t, read(t, Source(path, format.JSON[value]())), reading[value]{items: []value{{1}, {2}, {3}}})
}

func TestEveryLineIsReadOnceWhateverThePartSize(t *testing.T) {
	const text = "a\r\nb\r\n\nlonger\nc"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	for _, content := range []string{text, text + "\n", "\uFEFF" + text, wide} {
		src := Source(put(t, t.TempDir(), "in.txt", content), format.Text())
		for src.partSize = 1; src.partSize <= int64(len(content)); src.partSize++ {
			equal(t, read(t, src).items, []string{"a", "b", "", "longer", "c"})
		}
	}
}

func TestPartsNameTheirFileAndAddUpToItsSize(t *testing.T) {
	t.Chdir(t.TempDir())
	src := Source(put(t, "logs", "a.txt", "1234\n6789\n1"), format.Text())
	src.partSize = 5
	splits, err := src.Splits(t.Context())
	must(t, err)
	var got []string
	for _, s := range splits {
		got = append(got, fmt.Sprint(s.ID, " ", s.Size))
	}
	equal(t, got, []string{"logs/a.txt 5", "logs/a.txt@5 5", "logs/a.txt@10 1"})

	put(t, "logs", "a.txt", "another content")
	whole, err := src.Whole().Splits(t.Context())
	must(t, err)
	if len(whole) != 1 || whole[0].Version == splits[0].Version {
		t.Errorf("whole and changed: %+v", whole)
	}
}

func TestLongLinesPassBetweenShortOnes(t *testing.T) {
	lines := []string{"a", strings.Repeat("x", 100<<10), "b", strings.Repeat("y", 20<<20), "c"}
	dir := t.TempDir()
	deliver(t, Sink(dir, format.Text()), "p", lines...)
	equal(t, read(t, Source(dir, format.Text())).items, lines)
}

func TestFoldersAndGlobsPassOverHiddenFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a.log", "b.txt", "c[1].log", "x/d.log", "x/y/e.log", ".f.log", "_g.log", "h.tmp", "_x/i.log"} {
		put(t, "in", name, name)
	}
	for path, want := range map[string]string{
		"in":            "a.log b.txt c[1].log x/d.log x/y/e.log",
		"./in/x/":       "x/d.log x/y/e.log",
		"in/*.log":      "a.log c[1].log",
		"i?/*/d.log":    "x/d.log",
		"in/[x]":        "x/d.log x/y/e.log",
		"in/**/*.log":   "a.log c[1].log x/d.log x/y/e.log",
		"in/c[1].log":   "c[1].log",
		"in/_g.log":     "_g.log",
		"in/_x":         "_x/i.log",
		"in/*.tmp":      "h.tmp",
		"in/x/../a.log": "a.log",
	} {
		if got := strings.Join(read(t, Source(path, format.Text())).items, " "); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestSymbolicLinksAreFollowedButNotInCircles(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making a link takes a privilege")
	}
	dir, other := t.TempDir(), t.TempDir()
	put(t, other, "a", "a")
	for name, target := range map[string]string{"other": other, "self": dir, "broken": filepath.Join(dir, "nothing")} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	equal(t, read(t, Source(dir, format.Text())).items, []string{"a"})
}

func TestMissingInputIsFatalAndNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "hidden", ".a", "")
	for _, path := range []string{"typo.jsonl", "typo/*.jsonl", "*.jsonl", "hidden", "hidden/.a/b", "[a"} {
		_, err := Source(path, format.Text()).Splits(t.Context())
		wantFatal(t, err, path)
	}
}

func TestFileThatShrankOrVanishedIsFatal(t *testing.T) {
	path := put(t, t.TempDir(), "in.txt", "a\n")
	src := Source(path, format.Text())
	splits, err := src.Splits(t.Context())
	must(t, err)
	splits[0].Start = position{At: 100}.String()
	wantFatal(t, new(reading[string]).readSplit(t, src, splits[0], false), "in.txt", "shorter")
	must(t, os.Remove(path))
	wantFatal(t, new(reading[string]).readSplit(t, src, splits[0], false), "in.txt")
}

func compress(t *testing.T, c *compression, text string) string {
	t.Helper()
	var out bytes.Buffer
	w, err := c.writer(&out)
	must(t, err)
	_, err = w.Write([]byte(text))
	must(t, err)
	must(t, w.Close())
	return out.String()
}

func TestCompressedFileOfTwoMembersGivesEveryLine(t *testing.T) {
	for _, c := range []*compression{gzipped, zstandard} {
		dir := t.TempDir()
		put(t, dir, "in"+c.ext, compress(t, c, "\uFEFFa\nb")+compress(t, c, "b\nc\n"))
		put(t, dir, "empty"+c.ext, "")
		equal(t, read(t, Source(dir, format.Text())).items, []string{"a", "bb", "c"})
	}
}

func TestCompressedFileCutShortIsAnError(t *testing.T) {
	for _, c := range []*compression{gzipped, zstandard} {
		whole, dir := compress(t, c, "first\nsecond\n"), t.TempDir()
		for n := 1; n < len(whole); n++ {
			got, err := tryRead(t, Source(put(t, dir, "in"+c.ext, whole[:n]), format.Text()), false)
			wantFatal(t, err, "in"+c.ext, "cut short")
			equal(t, strings.Join(got.items, " "), strings.Join([]string{"first", "second"}[:len(got.items)], " "))
		}
	}
}

func TestBytesReadsEachFileAsOneRecord(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "\xFF\xFE\n\x00")
	put(t, dir, "b", "b")
	equal(t, read(t, Source(dir, format.Bytes())).items, [][]byte{[]byte("\xFF\xFE\n\x00"), []byte("b")})
}

func TestBadSettingsAreReportedWithoutIO(t *testing.T) {
	for want, v := range map[string]interface{ Validate() error }{
		"input path is empty":  Source("", format.Text()),
		"output path is empty": Sink("", format.Text()),
		"format is nil":        Source[string]("in", nil),
		"ftp":                  Sink("ftp://host/out", format.Text()),
		"negative":             Sink("out", format.Text()).RollAfter(-1),
		"positive":             Sink("out", format.Text()).RollAtSize(0),
	} {
		if err := v.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCSVInPartsKeepsItsHeader(t *testing.T) {
	src := Source(put(t, t.TempDir(), "in.csv", "title\nx;v\r\n;1\r\n;2\r\n;3"), format.CSV[value]().OneLine())
	for src.partSize = 1; src.partSize < 25; src.partSize++ {
		equal(t, read(t, src), reading[value]{items: []value{{1}, {2}, {3}}})
	}
}

func TestParquetReadsBackAndDamageIsFatal(t *testing.T) {
	dir, f := t.TempDir(), parquet.Format[value]()
	deliver(t, Sink(dir, f), "p", value{1}, value{2})
	src := Source(dir, f)
	src.partSize = 50
	equal(t, read(t, src).items, []value{{1}, {2}})
	put(t, dir, "other.parquet", "not Parquet")
	_, err := tryRead(t, src, false)
	wantFatal(t, err, "other.parquet is damaged")
}
