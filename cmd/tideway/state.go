package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tideway/tideway/checkpoint"
	stored "github.com/tideway/tideway/state/inspect"
)

func stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state JOB|SAVEPOINT [STEP [KEY]]",
		Short: "List a job's stored state, or print a step's or a key's",
		Long: `List a job's stored state, or print a step's or a key's as JSON.

It reads a job's newest checkpoint. An argument with a slash is instead a savepoint
or a direct run's storage folder, and needs no cluster. A string KEY is given as it
is, and any other as JSON. With --json, each key takes one line.`,
		Example: `  tideway state pageviews
  tideway state pageviews count /blog/post-1
  tideway state /mnt/savepoints/monday count --json
  tideway state .tideway/pageviews-1f0c2a9b77de`,
	}
	asJSON := jsonFlag(cmd)
	return reading(cmd, func(ctx context.Context, find finder, args []string) error {
		out, indent := bufio.NewWriter(os.Stdout), "  "
		if *asJSON {
			indent = ""
		}
		write := func(e stored.Entry) error { return writeJSON(out, e, indent) }
		opened, noRun := false, false
		err := stored.Read(ctx, func(ctx context.Context) (checkpoint.Origin, error) {
			o, err := find(ctx)
			noRun = o.Ref == checkpoint.Ref{}
			return o, err
		}, func(s *stored.Snapshot) error {
			switch opened = true; len(args) {
			case 1:
				return listSteps(ctx, s, *asJSON)
			case 2:
				return s.Each(ctx, args[1], write)
			}
			e, err := s.Key(ctx, args[1], args[2])
			if err != nil {
				return err
			}
			return write(e)
		})
		if errors.Is(err, fs.ErrNotExist) && noRun && !opened {
			return fmt.Errorf("%w; name a savepoint, or a direct run's --storage, which by default is a folder under ./.tideway", err)
		}
		return cmp.Or(err, out.Flush())
	})
}

func listSteps(ctx context.Context, s *stored.Snapshot, asJSON bool) error {
	steps, err := s.Steps(ctx)
	m := s.Manifest
	if err != nil {
		return err
	} else if asJSON {
		return showJSON(struct {
			Job        string        `json:"job"`
			Checkpoint string        `json:"checkpoint"`
			Time       time.Time     `json:"time"`
			Steps      []stored.Step `json:"steps"`
		}{m.Graph.Job, m.Ref.String(), m.Time.UTC(), steps})
	}
	show("%s at checkpoint %s, taken %s", m.Graph.Job, m.Ref, m.Time.UTC().Format(time.RFC3339))
	t := table{{"STEP", "KIND", "KEYS", "RECORDS", "SPLITS", "SIZE", "WATERMARK"}}
	for _, s := range steps {
		t.add(s.Name, string(s.Kind), humanize.Comma(s.Keys), humanize.Comma(s.Records), number(s.Splits), inBytes(s.Bytes), cmp.Or(s.Watermark.String(), "-"))
	}
	t.show()
	return nil
}
