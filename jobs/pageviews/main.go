// Pageviews counts the views of each page in each minute of some web server logs.
package main

import (
	"flag"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/webhook"
	"github.com/tideway/tideway/jobs/pageviews/views"
	"github.com/tideway/tideway/stream"
)

func main() {
	var cfg views.Config
	flag.StringVar(&cfg.Input, "input", "", "log `file`, folder or glob: JSON Lines with visitTimestamp and page")
	flag.StringVar(&cfg.Output, "output", "", "`folder` for the counts")
	flag.DurationVar(&cfg.MaxDelay, "max-delay", 0, "how far out of order a log may be (default: any order, with the counts at the end)")
	flag.Float64Var(&cfg.Rate, "rate", 0, "read only so many `views` a second")
	var hook webhook.Client
	var delivery stream.SinkConfig
	flag.StringVar(&hook.URL, "webhook", "", "also POST each view to this `URL`; counting goes on while it is down")
	flag.Float64Var(&delivery.PerSecond, "webhook-rate", 0, "send the webhook at most so many `views` a second")
	flag.IntVar(&delivery.Batch, "webhook-batch", 0, "send up to so many `views` in one request, as JSON Lines")
	stream.Main("pageviews", func(job *stream.Job) {
		if all := views.Count(job, cfg); hook.URL != "" || delivery != (stream.SinkConfig{}) {
			stream.Write(all, "webhook", webhook.Sink(hook, format.JSON[views.View](), delivery))
		}
	})
}
