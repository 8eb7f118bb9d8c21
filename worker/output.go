package worker

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxLine is where a line of a job's output is cut.
	maxLine = 16 << 10
	// lastLines is how many lines are quoted from a process that died.
	lastLines = 12
)

// crash matches the line with which Go, or its flag package, begins to give up.
var crash = regexp.MustCompile(`^(panic: |fatal error: |flag provided but not defined|invalid value )`)

// busError opens the line with which Go names the signal that a mapped file sends.
const busError = "[signal SIGBUS"

// An output splits what a process prints into lines, and keeps those that best
// say why it ended: a crash's first, or else the last.
type output struct {
	// each gets every line, and returns it as it may be quoted.
	each    func(string) string
	partial []byte
	kept    []string
	crashed bool
}

func (o *output) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		text, whole := bytes.CutSuffix(piece, []byte("\n"))
		o.partial = append(o.partial, text[:min(len(text), maxLine-len(o.partial))]...)
		if whole {
			o.line()
		}
	}
	return len(data), nil
}

func (o *output) flush() {
	if len(o.partial) > 0 {
		o.line()
	}
}

func (o *output) line() {
	line := o.each(string(o.partial))
	o.partial = o.partial[:0]
	switch {
	case crash.MatchString(line):
		o.kept, o.crashed = []string{line}, true
	case line == "":
	case len(o.kept) < lastLines:
		o.kept = append(o.kept, line)
	case !o.crashed:
		o.kept = append(slices.Delete(o.kept, 0, 1), line)
	}
}

// lastWords continues the sentence that says that the process ended.
func (o *output) lastWords() string {
	switch {
	case len(o.kept) == 0:
		return ""
	case o.crashed && slices.ContainsFunc(o.kept, func(line string) bool { return strings.HasPrefix(line, busError) }):
		return ": a mapped file could not be written or read, so the worker's disk has filled up at a stroke, or is failing: check it"
	case o.crashed || len(o.kept) == 1:
		return ": " + strings.Join(o.kept, "\n")
	default:
		return ", after printing:\n" + strings.Join(o.kept, "\n")
	}
}
