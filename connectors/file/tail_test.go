package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/stream/driver"
)

// A tailing is a job that tails app.log, and that log's writer.
type tailing[T any] struct {
	*testing.T
	src    Input[T]
	log    string
	pos    string
	reader driver.Reader[T]
	kill   bool      // after every Read
	clock  time.Time // of the files, which a real clock would not tell apart
}

// eachTailing runs a scenario with a job that stays up, and with one that is always killed.
func eachTailing[T any](t *testing.T, f format.Format[T], scenario func(*tailing[T])) {
	for _, kill := range []bool{false, true} {
		t.Run(fmt.Sprint("killed=", kill), func(t *testing.T) {
			j := &tailing[T]{T: t, log: filepath.Join(t.TempDir(), "app.log"), kill: kill, clock: time.Now().Add(-time.Hour)}
			j.write("", "")
			j.src = Source(j.log, f).Tail()
			splits, err := j.src.Splits(t.Context())
			must(t, err)
			j.pos = splits[0].Start
			defer j.stop()
			scenario(j)
		})
	}
}

// write appends to the file that has the log's name and a suffix.
func (j *tailing[T]) write(suffix, text string) {
	f, err := os.OpenFile(j.log+suffix, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	must(j, err)
	_, err = f.WriteString(text)
	j.clock = j.clock.Add(time.Second)
	must(j, errors.Join(err, f.Close(), os.Chtimes(j.log+suffix, time.Time{}, j.clock)))
}

func (j *tailing[T]) rename(from, to string) { must(j, os.Rename(j.log+from, j.log+to)) }

func (j *tailing[T]) stop() {
	if j.reader != nil {
		must(j, j.reader.Close())
		j.reader = nil
	}
}

func (j *tailing[T]) read(ctx context.Context, got *reading[T]) (caughtUp bool, err error) {
	if j.reader == nil {
		j.reader, err = j.src.Open(ctx, j.log, j.pos)
		must(j, err)
	}
	var b driver.Batch[T]
	driver.Reset(&b, 1)
	pos, err := j.reader.Read(ctx, &b)
	if got.take(&b); err == nil {
		j.pos = pos
	}
	if j.kill {
		j.stop()
	}
	return driver.Take(&b).CaughtUp, err
}

// want reads until the job has caught up.
func (j *tailing[T]) want(items ...T) {
	j.Helper()
	if r, ok := j.reader.(*tailReader[T]); ok {
		r.caughtUp = false // so that it says so again, and does not wait
	}
	var got reading[T]
	for caughtUp := false; !caughtUp; {
		var err error
		caughtUp, err = j.read(j.Context(), &got)
		must(j, err)
	}
	equal(j, got, reading[T]{items: items})
}

func TestTailWaitsForAWholeLineAndFollowsRotation(t *testing.T) {
	eachTailing(t, format.JSON[value](), func(j *tailing[value]) {
		j.want()
		j.write("", `{"v":1`)
		j.want()
		j.write("", "2}\n")
		j.want(value{12})
		j.rename("", ".1")
		j.want()
		_, err := j.src.Splits(j.Context())
		must(j, err)
		j.write("", "")
		j.want()
		j.write(".1", "{\"v\":3}\n{\"v\":4}") // the writer has yet to reopen its log
		j.want(value{3})
		j.write("", "{\"v\":5}\n")
		j.want(value{4}, value{5})
	})
}

func TestTailCatchesUpOverRotationsAndCompression(t *testing.T) {
	eachTailing(t, format.Text(), func(j *tailing[string]) {
		j.write("", "a\n")
		j.want("a")
		j.write("", "b\n")
		j.write(".11.gz", compress(j.T, gzipped, "a\nb\n"))
		must(j, os.Remove(j.log))
		j.write(".10.gz", compress(j.T, gzipped, ""))
		j.write(".9.zst", compress(j.T, zstandard, "c\n"))
		j.write(".1", "d\n")
		j.write(".1.gz", "still being written")
		j.write("", "e\n")
		j.want("b", "c", "d", "e")
	})
}

func TestTailFollowsCopyAndTruncate(t *testing.T) {
	eachTailing(t, format.Text(), func(j *tailing[string]) {
		j.clock = time.Now()
		j.write("", "a\n")
		j.want("a")
		j.write("", "b\n")
		j.write(".1", "a\nb\n")
		j.want("b")
		j.write("", "c\n")
		j.write(".1", "c\n")
		must(j, os.Truncate(j.log, 0))
		j.write("", "longer than before\n")
		j.want("c", "longer than before")
	})
}

func TestTailTellsApartGenerationsThatShareAHeader(t *testing.T) {
	eachTailing(t, format.CSV[value](), func(j *tailing[value]) {
		j.write("", "v\n1\n")
		j.want(value{1})
		j.rename("", "-20260101")
		j.write("", "v\n")
		j.want()
		j.write("", "2\n")
		j.rename("", "-20260102")
		j.write("", "v\n3\n")
		j.want(value{2}, value{3})
	})
}

func TestTailFailsIfItsPlaceIsGone(t *testing.T) {
	eachTailing(t, format.Text(), func(j *tailing[string]) {
		j.write("", "a\n")
		j.want("a")
		must(j, os.Truncate(j.log, 0))
		j.write("", "b\n")
		_, err := j.read(j.Context(), new(reading[string]))
		wantFatal(j, err, "app.log", "byte 2 is gone")
	})
}

func TestTailBlocksOnceCaughtUpUntilItsContextEnds(t *testing.T) {
	eachTailing(t, format.Text(), func(j *tailing[string]) {
		j.kill = false
		j.want()
		ctx, cancel := context.WithCancel(j.Context())
		cancel()
		_, err := j.read(ctx, new(reading[string]))
		equal(j, err, context.Canceled)
	})
}

func TestTailKeepsUpWithAWriterThatRotates(t *testing.T) {
	const lines = 400
	eachTailing(t, format.JSON[value](), func(j *tailing[value]) {
		done := make(chan struct{})
		defer func() { <-done }()
		go func() {
			defer close(done)
			for i := range lines {
				j.write("", fmt.Sprintf("{\"v\":%d}\n", i))
				for n := i / 20; i%20 == 19 && n >= 0; n-- {
					j.rename(strings.TrimSuffix(fmt.Sprint(".", n), ".0"), fmt.Sprint(".", n+1))
				}
			}
		}()
		var got reading[value]
		for len(got.items) < lines {
			_, err := j.read(j.Context(), &got)
			if must(j, err); len(got.items) > 0 && got.items[len(got.items)-1].V != len(got.items)-1 {
				j.Fatalf("record %d is %v", len(got.items)-1, got.items[len(got.items)-1])
			}
		}
	})
}

func TestRotatedFilesBelongToTheirLog(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{
		"a.log", "a.log.1", "a.log.2.gz", "a.log-20260102.zst", "a.log.2026-01-02_13", "a-2026-01-02T15-04-05.000.log.gz", "b-1.log", "syslog.1",
	} {
		put(t, "logs", name, "")
	}
	splits, err := Source("logs", format.Text()).Tail().Splits(t.Context())
	must(t, err)
	got := map[string]int{}
	for _, s := range splits {
		got[s.ID]++
	}
	equal(t, got, map[string]int{"logs/a.log": 1, "logs/b-1.log": 1, "logs/syslog": 1})
	if _, err := Source("typo.log", format.Text()).Tail().Splits(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
}
