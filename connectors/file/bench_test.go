package file

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/goccy/go-json"
	pq "github.com/parquet-go/parquet-go"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/format/parquet"
	"github.com/tideway/tideway/stream/driver"
)

const benchRecords = 200_000

// A visit is about 137 bytes of JSON. It is read as a view.
type visit struct {
	At        time.Time `json:"visitTimestamp" msgpack:"visitTimestamp"`
	Page      string    `json:"page" msgpack:"page"`
	Visitor   int64     `json:"visitor"`
	Published time.Time `json:"publishedTimestamp"`
}

type view struct {
	At   time.Time `json:"visitTimestamp" msgpack:"visitTimestamp"`
	Page string    `json:"page" msgpack:"page"`
}

// A contest is a format, and the same work done with its bare library.
type contest struct {
	name      string
	write     format.Format[visit]
	read      format.Format[view]
	bareWrite func(io.Writer, []visit) error
	bareRead  func(*os.File) error
}

var contests = []contest{
	{"JSON", format.JSON[visit](), format.JSON[view](),
		func(w io.Writer, all []visit) error { return encodeAll(json.NewEncoder(w).Encode, all) },
		func(f *os.File) (err error) {
			lines, v := bufio.NewScanner(f), new(view)
			for lines.Buffer(make([]byte, 64<<10), 0); err == nil && lines.Scan(); {
				err = json.Unmarshal(lines.Bytes(), v)
			}
			return errors.Join(err, lines.Err())
		}},
	{"CSV", format.CSV[visit](), format.CSV[view](),
		func(w io.Writer, all []visit) (err error) {
			rows := csv.NewWriter(w)
			defer rows.Flush()
			for i := 0; i < len(all) && err == nil; i++ {
				v := &all[i]
				err = rows.Write([]string{v.At.Format(time.RFC3339Nano), v.Page, strconv.FormatInt(v.Visitor, 10), v.Published.Format(time.RFC3339Nano)})
			}
			return err
		},
		func(f *os.File) error {
			rows := csv.NewReader(bufio.NewReaderSize(f, 64<<10))
			rows.ReuseRecord = true
			_, err := rows.Read()
			for err == nil {
				var row []string
				if row, err = rows.Read(); err == nil {
					_, err = time.Parse(time.RFC3339, row[0])
				}
			}
			return err
		}},
	{"MessagePack", format.MessagePack[visit](), format.MessagePack[view](),
		func(w io.Writer, all []visit) error { return encodeAll(msgpack.NewEncoder(w).Encode, all) },
		func(f *os.File) (err error) {
			for values, v := msgpack.NewDecoder(bufio.NewReaderSize(f, 64<<10)), new(view); err == nil; {
				err = values.Decode(v)
			}
			return err
		}},
	{"Parquet", parquet.Format[visit](), parquet.Format[view](),
		func(w io.Writer, all []visit) error { return pq.Write(w, all, pq.Compression(&pq.Snappy)) },
		func(f *os.File) (err error) {
			for rows, batch := pq.NewGenericReader[view](f), make([]view, 1000); err == nil; {
				_, err = rows.Read(batch)
			}
			return err
		}},
}

func encodeAll(encode func(any) error, all []visit) (err error) {
	for i := 0; i < len(all) && err == nil; i++ {
		err = encode(&all[i])
	}
	return err
}

func visits() []visit {
	all, start := make([]visit, benchRecords), time.Date(2026, 1, 1, 0, 0, 0, 1e6, time.UTC)
	for i := range all {
		all[i] = visit{start.Add(time.Duration(i) * time.Millisecond), fmt.Sprint("/blog/post-", i%9973), int64(1e7 + i), start}
	}
	return all
}

func perRecord(b *testing.B, name string, once func()) {
	b.Run(name, func(b *testing.B) {
		once()
		for b.Loop() {
			once()
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRecords), "ns/record")
	})
}

func BenchmarkRead(b *testing.B) {
	for _, c := range contests {
		dir := b.TempDir()
		deliver(b, Sink(dir, c.write), "p", visits()...)
		src := Source(dir, c.read)
		splits, err := src.Splits(b.Context())
		must(b, err)
		perRecord(b, c.name+"/source", func() {
			reader, err := src.Open(b.Context(), splits[0].ID, splits[0].Start)
			var batch driver.Batch[view]
			n := 0
			for ; err == nil; n += len(driver.Take(&batch).Items) {
				driver.Reset(&batch, 1000)
				_, err = reader.Read(b.Context(), &batch)
			}
			equal(b, n, benchRecords)
			must(b, reader.Close())
		})
		perRecord(b, c.name+"/bare", func() {
			f, err := os.Open(splits[0].ID)
			must(b, err)
			if err := c.bareRead(f); !errors.Is(err, io.EOF) {
				must(b, err)
			}
			must(b, f.Close())
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	all := visits()
	for _, c := range contests {
		dir := b.TempDir()
		sink, outbox := Sink(dir, c.write), new(pile)
		perRecord(b, c.name+"/sink", func() {
			outbox.data, outbox.ends = outbox.data[:0], outbox.ends[:0]
			for _, v := range all {
				var err error
				if outbox.data, err = sink.Encode(outbox.data, v); err != nil {
					b.Error(err)
				}
				outbox.ends = append(outbox.ends, len(outbox.data))
			}
			must(b, sink.Deliver(b.Context(), driver.NewParcel("p", "lane", 1, len(all), outbox.each, nil)))
			must(b, os.Remove(filepath.Join(dir, "part-p"+sink.layout.Ext)))
		})
		perRecord(b, c.name+"/bare", func() {
			f, err := os.Create(filepath.Join(dir, "bare"))
			must(b, err)
			w := bufio.NewWriterSize(f, 256<<10)
			must(b, errors.Join(c.bareWrite(w, all), w.Flush(), f.Sync(), f.Close(), os.Remove(f.Name())))
		})
	}
}
