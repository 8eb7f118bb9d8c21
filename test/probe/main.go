// Command probe is the job that the cluster's tests operate on. It counts the
// numbers below 200,000 by key and by window, so every row of its output is
// known; it does not end until it is let; and it misbehaves on request.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/stream"
)

const (
	numbers = 200_000
	splits  = 4
	keys    = 100
)

var (
	output   = flag.String("output", "", "folder for the rows")
	gate     = flag.String("gate", "", "the input trickles, and has no end, until this file exists")
	step     = flag.String("step", "tally", "the name of the step that has state by key")
	window   = flag.Duration("window", time.Second, "the windows' size")
	fault    = flag.String("fault", "", "build: die before the graph; open: fail to list the input; panic: die on a record; hog: eat memory; mute: leave split 3 quiet")
	hold     = flag.String("hold", "", "restoring state blocks for as long as this file exists")
	password = flag.String("password", "", "printed, and named when it panics")
)

type row struct{ Key, Count int64 }

func main() {
	stream.Main("probe", func(job *stream.Job) {
		if *fault == "build" {
			log.Fatal("no licence for this job")
		}
		fmt.Printf("pid %d has password %s \x1b[2J\n", os.Getpid(), *password)
		in := stream.Read(job, "numbers", source{}, stream.EventTime(time.UnixMilli).MaxDelay(0))
		byKey := stream.KeyBy(in, func(n int64) int64 { return n % keys })
		stream.Write(stream.Process(byKey, *step, (*tally).add, nil), "tallies", sink("tallies"))
		counts := stream.Aggregate(stream.All(in), "count", stream.Tumbling(*window), stream.Count[int64]())
		rows := stream.Map(counts, func(r stream.Result[struct{}, int64]) row { return row{r.Window.Start.Unix(), r.Value} })
		stream.Write(rows, "windows", sink("windows"))
	})
}

func sink(name string) stream.Sink[row] {
	return file.Sink(filepath.Join(*output, name), format.JSON[row]()).RollAfter(100 * time.Millisecond)
}

type tally struct{ Seen count }

func (t *tally) add(c *stream.Context[int64, row], _ int64) error {
	switch *fault {
	case "panic":
		panic("the database refused " + *password)
	case "hog":
		var held [][]byte
		for range 100 {
			held = append(held, make([]byte, 64<<20)) // It is never touched, so the machine is spared.
			time.Sleep(50 * time.Millisecond)
		}
		time.Sleep(time.Hour)
		runtime.KeepAlive(held)
	}
	t.Seen++
	c.Emit(row{c.Key(), int64(t.Seen)})
	return nil
}

// A count can be made slow to restore.
type count int64

func (c count) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(c), 10), nil }

func (c *count) UnmarshalText(text []byte) error {
	for exists(*hold) {
		time.Sleep(50 * time.Millisecond)
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	*c = count(n)
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// The source deals the numbers over its splits. A position is the next number.
type source struct{}

func (source) Bounded() bool { return true }

func (source) Splits(context.Context) (all []stream.Split, _ error) {
	if *fault == "open" {
		return nil, stream.Fatal(errors.New("the source is gone"))
	}
	for i := range splits {
		all = append(all, stream.Split{ID: fmt.Sprint("split-", i), Start: strconv.Itoa(i)})
	}
	return all, nil
}

func (source) Open(_ context.Context, _, pos string) (stream.Reader[int64], error) {
	next, err := strconv.ParseInt(pos, 10, 64)
	return &reader{next}, err
}

type reader struct{ next int64 }

func (r *reader) Read(ctx context.Context, b *stream.Batch[int64]) (pos string, err error) {
	room := b.Room()
	if !exists(*gate) {
		if room = 10; r.next > numbers/2 || *fault == "mute" && r.next%splits == 3 {
			room = 0
			b.CaughtUp()
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	for ; room > 0 && r.next < numbers; room-- {
		b.Add(r.next, r.next)
		r.next += splits
	}
	if r.next >= numbers {
		err = io.EOF
	}
	return strconv.FormatInt(r.next, 10), err
}

func (*reader) Close() error { return nil }
