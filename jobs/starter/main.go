// This job adds up each shop's orders, minute by minute.
package main

import (
	"flag"
	"time"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/stream"
)

// An Order is a line of the input.
type Order struct {
	At    time.Time `json:"at"`
	Shop  string    `json:"shop"`
	Cents int64     `json:"cents"`
}

// A Total is a line of the output.
type Total struct {
	Minute time.Time `json:"minute"`
	Shop   string    `json:"shop"`
	Cents  int64     `json:"cents"`
}

func main() {
	input := flag.String("input", "orders.jsonl", "`file`, folder or glob of orders")
	output := flag.String("output", "totals", "`folder` for the totals")
	tail := flag.Bool("tail", false, "go on reading the input as it grows")

	stream.Main("starter", func(job *stream.Job) {
		source := file.Source(*input, format.JSON[Order]())
		placed := stream.EventTime(func(o Order) time.Time { return o.At })
		if *tail {
			// Endless input has to say how far out of order it may be, or no minute would ever close.
			source, placed = source.Tail(), placed.MaxDelay(10*time.Second)
		}
		orders := stream.Read(job, "orders", source, placed)
		stream.Write(totals(orders), "totals", file.Sink(*output, format.JSON[Total]()))
	})
}

// totals is the job's logic, apart from its connectors so that a test can feed it.
func totals(orders stream.Stream[Order]) stream.Stream[Total] {
	byShop := stream.KeyBy(orders, func(o Order) string { return o.Shop })
	sums := stream.Aggregate(byShop, "sum", stream.Tumbling(time.Minute), stream.Sum(func(o Order) int64 { return o.Cents }))
	return stream.Map(sums, func(s stream.Result[string, int64]) Total {
		return Total{Minute: s.Window.Start, Shop: s.Key, Cents: s.Value}
	})
}
