package stream_test

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/tideway/tideway/stream"
)

// Countdown is a source with one split. Its position is the next number.
type Countdown int

func (Countdown) Bounded() bool { return true }

func (c Countdown) Splits(context.Context) ([]stream.Split, error) {
	return []stream.Split{{ID: "all", Start: strconv.Itoa(int(c))}}, nil
}

func (Countdown) Open(_ context.Context, _, pos string) (stream.Reader[int], error) {
	next, err := strconv.Atoi(pos)
	return &countdownReader{next}, err
}

type countdownReader struct{ next int }

func (r *countdownReader) Read(_ context.Context, b *stream.Batch[int]) (pos string, err error) {
	for ; r.next > 0 && b.Room() > 0; r.next-- {
		b.Add(r.next, int64(r.next))
	}
	if r.next == 0 {
		err = io.EOF
	}
	return strconv.Itoa(r.next), err
}

func (*countdownReader) Close() error { return nil }

func ExampleSource() {
	runExample(func(job *stream.Job) { show(stream.Read(job, "countdown", Countdown(3))) })
	// Output:
	// 3
	// 2
	// 1
}

// A sink is exactly once if it moves its lane's mark in one transaction with the data.
// Here a lock stands for the transaction.
func ExampleSinkFunc() {
	var mu sync.Mutex
	balance, delivered := 0, map[string]uint64{}
	ledger := stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[int]) error {
		sum := 0
		if err := p.Each(func(_, n int) error { sum += n; return nil }); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if p.Seq > delivered[p.Lane] {
			balance, delivered[p.Lane] = balance+sum, p.Seq
		}
		return nil
	})
	runExample(func(job *stream.Job) { stream.Write(stream.Read(job, "countdown", Countdown(100)), "ledger", ledger) })
	fmt.Println(balance)
	// Output: 5050
}
