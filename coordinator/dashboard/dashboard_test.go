package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/runtime/spool"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var start = time.Unix(1_800_000_000, 0)

func TestATokenIsForOneClusterAndExpires(t *testing.T) {
	key, other := must(secret.New([]byte("one"))), must(secret.New([]byte("other")))
	given := token(key, start.Unix()+60)
	_, signature, _ := strings.Cut(given, ".")
	if !valid(key, given, start) {
		t.Error("a good token was refused")
	}
	for name, passed := range map[string]bool{
		"expired": valid(key, given, start.Add(time.Minute)), "another cluster's": valid(other, given, start),
		"prolonged": valid(key, fmt.Sprint(start.Unix()+61, ".", signature), start), "empty": valid(key, "", start),
	} {
		if passed {
			t.Errorf("a token that is %s passed", name)
		}
	}
}

func TestThePageOnlyReadsAndLoadsNothingElse(t *testing.T) {
	handler := Handler(must(secret.New([]byte("one"))), nil)
	for method, want := range map[string]int{http.MethodGet: http.StatusOK, http.MethodPost: http.StatusMethodNotAllowed} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), method, "/", nil))
		if w.Code != want || !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s gave %d with %v", method, w.Code, w.Header())
		}
	}
}

// steady is the report of an attempt that has read 100 records a second, 3 s late, and written a tenth of them.
func steady(run string, attempt uint32, now time.Time, age time.Duration) *wire.Process {
	records := int64(100 * age.Seconds())
	return &wire.Process{Run: run, Attempt: attempt, Report: must(json.Marshal(report.Job{
		At: now, Checkpoint: &report.Checkpoint{Started: now, Took: time.Second}, Totals: report.Totals{Written: map[string]int64{"out": records / 10}},
		Tasks: []report.Task{{Records: records, Source: &report.Source{}, Watermark: now.Add(-3 * time.Second)}, {Chain: 1, Records: records / 2}},
	}))}
}

func TestHistoryHasTrueRatesThroughRestartsInBoundedSpace(t *testing.T) {
	var h history
	const attempts = 7 * time.Hour / 10
	for age := time.Duration(0); age < 10*attempts; age += Interval {
		now := start.Add(age)
		h.Note(now, []*wire.Process{steady("run", uint32(1+age/attempts), now, age%attempts)})
	}
	p := h.of("run")
	if len(p.minutes) != minutePoints || len(p.hours) != hourPoints || p.rates[1][0] != 50 {
		t.Errorf("%d and %d points, and the rates %v", len(p.minutes), len(p.hours), p.rates)
	}
	for _, pt := range slices.Concat(p.minutes, p.hours) {
		if pt.Read != 100 || *pt.Written != 10 || *pt.Lag != 3 || *pt.Took != 1 {
			t.Fatalf("a point is %s", must(json.Marshal(pt)))
		}
	}
}

func TestHistoryInventsNothingAndForgetsIdleRuns(t *testing.T) {
	var h history
	for i := range 10 {
		h.Note(start.Add(time.Duration(i)*Interval), []*wire.Process{steady("silent", 1, start, time.Hour)})
	}
	if points := h.of("silent").minutes; len(points) > 0 {
		t.Errorf("one report made the points %v", points)
	}
	for i := range 3 * idleRuns {
		now := start.Add(time.Hour + time.Duration(i)*Interval)
		h.Note(now, []*wire.Process{steady(fmt.Sprint(i), 1, now, 0), steady("long", 1, now, now.Sub(start))})
	}
	if len(h.runs) != idleRuns+2 || len(h.of("long").minutes) != 3*idleRuns-1 {
		t.Errorf("%d runs are kept, and the long one has %d points", len(h.runs), len(h.of("long").minutes))
	}
}

func TestTheNewestLettersAreSampledWithoutSecrets(t *testing.T) {
	j := &wire.Job{Storage: t.TempDir(), Spec: &wire.Spec{Args: []string{"--password", "hunter22"}}}
	store := must(blob.Open(j.Storage))
	for parcel, records := range map[string][]string{
		"run-0a-9-0-0-000500":  slices.Repeat([]string{"old"}, 100),
		"run-0a-10-0-0-000001": {"\xffhunter22", strings.Repeat("é", 2000), strings.Repeat("x", sampleBytes)},
		"run-0a-10-0-0-000002": {"newest"},
	} {
		var file []byte
		for _, record := range records {
			file = must(spool.DeadSink{}.Encode(file, spool.DeadLetter{Step: "step", Reason: "hunter22 is wrong", Record: record}))
		}
		if err := store.Put(t.Context(), spool.DeadFile(parcel), file); err != nil {
			t.Fatal(err)
		}
	}
	letters := must(newestLetters(t.Context(), j))
	for i, want := range []string{"newest", `"\xff***"`, strings.Repeat("é", 1000) + "…", "old"} {
		if l := letters[i]; len(letters) != sampleLetters || l.Record != want || l.Reason != "*** is wrong" || l.Step != "step" || l.Bytes != nil {
			t.Errorf("letter %d of %d is %+v", i, len(letters), l)
		}
	}
}
