// Topics is the page view job from one Kafka topic to another, for bench/race.
package main

import (
	"flag"
	"log"
	"time"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/kafka"
	"github.com/tideway/tideway/jobs/pageviews/views"
	"github.com/tideway/tideway/stream"
)

type (
	view  = kafka.Message[views.View]
	count = kafka.Message[views.PageCount]
)

func topic(url string) kafka.Config {
	cfg, err := kafka.ParseURL(url)
	if err != nil {
		log.Fatal(err)
	}
	return cfg
}

func main() {
	input := flag.String("input", "", "`URL` of the topic of views")
	output := flag.String("output", "", "`URL` of the topic for the counts")
	stream.Main("topics", func(job *stream.Job) {
		in := stream.Read(job, "views", kafka.Source(topic(*input), format.JSON[views.View]()),
			stream.EventTime(func(v view) time.Time { return v.Value.At }).MaxDelay(time.Second))
		byPage := stream.KeyBy(in, func(v view) string { return v.Value.Page })
		counts := stream.Aggregate(byPage, "count", stream.Tumbling(time.Minute), stream.Count[view]())
		rows := stream.Map(counts, func(c stream.Result[string, int64]) count {
			return count{Value: views.PageCount{Page: c.Key, Start: c.Window.Start, End: c.Window.End, Views: c.Value}}
		})
		stream.Write(rows, "counts", kafka.Sink(topic(*output), format.JSON[views.PageCount]()))
	})
}
