package brokertest

import (
	"strconv"
	"testing"
	"time"

	"github.com/tideway/tideway/stream/driver"
)

// Records is how many a benchmark moves in one round.
const Records = 100_000

// A Visit is about 100 bytes of JSON.
type Visit struct {
	At      time.Time `json:"at"`
	Page    string    `json:"page"`
	Visitor int64     `json:"visitor"`
}

// Visits makes a round's records, each in some wrapping.
func Visits[T any](wrap func(Visit) T) []T {
	all := make([]T, Records)
	for i := range all {
		all[i] = wrap(Visit{time.Unix(1_767_225_600+int64(i), 0).UTC(), "https://example.com/articles/" + strconv.Itoa(i*7919%5000), int64(i)})
	}
	return all
}

// Race runs a round with the bare library and one with the connector, in turn, after
// one of each to warm up. It reports the connector's speed as a share of the other's.
func Race(b *testing.B, bare, connector func()) {
	b.Helper()
	bare()
	connector()
	var took [2]time.Duration
	for b.Loop() {
		for i, round := range []func(){bare, connector} {
			began := time.Now()
			round()
			took[i] += time.Since(began)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took[0])/float64(b.N*Records), "bare-ns/record")
	b.ReportMetric(float64(took[1])/float64(b.N*Records), "ns/record")
	b.ReportMetric(100*float64(took[0])/float64(took[1]), "%-of-bare")
}

// Reading returns a round that reads a source of one split.
func Reading[T any](b *testing.B, src driver.Source[T]) func() {
	b.Helper()
	splits := Splits(b, Closing(b, src))
	return func() {
		split, n := splits[0], 0
		Must(b, Read(b.Context(), src, &split, func(c driver.Contents[T]) { n += len(c.Items) }))
		Equal(b, n, Records)
	}
}

// Writing returns a round that encodes records and delivers them as a lane's next parcel.
func Writing[T any](b *testing.B, sink driver.Sink[T], records []T) func() {
	b.Helper()
	Closing(b, sink)
	lane, seq := Name(), uint64(0)
	return func() {
		p := Pack(b, sink, records...)
		seq++
		p.ID, p.Lane, p.Seq = lane+"-"+strconv.FormatUint(seq, 10), lane, seq
		Eventually(b, func() error { return sink.Deliver(b.Context(), p.Parcel) })
		Equal(b, len(p.Rejected), 0)
	}
}
