package worker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tideway/tideway/internal/wire"
)

const (
	// logSize is where a log's file is set aside for a new one. One old file is kept.
	logSize = 4 << 20
	// logRetention is how long a log stays after its last line.
	logRetention = 7 * 24 * time.Hour
	// timeLayout has a fixed width.
	timeLayout = "2006-01-02T15:04:05.000000000Z"
)

// logs is the folder that has what each run's processes printed on this worker,
// as lines of "TIME ATTEMPT TEXT".
type logs string

func (l logs) path(run string) string { return filepath.Join(string(l), filepath.Base(run)+".log") }

// A log is written by one attempt at a time.
type log struct {
	path    string
	attempt uint32
	file    *os.File
	last    time.Time
}

func (l logs) open(run string, attempt uint32) (*log, error) {
	g := &log{path: l.path(run), attempt: attempt}
	return g, g.reopen()
}

func (g *log) reopen() (err error) {
	g.file, err = os.OpenFile(g.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

// add never fails: a full disk loses lines, and not the job.
func (g *log) add(text string) {
	// The file is gone if the job was quiet for longer than logs are kept.
	if info, err := os.Stat(g.path); err != nil || info.Size() >= logSize {
		g.close()
		_ = os.Rename(g.path, g.path+".old")
		_ = g.reopen()
	}
	// Times rise strictly, so that a reader can use one as its place.
	if now := time.Now().UTC().Round(0); now.After(g.last) {
		g.last = now
	} else {
		g.last = g.last.Add(1)
	}
	prefix := fmt.Sprintf("%s %d ", g.last.Format(timeLayout), g.attempt)
	_, _ = g.file.WriteString(prefix + text + "\n")
}

func (g *log) close() { _ = g.file.Close() }

// Logs returns the newest lines of a run that the caller does not have.
func (w *worker) Logs(_ context.Context, q *wire.LogQuery) (*wire.LogLines, error) {
	lines, err := w.logs.tail(q.Job, int(q.Tail), cmp.Or(q.After[w.Self.Name], q.Since).AsTime())
	for _, line := range lines {
		line.Worker = w.Self.Name
	}
	return &wire.LogLines{Lines: lines}, err
}

func (l logs) tail(run string, n int, after time.Time) (lines []*wire.LogLine, err error) {
	defer func() { slices.Reverse(lines) }()
	for _, path := range []string{l.path(run), l.path(run) + ".old"} {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for end := bytes.LastIndexByte(data, '\n'); end > 0; {
			start := bytes.LastIndexByte(data[:end], '\n')
			line, ok := parseLine(string(data[start+1 : end]))
			if end = start; !ok {
				continue
			}
			if len(lines) == n || !line.Time.AsTime().After(after) {
				return lines, nil
			}
			lines = append(lines, line)
		}
	}
	return lines, nil
}

func parseLine(line string) (*wire.LogLine, bool) {
	stamp, rest, _ := strings.Cut(line, " ")
	number, text, _ := strings.Cut(rest, " ")
	at, badTime := time.Parse(timeLayout, stamp)
	attempt, badNumber := strconv.ParseUint(number, 10, 32)
	return &wire.LogLine{Time: timestamppb.New(at), Attempt: uint32(attempt), Text: strings.ToValidUTF8(text, "\uFFFD")}, badTime == nil && badNumber == nil
}
