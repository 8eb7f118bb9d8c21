package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
)

// The sample of dead letters comes from the beginnings of the newest files.
const (
	sampleLetters, sampleFiles = 50, 16
	sampleBytes                = 256 << 10
)

// A letter is a line of a dead-letter file, which spool.StoredLetter defines.
type letter struct {
	Step   string `json:"step"`
	Origin string `json:"origin,omitempty"`
	Reason string `json:"reason"`
	Record string `json:"record"`
	Bytes  []byte `json:"bytes,omitempty"`
}

// letterFile matches the end of a file's name: attempt, chain, index and parcel.
var letterFile = regexp.MustCompile(`-(\d+)-\d+-\d+-(\d+)\.jsonl$`)

// newestLetters samples the dead letters that a run has delivered.
func newestLetters(ctx context.Context, j *wire.Job) ([]letter, error) {
	store, err := blob.Open(j.Storage)
	if err != nil {
		return nil, err
	}
	names, err := store.List(ctx, checkpoint.DeadFolder)
	if err != nil {
		return nil, err
	}
	letters, redactor := []letter{}, secret.NewRedactor(j.Spec.Args)
	for _, name := range newestFiles(names) {
		data, err := store.Get(ctx, name, 0, sampleBytes)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(data) {
			var l letter
			if json.Unmarshal(line, &l) != nil {
				continue // The last may be cut.
			}
			if l.Record = redactor.Text(l.Record); l.Bytes != nil {
				l.Record = strconv.Quote(redactor.Text(string(l.Bytes)))
			}
			shown := letter{Step: l.Step, Origin: short(redactor.Text(l.Origin)), Reason: short(redactor.Text(l.Reason)), Record: short(l.Record)}
			if letters = append(letters, shown); len(letters) == sampleLetters {
				return letters, nil
			}
		}
	}
	return letters, nil
}

// newestFiles orders files by attempt and parcel, which is as near to time as their names come.
func newestFiles(names []string) (newest []string) {
	type file struct {
		name            string
		attempt, parcel int
	}
	var files []file
	for _, name := range names {
		if m := letterFile.FindStringSubmatch(name); m != nil {
			attempt, _ := strconv.Atoi(m[1]) // They are digits.
			parcel, _ := strconv.Atoi(m[2])
			files = append(files, file{name, attempt, parcel})
		}
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Or(b.attempt-a.attempt, b.parcel-a.parcel) })
	for _, f := range files[:min(len(files), sampleFiles)] {
		newest = append(newest, f.name)
	}
	return newest
}

func short(text string) string {
	if cut := fmt.Sprintf("%.1000s", text); len(cut) < len(text) {
		return cut + "…"
	}
	return text
}
