// Fraud finds accounts on which a tiny payment, made to try a stolen card, is
// followed at once by a large one. It shows keyed state and timers.
package main

import (
	"flag"
	"time"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/stream"
)

func main() {
	input := flag.String("input", "", "`file`, folder or glob of payments: JSON Lines with account, cents and at")
	output := flag.String("output", "", "`folder` for the alerts")
	stream.Main("fraud", func(job *stream.Job) { build(job, *input, *output) })
}

func build(job *stream.Job, input, output string) {
	payments := stream.Read(job, "payments", file.Source(input, format.JSON[Payment]()),
		stream.EventTime(func(p Payment) time.Time { return p.At }))
	stream.Write(Fraud(payments), "alerts", file.Sink(output, format.JSON[Alert]()))
}
