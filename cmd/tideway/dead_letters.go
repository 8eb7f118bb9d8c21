package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/runtime/spool"
	stored "github.com/tideway/tideway/state/inspect"
)

// A letterQuery is the flags of dead-letters.
type letterQuery struct {
	step, reason, export string
	endToEnd             bool
	asJSON               *bool
}

func deadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead-letters JOB|FOLDER",
		Short: "List the records that a job gave up, or export them",
		Long: `List the records that a job gave up, by step and reason, or export them.

An argument with a slash is a direct run's storage folder, and needs no cluster.
--export writes one step's records byte for byte, each followed by a line break.
With --json it writes whole letters instead, one on each line.`,
		Example: `  tideway dead-letters pageviews
  tideway dead-letters pageviews --step count --reason late --export late.jsonl
  tideway dead-letters .tideway/pageviews-1f0c2a9b77de --export - --json`,
	}
	q := letterQuery{asJSON: jsonFlag(cmd)}
	cmd.Flags().StringVar(&q.step, "step", "", "only those of this `step`")
	cmd.Flags().StringVar(&q.reason, "reason", "", "only those whose reason has this `text`, in which … stands for anything")
	cmd.Flags().StringVar(&q.export, "export", "", "write the records to this new `file`, or with - to standard output")
	cmd.Flags().BoolVar(&q.endToEnd, "end-to-end", false, "export with nothing between the records, as MessagePack has them")
	return reading(cmd, func(ctx context.Context, find finder, _ []string) error {
		letters, err := q.open(ctx, find)
		if err != nil {
			return err
		}
		// This reads every line, so an export starts only if it can finish.
		var reasons stored.Reasons
		if err := q.each(ctx, letters, func(l spool.StoredLetter) error { reasons.Add(l.DeadLetter); return nil }); err != nil {
			return err
		} else if q.export != "" {
			return q.exportAll(ctx, letters, reasons.All())
		}
		return q.list(reasons.All())
	})
}

func (q *letterQuery) open(ctx context.Context, find finder) (letters *stored.Letters, err error) {
	origin, err := find(ctx)
	switch {
	case errors.Is(err, errNoCheckpoint):
		return new(stored.Letters), nil
	case err != nil:
		return nil, err
	case origin.Ref == checkpoint.Ref{}:
		return writtenLetters(ctx, origin.Location)
	}
	err = stored.Read(ctx, find, func(s *stored.Snapshot) (err error) {
		if letters, err = s.Letters(ctx); q.step != "" && s.Manifest.Graph.Step(q.step) == nil {
			say("%s has no step %q now", s.Manifest.Graph.Job, q.step)
		}
		return err
	})
	return letters, err
}

// writtenLetters opens the folder of a run, such as one that --fresh has replaced,
// or the folder of dead letters in it.
func writtenLetters(ctx context.Context, location string) (*stored.Letters, error) {
	run := location
	if filepath.Base(blob.Redact(location)) == checkpoint.DeadFolder {
		run = blob.Join(location, "..")
	}
	store, err := blob.Open(run)
	if err != nil {
		return nil, err
	}
	letters, err := stored.WrittenLetters(ctx, store)
	if err == nil && letters.Empty() {
		err = fmt.Errorf("%s holds no run and no dead letters: name a job, or a direct run's --storage, which by default is a folder under ./.tideway", blob.Redact(location))
	}
	return letters, err
}

func (q *letterQuery) each(ctx context.Context, letters *stored.Letters, f func(spool.StoredLetter) error) error {
	parts := strings.Split(q.reason, "…")
	return letters.Each(ctx, func(l spool.StoredLetter) error {
		rest, found := l.Reason, q.step == "" || q.step == l.Step
		for i := 0; i < len(parts) && found; i++ {
			_, rest, found = strings.Cut(rest, parts[i])
		}
		if !found {
			return nil
		}
		return f(l)
	})
}

func (q *letterQuery) list(reasons []stored.Reason) error {
	if *q.asJSON {
		return showJSON(reasons)
	} else if len(reasons) == 0 {
		show("no dead letters")
		return nil
	}
	t := table{{"STEP", "COUNT", "REASON", "ONE IS FROM"}}
	for _, r := range reasons {
		t.add(r.Step, humanize.Comma(r.Count), r.Reason, fmt.Sprintf("%.100s", r.Origin))
	}
	t.show()
	return nil
}

func (q *letterQuery) exportAll(ctx context.Context, letters *stored.Letters, reasons []stored.Reason) (err error) {
	var count int64
	for _, r := range reasons {
		if count += r.Count; r.Step != reasons[0].Step && !*q.asJSON {
			return fmt.Errorf("both %q and %q have dead letters, and each step's records have a form of their own: pick one with --step", reasons[0].Step, r.Step)
		}
	}
	if q.export == "-" {
		return q.write(ctx, letters, os.Stdout)
	}
	file, err := os.OpenFile(q.export, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("--export needs a new file in a folder that exists: %s", err.Error())
	}
	if err := cmp.Or(q.write(ctx, letters, file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(q.export))
	}
	say("exported %s to %s", humanize.Comma(count), q.export)
	return nil
}

func (q *letterQuery) write(ctx context.Context, letters *stored.Letters, to *os.File) error {
	out, onScreen := bufio.NewWriter(to), term.IsTerminal(int(to.Fd()))
	return cmp.Or(q.each(ctx, letters, func(l spool.StoredLetter) error {
		if *q.asJSON {
			l.Origin, l.Reason = secret.Hide(l.Origin), secret.Hide(l.Reason)
			return writeJSON(out, l, "")
		}
		record := l.Record + string(l.Bytes)
		if onScreen {
			record = plain(record)
		}
		if !q.endToEnd {
			record += "\n"
		}
		_, err := io.WriteString(out, record)
		return err
	}), out.Flush())
}
