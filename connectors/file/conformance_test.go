package file

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

func TestSourceConforms(t *testing.T) {
	const logs = 3
	for name, mode := range map[string]func(Input[value]) Input[value]{"once": Input[value].Whole, "tail": Input[value].Tail} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			log := func(n int) string { return string(rune('a'+n%logs)) + ".jsonl" }
			files := map[string]*os.File{}
			for n := range logs {
				f, err := os.Create(filepath.Join(dir, log(n)))
				must(t, err)
				defer func() { must(t, f.Close()) }()
				files[log(n)] = f
			}
			streamtest.CheckSource(t, streamtest.SourceTrial[value]{
				Source: func() stream.Source[value] { return mode(Source(dir, format.JSON[value]())) },
				Add: func(_ context.Context, from, to int) (err error) {
					for n := from; n < to && err == nil; n++ {
						_, err = fmt.Fprintln(files[log(n)], `{"v":`+strconv.Itoa(n)+`}`)
					}
					return err
				},
				Number: func(v value) int { return v.V },
				Split:  func(v value) string { return log(v.V) },
			})
		})
	}
}

func TestSinkConforms(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	streamtest.CheckSink(t, streamtest.SinkTrial[value]{
		Sink: func() stream.Sink[value] {
			return Sink(dir, format.JSON[value]()).PartitionBy(func(v value) []string { return []string{strconv.Itoa(v.V % 2)} })
		},
		Record: func(n int, _ string) value { return value{n} },
		Read: func(context.Context) (numbers []int, _ error) {
			r, err := tryRead(t, Source(dir, format.JSON[value]()), false)
			for _, v := range r.items {
				numbers = append(numbers, v.V)
			}
			return numbers, err
		},
		Unordered: true,
	})
}
