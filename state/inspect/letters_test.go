package inspect_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/state/inspect"
	"github.com/tideway/tideway/stream"
)

func TestReasonsAreGroupedByWhatTheyShare(t *testing.T) {
	var reasons inspect.Reasons
	for _, reason := range []string{
		"late: its time is 2026-01-01T00:00:01Z, and the watermark was at 2026-01-01T00:02:00.5Z",
		"late: its time is 2026-01-01T00:00:07+01:00, and the watermark was at 2026-01-02T00:00:00Z",
		`column "Total": "1,234" isn't a number`, `column "Total": "a \"b\"" isn't a number`, `column "Total": "a \"b\"" isn't a number`,
		"invalid character 'g' at byte 1: give up", "invalid character '\\'' at byte 12: give up\nstack",
		"POST https://u:hunter2@example.com/ gave 400",
	} {
		reasons.Add(spool.DeadLetter{Step: "step", Reason: reason})
	}
	var got []string
	for _, r := range reasons.All() {
		got = append(got, fmt.Sprint(r.Count, " ", r.Reason))
	}
	if want := []string{
		`3 column "Total": … isn't a number`, "2 invalid character … at byte …: give up",
		"2 late: its time is …, and the watermark was at …", "1 POST https://u:***@example.com/ gave 400",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}

	for n := range 3000 {
		reasons.Add(spool.DeadLetter{Step: "step", Reason: "no user " + string(rune('一'+n))})
	}
	if all := reasons.All(); len(all) != 1001 || all[0].Reason != "(other reasons)" || all[0].Count != 2004 {
		t.Errorf("%d groups, and the first is %+v", len(all), all[0])
	}
}

func TestALetterCountsOnceWhetherOrNotItWasWritten(t *testing.T) {
	r := newRun(t, 1, 0, func(in stream.Stream[event]) {
		discard(stream.Process(stream.KeyBy(in, event.key), "picky", func(*total, *stream.Context[string, int], event) error {
			return errors.New("refused")
		}, nil), "out")
	})
	r.feed(nil)
	origin, err := r.newest(t.Context())
	must(t, err)
	once := func() {
		t.Helper()
		var records []string
		r.read(func(s *inspect.Snapshot) error {
			letters, err := s.Letters(t.Context())
			must(t, err)
			return letters.Each(t.Context(), func(l spool.StoredLetter) error { records = append(records, l.Record); return nil })
		})
		if !slices.Equal(records, []string{`{"Key":"a","At":1,"N":1}`}) {
			t.Errorf("got %q", records)
		}
	}
	// A file in the folder's place keeps the letter from being written.
	folder := filepath.Join(origin.Location, checkpoint.DeadFolder)
	must(t, os.WriteFile(folder, nil, 0o600))
	r.feed(events{{"a", 1, 1}})
	must(t, os.Remove(folder))
	once()
	r.feed(events{{"a", 1, 1}})
	once()
}
