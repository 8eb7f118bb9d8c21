package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/state/inspect"
)

// Letters returns, as rows, the dead letters in the folders of a job's runs. A parcel
// that one run handed on to the next may be in both, under one name, and counts once.
func Letters(ctx context.Context, runs ...blob.Store) (rows []Row, _ error) {
	add := func(l spool.StoredLetter) error {
		var e Event
		kind := kindOf(l.DeadLetter)
		if json.Unmarshal([]byte(l.Record), &e) != nil || kind == "" {
			return fmt.Errorf("%w: the dead letter %+v should not be there", ErrWrong, l.DeadLetter)
		}
		rows = append(rows, e.row(kind))
		return nil
	}
	listed := map[string]bool{}
	for _, run := range runs {
		letters, err := inspect.WrittenLetters(ctx, unlisted{run, listed})
		if err == nil {
			err = letters.Each(ctx, add)
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// unlisted is a store that lists no name that has been listed before.
type unlisted struct {
	blob.Store
	listed map[string]bool
}

func (s unlisted) List(ctx context.Context, folder string) ([]string, error) {
	names, err := s.Store.List(ctx, folder)
	names = slices.DeleteFunc(names, func(name string) bool { return s.listed[name] })
	for _, name := range names {
		s.listed[name] = true
	}
	return names, err
}

func kindOf(l spool.DeadLetter) string {
	switch {
	case l.Step == SourceStep && strings.Contains(l.Reason, "zero time"):
		return Untimed
	case l.Step == KeyedStep && strings.HasPrefix(l.Reason, "late"):
		return Overdue
	case l.Step == KeyedStep && l.Reason == errPoison.Error():
		return Refused
	}
	return ""
}
