package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/why"
	"github.com/tideway/tideway/internal/wire"
)

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why JOB",
		Short: "Say what holds a job back",
		Long: `Say what holds a job back: missing slots, its last failure, a sink that is down, the split that holds time back,
the step that causes back-pressure, a hot key, uneven tasks, or the cause of a slow checkpoint.`,
		Example: "  tideway why pageviews",
	}
	asJSON := jsonFlag(cmd)
	return calling(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s, err := c.Watch(ctx, &wire.Query{Job: args[0]})
		if err != nil {
			return err
		}
		d, err := s.Details()
		if err != nil {
			return err
		}
		sentences := why.Explain(time.Now(), s, d)
		if *asJSON {
			return showJSON(sentences)
		}
		show("%s", strings.Join(sentences, "\n"))
		return nil
	})
}
