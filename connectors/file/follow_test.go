package file

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/format"
)

func TestWatchedFolderGivesEachFileOnceAndWhole(t *testing.T) {
	dir := t.TempDir()
	src, now := Source(dir, format.JSON[value]()).Follow(), time.Now().Add(-time.Hour) // files look ever new
	src.watch.now = func() time.Time { return now }
	var got reading[value]
	known := map[string]bool{}
	poll := func(after time.Duration, want ...value) {
		t.Helper()
		now = now.Add(after)
		splits, err := src.Splits(t.Context())
		must(t, err)
		for _, s := range splits {
			if !known[s.ID] {
				known[s.ID] = true
				must(t, got.readSplit(t, src, s, true))
			}
		}
		equal(t, got, reading[value]{items: want})
	}
	equal(t, src.Bounded(), false)

	temporary := put(t, dir, "x.tmp", `{"v":1`)
	poll(0)
	poll(time.Minute)
	put(t, dir, "x.tmp", `{"v":12}`)
	must(t, os.Rename(temporary, filepath.Join(dir, "x.jsonl")))
	poll(0)
	poll(settling, value{12})

	must(t, os.Chtimes(put(t, dir, "old.jsonl", `{"v":3}`), time.Time{}, time.Unix(1e9, 0)))
	put(t, dir, "copying.jsonl", `{"v":4`)
	poll(0, value{12}, value{3})
	put(t, dir, "copying.jsonl", `{"v":45}`)
	poll(settling, value{12}, value{3})
	poll(settling, value{12}, value{3}, value{45})
}

func TestFollowOfOneFilePointsToTail(t *testing.T) {
	_, err := Source(put(t, t.TempDir(), "app.log", ""), format.Text()).Follow().Splits(t.Context())
	wantFatal(t, err, "use Tail")
}
