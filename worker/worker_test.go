package worker

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/node"
)

func TestALogKeepsItsNewestLinesInBoundedSpace(t *testing.T) {
	folder := logs(t.TempDir())
	log, err := folder.open("run", 7)
	if err != nil {
		t.Fatal(err)
	}
	defer log.close()
	const count = 1000
	for i := range count {
		log.add(fmt.Sprint(i, " ", strings.Repeat("x", 10_000)))
	}
	lines, err := folder.tail("run", count, time.Time{})
	if err != nil || len(lines) < logSize/10_100 || len(lines) > 2*logSize/10_000+2 {
		t.Fatalf("kept %d lines (%v)", len(lines), err)
	}
	for i, line := range lines {
		if want := fmt.Sprint(count-len(lines)+i, " "); !strings.HasPrefix(line.Text, want) || line.Attempt != 7 {
			t.Fatalf("line %d is %.10q of attempt %d", i, line.Text, line.Attempt)
		}
	}
	if rest, err := folder.tail("run", count, lines[len(lines)-3].Time.AsTime()); err != nil || len(rest) != 2 {
		t.Errorf("%d lines come after the third from last (%v)", len(rest), err)
	}
}

func TestADeadProcessIsQuoted(t *testing.T) {
	for printed, want := range map[string]string{
		"":                               "",
		"no such host":                   ": no such host",
		"one\ntwo\n":                     ", after printing:\none\ntwo",
		"noise\npanic: boom\n\nmain.f\n": ": panic: boom\nmain.f",
		"panic: boom\n" + strings.Repeat("frame\n", 99):  ": panic: boom" + strings.Repeat("\nframe", lastLines-1),
		"fatal error: fault\n[signal SIGBUS: bus error]": ": a mapped file could not be written or read, so the worker's disk has filled up at a stroke, or is failing: check it",
		strings.Repeat("x", 1<<20):                       ": " + strings.Repeat("x", maxLine),
	} {
		o := output{each: func(line string) string { return line }}
		for piece := range slices.Chunk([]byte(printed), 5) {
			if _, err := o.Write(piece); err != nil {
				t.Fatal(err)
			}
		}
		if o.flush(); o.lastWords() != want {
			t.Errorf("%.40q is quoted as %.80q", printed, o.lastWords())
		}
	}
}

func TestABinaryIsCheckedAndKeptWhileInUse(t *testing.T) {
	storage, err := blob.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cache, sum := newBinaries(t.TempDir()), fmt.Sprintf("%x", sha256.Sum256([]byte("code")))
	fetch := func(stored string) (string, func(), error) {
		if err := storage.Put(t.Context(), node.BinaryFile(sum), []byte(stored)); err != nil {
			t.Fatal(err)
		}
		return cache.fetch(t.Context(), storage, sum)
	}
	if _, _, err := cache.fetch(t.Context(), storage, sum); err == nil || !strings.Contains(err.Error(), sum+" is missing: submit") {
		t.Errorf("a missing binary gave %v", err)
	}
	for _, damaged := range []string{"", "c", "cod", "bode", "cgde", "codd", "code\x00"} {
		if _, _, err := fetch(damaged); err == nil || !strings.Contains(err.Error(), sum+" is damaged: delete it") {
			t.Errorf("%q gave %v", damaged, err)
		}
	}
	path, release, err := fetch("code")
	if err != nil {
		t.Fatal(err)
	}
	survives := func() bool {
		if err := cache.sweep(time.Now().Add(2 * binaryRetention)); err != nil {
			t.Fatal(err)
		}
		_, err := os.Stat(path)
		return err == nil
	}
	if !survives() {
		t.Error("a binary in use was deleted")
	}
	if release(); survives() {
		t.Error("an idle binary was kept")
	}
}
