// Package connectors_test tests what all connectors share. This file has the code of
// docs/connectors.md, so that it is compiled.
// It names servers that do not exist, and never runs: each function is called _.
package connectors_test

import (
	"context"
	"log"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/format/parquet"
	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/connectors/journal"
	"github.com/tideway/tideway/connectors/kafka"
	"github.com/tideway/tideway/connectors/nats"
	"github.com/tideway/tideway/connectors/postgres"
	"github.com/tideway/tideway/connectors/redis"
	"github.com/tideway/tideway/connectors/stdio"
	"github.com/tideway/tideway/connectors/webhook"
	"github.com/tideway/tideway/connectors/websocket"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

type (
	View      struct{ At time.Time }
	PageCount struct{ Page string }
	Order     struct{ ID int64 }
	Trade     struct{ Price int64 }
	Number    struct{ Value int64 }
	Row       struct {
		Key string
		N   int
	}
)

func _(views stream.Stream[View], url string) {
	stream.Write(views, "hook", webhook.Sink(webhook.Client{URL: url}, format.JSON[View](),
		stream.SinkConfig{PerSecond: 500, MaxBacklog: 1 << 30}))
}

func _(job *stream.Job) {
	views := stream.Read(job, "views", file.Source("logs/**/*.jsonl.gz", format.JSON[View]()))

	stream.Write(views, "archive", file.Sink("out", parquet.Format[View]()).
		PartitionBy(func(v View) []string { return []string{"day=" + v.At.Format(time.DateOnly)} }).
		RollAfter(10*time.Minute))
}

func _(copenhagen *time.Location) {
	type Order struct {
		ID     int64     `csv:"Order no."`
		Placed time.Time // ISO-like, with or without a zone
		Due    time.Time `layout:"02/01/2006"` // any other form is declared
		Seen   time.Time `unit:"ms"`           // s, ms, us or ns since 1970
		Total  *float64  // nil if empty, NULL or NA
		Note   string    `csv:",optional"` // the column may be missing
	}

	format.CSV[Order]().Decimal(',').In(copenhagen)
}

func _(job *stream.Job) {
	lines := stream.Read(job, "in", stdio.Source(format.Text()))
	stream.Write(lines, "out", stdio.Sink(format.Text()))
}

func _(job *stream.Job) {
	in := kafka.Config{Brokers: []string{"kafka:9092"}, Topic: "views", Group: "pageviews"}
	views := stream.Read(job, "views", kafka.Source(in, format.JSON[View]()))

	out, err := kafka.ParseURL("kafka://me@kafka:9093/views-copy?tls=true&password_file=/run/secrets/kafka")
	if err != nil {
		log.Fatal(err)
	}
	stream.Write(views, "copy", kafka.Sink(out, format.JSON[View]()))
}

func _(rows stream.Stream[PageCount]) {
	stream.Write(rows, "counts", postgres.Sink[PageCount](postgres.Config{
		URL: "postgres://me@db/stats?sslmode=verify-full", Table: "page_counts", Key: []string{"page", "start"},
	}))
}

func _(job *stream.Job) stream.Stream[redis.Message[View]] {
	cfg, err := redis.ParseURL("rediss://me@redis/views?password_file=/run/secrets/redis")
	if err != nil {
		log.Fatal(err)
	}
	views := stream.Read(job, "views", redis.Source(cfg, format.JSON[View]()))
	return views
}

func _(job *stream.Job) stream.Stream[nats.Message[View]] {
	in := nats.Config{Servers: []string{"nats:4222"}, Stream: "VIEWS", Subject: "views.>"}
	views := stream.Read(job, "views", nats.Source(in, format.JSON[View]()))
	return views
}

type queue interface {
	Next(context.Context) (struct {
		ID   string
		Body []byte
		Ack  func()
	}, error)
}

func _(queue queue) stream.Source[Order] {
	source := journal.Source(journal.Config{}, format.JSON[Order](), func(ctx context.Context, in journal.Intake) error {
		for {
			m, err := queue.Next(ctx)
			if err != nil {
				return err // It is called again after a pause.
			}
			if err := in.AppendOnce(ctx, m.ID, m.Body); err != nil {
				return err
			}
			m.Ack()
		}
	})
	return source
}

func _(job *stream.Job, token, key string) {
	orders := stream.Read(job, "orders", webhook.Source(webhook.Server{URL: "http://:8080/orders", Token: token}, format.JSON[Order]()))

	stream.Write(orders, "billing", webhook.Sink(webhook.Client{URL: "https://billing.example/in", Token: key},
		format.JSON[Order](), stream.SinkConfig{Batch: 100, PerSecond: 1000}))
}

func _(job *stream.Job) {
	feed := websocket.Feed{Client: websocket.Client{URL: "wss://feed.example"}, Hello: []string{`{"subscribe":"trades"}`}}
	trades := stream.Read(job, "trades", websocket.Source(feed, format.JSON[Trade]()))

	board := websocket.Receiver{Client: websocket.Client{URL: "ws://localhost:9000"}}
	stream.Write(trades, "board", websocket.Sink(board, format.JSON[Trade](), stream.SinkConfig{}))
}

func _(job *stream.Job) stream.Stream[Number] {
	numbers := stream.Read(job, "numbers", generate.Source(1_000_000, func(i int64, n *Number) { n.Value = i }))
	return numbers
}

type database struct {
	URL     string
	Numbers func(context.Context) ([]int, error)
}

var (
	openEmptyDatabase func(*testing.T) database
	NewSink           func(url string) stream.Sink[Row]
)

func _(t *testing.T) {
	db := openEmptyDatabase(t)
	streamtest.CheckSink(t, streamtest.SinkTrial[Row]{
		Sink:   func() stream.Sink[Row] { return NewSink(db.URL) }, // a new one for each process
		Record: func(n int, key string) Row { return Row{Key: key, N: n} },
		Read:   func(ctx context.Context) ([]int, error) { return db.Numbers(ctx) }, // in order of arrival
	})
}
