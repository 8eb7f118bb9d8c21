//go:build linux

package limits

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/stdio"
	"github.com/tideway/tideway/stream"
)

const mebibyte = 1 << 20

// A record has the size and shape that a line of input asks for.
type record struct {
	Name, Key  string
	Parts      []string
	Next, Also *record
}

// parse reads "SHAPE NUMBER KEY". Any other line is only measured.
func parse(line string) (r record) {
	var shape string
	var n int
	if len(line) > 100 {
		return record{Name: fmt.Sprint("a line of ", len(line))}
	} else if _, err := fmt.Sscan(line, &shape, &n, &r.Key); err != nil {
		panic(err)
	}
	switch r.Name = line; shape {
	case "size": // Its parts share their memory, so it can be far larger than the process.
		part := strings.Repeat("x", mebibyte)
		for range n {
			r.Parts = append(r.Parts, part)
		}
	case "key":
		r.Key += strings.Repeat("x", n-len(r.Key))
	case "depth":
		for range n - 1 {
			r.Next = &record{Next: r.Next}
		}
	case "doubling":
		for range n {
			r.Next = &record{Next: r.Next, Also: r.Next}
		}
	case "cycle":
		r.Next = new(record)
		r.Next.Next = r.Next
	}
	return r
}

func (r *record) String() string {
	size, depth := 0, 0
	for _, part := range r.Parts {
		size += len(part)
	}
	for at := r; at != nil; at = at.Next {
		depth++
	}
	return fmt.Sprintf("%s: key %d, size %d, depth %d", r.Name, len(r.Key), size, depth)
}

// kept holds a key's records until the input ends, so that they pass through state.
type kept struct{ Records []record }

func (k *kept) add(c *stream.Context[string, record], r record) error {
	switch {
	case strings.HasPrefix(r.Name, "poison"):
		panic("this record is poison")
	case strings.HasPrefix(r.Name, "knot"):
		r.Next = &r
	case strings.HasPrefix(r.Name, "filler"):
		return nil
	}
	k.Records = append(k.Records, r)
	c.SetTimer(stream.Timer{At: c.Now().Add(time.Hour), Clock: true})
	return nil
}

func (k *kept) release(c *stream.Context[string, record], _ stream.Timer) error {
	if strings.HasPrefix(c.Key(), "knot") {
		return nil
	}
	for _, r := range k.Records {
		c.Emit(r)
	}
	c.Clear()
	return nil
}

// describe writes a line about each record to the folder "out".
func describe(_ context.Context, p *stream.Parcel[record]) error {
	var lines []byte
	if err := p.Each(func(_ int, r record) error { lines = fmt.Appendln(lines, &r); return nil }); err != nil {
		return err
	}
	return errors.Join(os.MkdirAll("out", 0o700), os.WriteFile(filepath.Join("out", p.ID), lines, 0o600))
}

// job is the main function of the test's binary when that is started as a job.
func job() {
	input := flag.String("input", "", "a file of lines, or - for standard input")
	memory := flag.Uint64("cap", 0, "the most `MiB` of memory that the process may map")
	stream.Main("limits", func(job *stream.Job) {
		const cpuSeconds = 60
		if err := errors.Join(
			syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: *memory * mebibyte, Max: *memory * mebibyte}),
			syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: cpuSeconds, Max: cpuSeconds}),
		); err != nil {
			log.Fatal(err)
		}
		var source stream.Source[string] = file.Source(*input, format.Text())
		if *input == "-" {
			source = stdio.Source(format.Text())
		}
		records := stream.Map(stream.Read(job, "lines", source), parse)
		keyed := stream.KeyBy(records, func(r record) string { return r.Key })
		stream.Write(stream.Process(keyed, "keep", (*kept).add, (*kept).release), "out", stream.SinkFunc(stream.SinkConfig{}, describe))
		// These meet a format with no shuffle before it.
		unshuffled := stream.Filter(records, func(r record) bool { return r.Key == "format" })
		stream.Write(unshuffled, "json", file.Sink("json", format.JSON[record]()))
		stream.Write(unshuffled, "msgpack", file.Sink("msgpack", format.MessagePack[record]()))
	})
}
