package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

// files returns the content of every file under dir, hidden or not.
func files(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		data, err := fs.ReadFile(os.DirFS(dir), name)
		all[name] = string(data)
		return err
	}))
	return all
}

func TestParcelDeliveredByManyAtOnceAppearsOnce(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for range 4 {
		sink := Sink(dir, format.JSON[value]())
		p := parcel(t, sink, "a", value{1}, value{2})
		wg.Go(func() { equal(t, sink.Deliver(t.Context(), p), nil) })
	}
	wg.Wait()
	deliver(t, Sink(dir, format.JSON[value]()), "a", value{3})
	equal(t, files(t, dir), map[string]string{"part-a.jsonl": "{\"v\":1}\n{\"v\":2}\n"})
}

func TestDeliveryCutShortShowsNothingAndTheNextAttemptSweeps(t *testing.T) {
	dir := t.TempDir()
	sink, passes := Sink(dir, format.Text()), 0
	whole, frozen := parcel(t, sink, "a", "x", "y"), errors.New("frozen")
	each := func(f func(int, []byte) error) error {
		if passes++; passes == 1 {
			return whole.Each(f)
		}
		for name := range files(t, dir) {
			equal(t, hidden(name), true)
		}
		must(t, Sink(dir, format.Text()).Prepare(t.Context(), driver.Run{ID: "one", Job: "job"}))
		equal(t, files(t, dir), map[string]string{markerName: "one\njob\n"})
		return frozen
	}
	if err := sink.Deliver(t.Context(), driver.NewParcel("a", "lane", 1, 2, each, nil)); !errors.Is(err, frozen) {
		t.Fatal(err)
	}
	must(t, sink.Deliver(t.Context(), whole))
	equal(t, read(t, Source(dir, format.Text())).items, []string{"x", "y"})
}

func testClaim(t *testing.T, dir string) {
	prepare := func(id string, earlier ...string) (Output[string], error) {
		sink := Sink(dir, format.Text())
		return sink, sink.Prepare(t.Context(), driver.Run{ID: id, Earlier: earlier, Job: "job-" + id})
	}
	falseStart, err := prepare("zero")
	must(t, err)
	first, err := prepare("one")
	must(t, err)
	wantFatal(t, falseStart.Deliver(t.Context(), parcel(t, falseStart, "zero-1", "lost")), "job-one")
	deliver(t, first, "one-1", "a")

	sibling, err := prepare("one")
	must(t, err)
	deliver(t, sibling, "one-2", "b")
	must(t, first.claim.store.Delete(t.Context(), markerName))
	_, err = prepare("two")
	wantFatal(t, err, "another run", "part-one-1.txt")
	_, err = prepare("one")
	must(t, err)
	_, err = prepare("two")
	wantFatal(t, err, "another run")

	heir, err := prepare("three", "one")
	must(t, err)
	deliver(t, heir, "three-1", "c")
	_, err = prepare("one")
	wantFatal(t, err, "another run")
	equal(t, read(t, Source(dir, format.Text())).items, []string{"a", "b", "c"})
}

func TestFolderBelongsToOneRunAndItsHeirs(t *testing.T) { testClaim(t, t.TempDir()) }

func TestUnwritableOutputIsReportedAtOnce(t *testing.T) {
	dir := filepath.Join(put(t, t.TempDir(), "a-file", ""), "out")
	err := Sink(dir, format.Text()).Prepare(t.Context(), driver.Run{ID: "one"})
	if err == nil || !strings.Contains(err.Error(), "cannot write to output "+dir) {
		t.Error(err)
	}
}

func TestRecordThatWouldReadAsTwoIsRefused(t *testing.T) {
	if dst, err := Sink("out", format.Text()).Encode([]byte("kept"), "a\nb"); err == nil || string(dst) != "kept" {
		t.Errorf("got %q, %v", dst, err)
	}
}

func TestCompressedOutputReadsBack(t *testing.T) {
	dir := t.TempDir()
	deliver(t, Sink(dir, format.Text()).Gzip(), "a", "1", "2")
	deliver(t, Sink(dir, format.Text()).Zstd(), "b", "3")
	equal(t, read(t, Source(filepath.Join(dir, "*.txt.*"), format.Text())).items, []string{"1", "2", "3"})
}

func TestAnyTextIsAVisiblePartitionInsideTheFolder(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "out")
	sink := Sink(dir, format.Text()).PartitionBy(func(s string) []string { return []string{"by", s} })
	want := map[string]string{}
	var records []string
	for name, folder := range map[string]string{
		"day=2026-01-02": "day=2026-01-02", "": "(empty)", "(empty)": "%28empty%29", "..": "%2E%2E", "../../up": "%2E.%2F..%2Fup",
		`C:\x`: "C%3A%5Cx", "_a": "%5Fa", "a.tmp": "a%2Etmp", "a\x00%": "a%00%25", "nul.txt": "%6Eul.txt", "é": "%C3%A9",
	} {
		records, want["out/by/"+folder+"/part-a.txt"] = append(records, name), name+"\n"
	}
	deliver(t, sink, "a", records...)
	equal(t, files(t, top), want)
	equal(t, len(read(t, Source(dir, format.Text())).items), len(records))
	if _, err := sink.Encode(nil, strings.Repeat("/", 100)); err == nil || !strings.Contains(err.Error(), "too long") {
		t.Error(err)
	}
}

func TestPartitionsKeepTheirOrderWhateverTheMemory(t *testing.T) {
	sink := Sink("out", format.Text()).PartitionBy(func(s string) []string { return []string{s[:1]} })
	p := parcel(t, sink, "a", "b1", "a1", "c1", "b2", "b3", "a2", "d1")
	for limit := range 40 {
		var got []string
		must(t, eachPartition(p.Each, limit, func(folder string, records framing.Records) error {
			return records(func(_ int, r []byte) error {
				got = append(got, fmt.Sprint(folder, string(r)))
				return nil
			})
		}))
		if want := []string{"a/a1", "a/a2", "b/b1", "b/b2", "b/b3", "c/c1", "d/d1"}; !slices.Equal(got, want) {
			t.Fatalf("limit %d: %q", limit, got)
		}
	}
}
