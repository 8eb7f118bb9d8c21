// Command job is the benchmark's load: 100,000 payments a second, for ever,
// each of which changes the state of one of a million accounts.
package main

import (
	"context"
	"flag"
	"strconv"
	"time"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/stream"
)

const (
	accounts = 1_000_000
	rate     = 100_000
	splits   = 12
)

type payment struct{ Account, Cents int64 }

type account struct{ Payments, Balance int64 }

// pay reports one account, so that the job has output.
func (a *account) pay(c *stream.Context[int64, account], p payment) error {
	a.Payments, a.Balance = a.Payments+1, a.Balance+p.Cents
	if p.Account == 0 {
		c.Emit(*a)
	}
	return nil
}

func main() {
	output := flag.String("output", "", "folder for account 0's balances")
	stream.Main("operations", func(job *stream.Job) {
		byAccount := stream.KeyBy(stream.Read(job, "payments", source{}), func(p payment) int64 { return p.Account })
		stream.Write(stream.Process(byAccount, "ledger", (*account).pay, nil), "balances", file.Sink(*output, format.JSON[account]()))
	})
}

// The source deals payments over its splits. A position is the next payment's number.
type source struct{}

func (source) Bounded() bool { return false }

func (source) Splits(context.Context) (all []stream.Split, _ error) {
	for i := range splits {
		all = append(all, stream.Split{ID: strconv.Itoa(i), Start: strconv.Itoa(i)})
	}
	return all, nil
}

func (source) Open(_ context.Context, _, pos string) (stream.Reader[payment], error) {
	next, err := strconv.ParseInt(pos, 10, 64)
	return &reader{first: next, next: next, opened: time.Now()}, err
}

type reader struct {
	first, next int64
	opened      time.Time
}

func (r *reader) Read(ctx context.Context, b *stream.Batch[payment]) (string, error) {
	select {
	case <-time.After(10 * time.Millisecond):
	case <-ctx.Done():
		return "", ctx.Err()
	}
	for due := r.first + int64(time.Since(r.opened).Seconds()*rate); r.next < due; r.next += splits {
		// A stride that shares no factor with the accounts visits each once in a million payments.
		b.Add(payment{Account: r.next * 618_033 % accounts, Cents: r.next % 1000}, r.next)
	}
	return strconv.FormatInt(r.next, 10), nil
}

func (*reader) Close() error { return nil }
