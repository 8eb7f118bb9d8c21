package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/state/inspect"
)

// Letters returns, as rows, the dead letters that a run has written in its own
// folder. For a job that went through several runs, join those of all.
func Letters(ctx context.Context, run blob.Store) (rows []Row, err error) {
	letters, err := inspect.WrittenLetters(ctx, run)
	if err != nil {
		return nil, err
	}
	err = letters.Each(ctx, func(l spool.StoredLetter) error {
		var e Event
		kind := kindOf(l.DeadLetter)
		if json.Unmarshal([]byte(l.Record), &e) != nil || kind == "" {
			return fmt.Errorf("%w: the dead letter %+v should not be there", ErrWrong, l.DeadLetter)
		}
		rows = append(rows, e.row(kind))
		return nil
	})
	return rows, err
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
