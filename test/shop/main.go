// Command shop is the job that the tests of metrics and of the dashboard watch.
// It never ends, and has one of everything that they show: a join, a fan-out, a
// slow step, a hot key, dead letters, a counter and a sink that is down.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/tideway/tideway/stream"
)

// markup runs a script if a page takes it for HTML.
const markup = `<img src=x onerror="document.title='broken'">`

var (
	hostile = flag.Bool("hostile", false, "put markup in names, keys, errors and the log, and fail to deliver alerts")
	mend    = flag.String("mend", "", "alerts are delivered once this file exists")
	rate    = flag.Float64("rate", 500, "orders a second, on average")
	work    = flag.Duration("work", 0, "how long it takes to score 100 orders")
	regions = flag.Int("regions", 0, "how many further branches the graph has")
)

type order struct {
	// An order and its payment share a ticket.
	ID, Ticket, Cents int64
	Customer          string
	At                time.Time
}

// name is for what the job's author chose, and data for what only its users may see.
func name(text string) string {
	if *hostile {
		return markup + text
	}
	return text
}

func data(text string) string {
	if *hostile {
		return markup + "PRIVATE " + text
	}
	return text
}

func main() { stream.Main("shop", build) }

func build(job *stream.Job) {
	fmt.Println(data("the shop is open"))
	timed := stream.EventTime(func(o order) time.Time { return o.At }).MaxDelay(time.Second)
	byTicket, byCustomer := func(o order) int64 { return o.Ticket }, func(o order) string { return o.Customer }
	orders, payments := stream.Read(job, "orders", source{1}, timed), stream.Read(job, "payments", source{0.6}, timed)

	large := job.Counter(`large "orders"`)
	scored := stream.Process(stream.KeyBy(orders, byCustomer), name("score"), func(seen *int64, c *stream.Context[string, order], o order) error {
		if *seen++; o.ID%100 == 0 {
			time.Sleep(*work)
		}
		if o.ID%5000 == 7 {
			return errors.New(data("the card has expired"))
		} else if o.Cents > 9000 {
			large.Add(c, 1)
		}
		c.Emit(o)
		return nil
	}, nil)
	stream.Write(stream.Filter(scored, func(o order) bool { return o.Cents > 9000 }), "alerts", sink(*hostile))

	paid := stream.Join(stream.KeyBy(scored, byTicket), stream.KeyBy(payments, byTicket), "paid", stream.Tumbling(2*time.Second), func(o, _ order) order { return o })
	stream.Write(paid, "ledger", sink(false))
	var merged []stream.Stream[order]
	for region := range int64(*regions) {
		local := stream.Filter([]stream.Stream[order]{orders, scored, paid}[region%3].Rebalance(), func(o order) bool { return o.ID%int64(*regions) == region })
		stream.Write(local, fmt.Sprint("region ", region), sink(false))
		merged = append(merged, local)
	}
	if len(merged) > 0 {
		stream.Write(stream.Union(merged...), "archive", sink(false))
	}
}

func sink(down bool) stream.Sink[order] {
	return stream.SinkFunc(stream.SinkConfig{}, func(context.Context, *stream.Parcel[order]) error {
		if _, err := os.Stat(*mend); down && err != nil {
			return stream.RetryAfter(errors.New(data("the pager refuses")), 200*time.Millisecond)
		}
		return nil
	})
}

// A source makes up orders at a share of the rate, which ebbs and flows. A position is the next id.
type source struct{ share float64 }

const splits = 2

func (source) Bounded() bool { return false }

func (source) Splits(context.Context) (all []stream.Split, _ error) {
	for i := range splits {
		all = append(all, stream.Split{ID: data(fmt.Sprint("till-", i)), Start: strconv.Itoa(i)})
	}
	return all, nil
}

func (s source) Open(_ context.Context, _, pos string) (stream.Reader[order], error) {
	next, err := strconv.ParseInt(pos, 10, 64)
	return &reader{s, next}, err
}

type reader struct {
	source
	next int64
}

func (r *reader) Read(ctx context.Context, b *stream.Batch[order]) (string, error) {
	const pause = 20 * time.Millisecond
	select {
	case <-time.After(pause):
	case <-ctx.Done():
		return "", ctx.Err()
	}
	now := time.Now()
	tide := 1 + 0.25*math.Sin(float64(now.UnixMilli())/9000)
	for i := range min(b.Room(), int(*rate*r.share*tide*pause.Seconds()/splits)) {
		o := order{ID: r.next, Ticket: now.UnixMilli()/pause.Milliseconds()<<16 + int64(i)*splits + r.next%splits, Cents: rand.Int64N(10_000), Customer: data("acme"), At: now}
		if rand.IntN(2) == 0 {
			o.Customer = data(fmt.Sprint("customer-", rand.IntN(50_000)))
		}
		b.Add(o, r.next)
		r.next += splits
	}
	return strconv.FormatInt(r.next, 10), nil
}

func (*reader) Close() error { return nil }
