// Pageviews counts the views of each page in each minute of some web server logs.
package main

import (
	"flag"

	"github.com/tideway/tideway/jobs/pageviews/views"
	"github.com/tideway/tideway/stream"
)

func main() {
	var cfg views.Config
	flag.StringVar(&cfg.Input, "input", "", "log `file`, folder or glob: JSON Lines with visitTimestamp and page")
	flag.StringVar(&cfg.Output, "output", "", "`folder` for the counts")
	flag.DurationVar(&cfg.MaxDelay, "max-delay", 0, "how far out of order a log may be (default: any order, with the counts at the end)")
	flag.Float64Var(&cfg.Rate, "rate", 0, "read only so many `views` a second")
	stream.Main("pageviews", func(job *stream.Job) { views.Count(job, cfg) })
}
