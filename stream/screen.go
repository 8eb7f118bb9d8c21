package stream

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/tideway/tideway/internal/report"
)

// A screen shows a direct run: a line of progress on a terminal, and a summary.
type screen struct {
	name     string
	out      *os.File
	terminal bool
	began    time.Time

	mu      sync.Mutex
	status  *Status
	records int64
	rate    float64
}

func newScreen(name string, out *os.File) *screen {
	return &screen{name: name, out: out, terminal: term.IsTerminal(int(out.Fd())), began: time.Now()}
}

func (s *screen) logger() *slog.Logger { return slog.New(slog.NewTextHandler(s, nil)) }

// Write puts text in place of the line of progress.
func (s *screen) Write(text []byte) (int, error) {
	if s.terminal {
		_, _ = s.out.WriteString("\r\x1b[K")
	}
	return s.out.Write(text)
}

func (s *screen) printf(format string, args ...any) { _, _ = fmt.Fprintf(s, format, args...) }

func (s *screen) watch(now Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var records, size, offset int64
	var watermark time.Time
	for _, t := range now.Tasks {
		if t.Source == nil {
			continue
		}
		records, size, offset = records+t.Records, size+t.Source.Size, offset+t.Source.Offset
		if !t.Watermark.IsZero() && (watermark.IsZero() || t.Watermark.Before(watermark)) {
			watermark = t.Watermark
		}
	}
	if s.status != nil && now.At.After(s.status.At) {
		s.rate += (float64(records-s.records)/now.At.Sub(s.status.At).Seconds() - s.rate) / 3
	}
	if s.status, s.records = &now, records; !s.terminal {
		return
	}
	line := fmt.Sprintf("%s events/s, %s read", humanize.Comma(int64(s.rate)), humanize.Comma(report.Sum(now.Before.Read)+records))
	if now.Restoring {
		line = "restoring: " + humanize.IBytes(uint64(now.Restored))
	}
	if size += now.ReadBefore; size > now.ReadBefore {
		line += fmt.Sprintf(", %d%%", 100*(offset+now.ReadBefore)/size)
	}
	if !watermark.IsZero() {
		line += ", watermark " + watermark.Format(time.DateTime)
	}
	if dead := report.Sum(now.Totals.Dead); dead > 0 {
		line += ", " + humanize.Comma(dead) + " dead"
	}
	s.printf("%s", line)
}

func (s *screen) summarize(err error) {
	if s.printf(""); s.status == nil || err != nil && !errors.Is(err, ErrSuspended) {
		return
	}
	st, took := s.status, time.Since(s.began)
	switch rate := float64(report.Sum(st.Totals.Read)-report.Sum(st.Before.Read)) / took.Seconds(); {
	case st.Already:
		s.printf("%s has already finished; pass --fresh to run it again.\n", s.name)
	case st.Finished && st.Resumed:
		s.printf("%s resumed, and finished in %v (%s events a second).\n", s.name, took.Round(time.Millisecond), humanize.Comma(int64(rate)))
	case st.Finished:
		s.printf("%s finished in %v (%s events a second).\n", s.name, took.Round(time.Millisecond), humanize.Comma(int64(rate)))
	default:
		s.printf("%s is suspended at a checkpoint in %s; the same command resumes it.\n", s.name, st.Storage)
	}
	s.counts("read", st.Totals.Read)
	s.counts("written", st.Totals.Written)
	s.counts("dropped", st.Totals.Dropped)
	s.counts("counters", st.Totals.Counters)
	if s.counts("dead letters", st.Totals.Dead); len(st.Totals.Dead) > 0 {
		s.printf("    %s\n", strings.Join(st.Totals.Causes, "\n    "))
		s.printf("  Those that the job does not read itself are in %s\n", st.DeadLetters)
	}
}

func (s *screen) counts(label string, counts map[string]int64) {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, name+" "+humanize.Comma(counts[name]))
	}
	if len(parts) > 0 {
		s.printf("  %-13s %s\n", label+":", strings.Join(parts, ", "))
	}
}
