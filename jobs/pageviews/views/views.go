// Package views is the graph of the page view job: web server logs in, views for
// each page and minute out.
package views

import (
	"time"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/stream"
)

// A View is a line of a log.
type View struct {
	At   time.Time `json:"visitTimestamp"`
	Page string    `json:"page"`
}

// A PageCount is a line of the output.
type PageCount struct {
	Page  string    `json:"page"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Views int64     `json:"views"`
}

// Config is the job's arguments.
type Config struct {
	// Input is a file, folder or glob, and Output a folder.
	Input, Output string
	// MaxDelay is how far out of order a log may be. If it is zero, any order will
	// do, and the counts come at the end.
	MaxDelay time.Duration
	// Rate slows the job to so many views a second, to watch it work.
	Rate float64
}

// Count adds the job's steps, and returns the views.
func Count(job *stream.Job, cfg Config) stream.Stream[View] {
	at := stream.EventTime(func(v View) time.Time { return v.At })
	if cfg.MaxDelay != 0 {
		at = at.MaxDelay(cfg.MaxDelay)
	}
	views := stream.Read(job, "views", stream.Throttle(file.Source(cfg.Input, format.JSON[View]()), cfg.Rate), at)
	byPage := stream.KeyBy(views, func(v View) string { return v.Page })
	counts := stream.Aggregate(byPage, "count", stream.Tumbling(time.Minute), stream.Count[View]())
	rows := stream.Map(counts, func(c stream.Result[string, int64]) PageCount {
		return PageCount{c.Key, c.Window.Start, c.Window.End, c.Value}
	})
	stream.Write(rows, "counts", file.Sink(cfg.Output, format.JSON[PageCount]()))
	return views
}
