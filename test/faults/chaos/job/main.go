// Command job is what the chaos tests strike: the audited job, written to each sink
// that it is given, beside enough other state to spill.
package main

import (
	"bytes"
	"flag"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/kafka"
	"github.com/tideway/tideway/connectors/postgres"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/test/faults/audit"
)

var (
	seed     = flag.Uint64("seed", 0, "decides the input")
	events   = flag.Int64("events", 0, "how many events the input has (default: no end)")
	rate     = flag.Float64("rate", 0, "events a second (default: no limit)")
	folder   = flag.String("files", "", "folder for the rows")
	broker   = flag.String("kafka", "", "a broker with the topic \"rows\"")
	database = flag.String("postgres", "", "a database with the table \"rows\"")
)

func main() {
	stream.Main("audit", func(job *stream.Job) {
		rows := audit.Rows(job, stream.Throttle(audit.Input{Seed: *seed, Count: *events}.Source(), *rate))
		stream.Write(rows, "files", file.Sink(*folder, format.JSON[audit.Row]()).RollAfter(0))
		if *broker != "" {
			messages := stream.Map(rows, func(r audit.Row) kafka.Message[audit.Row] { return kafka.Message[audit.Row]{Value: r} })
			stream.Write(messages, "kafka", kafka.Sink(kafka.Config{Brokers: []string{*broker}, Topic: "rows"}, format.JSON[audit.Row]()))
		}
		if *database != "" {
			stream.Write(rows, "postgres", postgres.Sink[audit.Row](postgres.Config{URL: *database, Table: "rows"}))
		}
		byKey := stream.KeyBy(rows, func(r audit.Row) int64 { return r.ID % 1021 })
		stream.Write(stream.Process(byKey, "ballast", (*ballast).renew, nil), "none", file.Sink(*folder+".none", format.JSON[int]()))
	})
}

// A ballast is state that is never read.
type ballast struct{ Bytes []byte }

func (b *ballast) renew(_ *stream.Context[int64, int], r audit.Row) error {
	b.Bytes = bytes.Repeat([]byte{byte(r.Sum)}, 4<<10)
	return nil
}
