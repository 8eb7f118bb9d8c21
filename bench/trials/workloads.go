package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/format/parquet"
	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
)

// An order comes at 100,000 a second of event time, up to half a second out of order.
type order struct {
	At                    time.Time
	Customer, Item, Cents int64
	Page                  string
}

func draw(i int64) uint64 {
	x := uint64(i+1) * 0x9E3779B97F4A7C15
	x = (x ^ x>>32) * 0xD6E8FEB86659FD93
	return x ^ x>>32
}

func (t trial) source(name string, events, salt int64) stream.Stream[order] {
	pages := make([]string, min(t.keys, 100_000))
	for i := range pages {
		pages[i] = fmt.Sprintf("https://shop.example/catalogue/garden-and-outdoor/furniture/item?utm_source=newsletter&id=%d", i)
	}
	return timed(t, name, generate.Source(events, func(i int64, o *order) {
		r := draw(i + salt)
		o.At = time.UnixMicro(1_767_225_600_000_000 + 10*i - int64(r>>45)%500_000).UTC()
		o.Customer, o.Item, o.Cents = int64(r>>8&0xFFFFFFF)%t.keys, int64(r&0xFF), int64(r>>36)%10_000
		o.Page = pages[o.Customer%int64(len(pages))]
	}))
}

func timed(t trial, name string, source stream.Source[order]) stream.Stream[order] {
	return stream.Read(t.job, name, source, stream.EventTime(func(o order) time.Time { return o.At }).MaxDelay(time.Second))
}

func (t trial) orders() stream.Stream[order] { return t.source("orders", t.events, 0) }

func customer(o order) int64 { return o.Customer }
func item(o order) int64     { return o.Item }
func cents(o order) int64    { return o.Cents }

func windowed[K comparable, R any](t trial, in stream.Stream[order], key func(order) K, agg stream.Aggregator[order, R]) {
	tally(t, stream.Aggregate(stream.KeyBy(in, key), "windows", stream.Tumbling(t.window), agg))
}

func joined(t trial, m stream.Match) {
	a, b := stream.KeyBy(t.source("orders", t.events/2, 0), customer), stream.KeyBy(t.source("payments", t.events/2, t.events), customer)
	tally(t, stream.Join(a, b, "paid", m, func(a, b order) int64 { return a.Cents - b.Cents }))
}

// unordered reads files whose records are in no order, so that windows close at the end.
func unordered(t trial, f format.Format[order]) {
	orders := stream.Read(t.job, "orders", file.Source(t.input, f), stream.EventTime(func(o order) time.Time { return o.At }))
	windowed(t, orders, item, stream.Sum(cents))
}

type basket struct {
	Customer int64
	Lines    []line
	Tags     map[string]string
}

type line struct{ Item, Cents int64 }

type spending struct {
	Cents int64
	Last  []line
}

type due struct{ Open int64 }

var workloads = map[string]func(trial){
	"even-keys": func(t trial) { windowed(t, t.orders(), customer, stream.Sum(cents)) },
	"hot-key": func(t trial) {
		windowed(t, t.orders(), func(o order) int64 { return o.Customer * (o.Cents / 9_000) }, stream.Sum(cents))
	},
	"string-keys": func(t trial) { windowed(t, t.orders(), func(o order) string { return o.Page }, stream.Sum(cents)) },
	"struct-keys": func(t trial) {
		type key struct {
			Page string
			Kind int8
		}
		windowed(t, t.orders(), func(o order) key { return key{o.Page, int8(o.Item & 1)} }, stream.Sum(cents))
	},
	"top-10": func(t trial) {
		windowed(t, t.orders(), item, stream.Top(10, func(a, b order) int { return cmp.Compare(a.Cents, b.Cents) }))
	},
	"distinct": func(t trial) { windowed(t, t.orders(), item, stream.Distinct(customer)) },
	"nested": func(t trial) {
		baskets := stream.Map(t.orders(), func(o order) basket {
			return basket{o.Customer, []line{{o.Item, o.Cents}, {o.Item + 1, 99}}, map[string]string{"page": o.Page, "channel": "web"}}
		})
		tally(t, stream.Process(stream.KeyBy(baskets, func(b basket) int64 { return b.Customer }), "spending",
			func(s *spending, c *stream.Context[int64, int64], b basket) error {
				s.Cents, s.Last = s.Cents+b.Lines[0].Cents+int64(len(b.Tags)), b.Lines
				c.Emit(s.Cents)
				return nil
			}, nil))
	},
	"timers": func(t trial) {
		tally(t, stream.Process(stream.KeyBy(t.orders(), customer), "due",
			func(s *due, c *stream.Context[int64, int64], o order) error {
				s.Open++
				c.SetTimer(stream.Timer{At: o.At.Add(t.window)})
				return nil
			}, func(s *due, c *stream.Context[int64, int64], _ stream.Timer) error {
				s.Open--
				c.Emit(s.Open)
				return nil
			}))
	},
	"sessions": func(t trial) {
		tally(t, stream.Aggregate(stream.KeyBy(t.orders(), customer), "visits", stream.Sessions(t.window), stream.Sum(cents)))
	},
	"interval-join": func(t trial) { joined(t, stream.Between(0, t.window/10)) },
	"window-join":   func(t trial) { joined(t, stream.Tumbling(t.window)) },
	"async": func(t trial) {
		tally(t, stream.Async(t.orders(), "look up", stream.AsyncConfig{}, func(_ context.Context, o order) (int64, error) { return o.Cents, nil }))
	},
	"write-csv":     func(t trial) { stream.Write(t.orders(), "output", file.Sink(t.output, format.CSV[order]())) },
	"read-csv":      func(t trial) { unordered(t, format.CSV[order]()) },
	"write-parquet": func(t trial) { stream.Write(t.orders(), "output", file.Sink(t.output, parquet.Format[order]())) },
	"read-parquet":  func(t trial) { unordered(t, parquet.Format[order]()) },
}
