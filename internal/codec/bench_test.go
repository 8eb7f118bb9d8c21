package codec

import (
	"strconv"
	"testing"
	"time"
)

const batch = 1000

type pair struct{ A, B int64 }

type bid struct {
	Auction, Bidder int64
	Price           float64
	Channel         string
	At              time.Time
}

func newBid(i int) bid {
	return bid{int64(i) * 977, int64(i), 9.99, "channel-" + strconv.Itoa(i), time.Unix(1_800_000_000, int64(i)).UTC()}
}

func fill[T any](gen func(int) T) []T {
	vs := make([]T, batch)
	for i := range vs {
		vs[i] = gen(i)
	}
	return vs
}

// perRecord times run, which handles a batch, and reports the time for one record.
func perRecord(b *testing.B, name string, run func() error) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := run(); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/batch, "ns/record")
	})
}

func benchmarkCodec[T any](b *testing.B, gen func(int) T) {
	c, vs := codecOf[T](b), fill(gen)
	buf, err := c.AppendAll(nil, vs)
	check(b, err)
	perRecord(b, "AppendAll", func() error { return errorOf(c.AppendAll(buf[:0], vs)) })
	perRecord(b, "DecodeAll", func() error { return errorOf(c.DecodeAll(buf, vs)) })
	perRecord(b, "Append", func() (err error) {
		for i, dst := 0, buf[:0]; i < batch && err == nil; i++ {
			dst, err = c.Append(dst, &vs[i])
		}
		return err
	})
	perRecord(b, "Decode", func() (err error) {
		for i, src := 0, buf; i < batch && err == nil; i++ {
			src, err = c.Decode(src, &vs[i])
		}
		return err
	})
}

func BenchmarkInt64(b *testing.B) { benchmarkCodec(b, func(i int) int64 { return int64(i) * 977 }) }
func BenchmarkPair(b *testing.B) {
	benchmarkCodec(b, func(i int) pair { return pair{int64(i) * 977, int64(i)} })
}
func BenchmarkFiveFields(b *testing.B) { benchmarkCodec(b, newBid) }

func benchmarkHash[K comparable](b *testing.B, name string, gen func(int) K) {
	k, keys, hashes := keyOf[K](b), fill(gen), make([]uint64, batch)
	perRecord(b, name, func() error { k.HashAll(keys, hashes); return nil })
}

func BenchmarkHashAll(b *testing.B) {
	benchmarkHash(b, "int64", func(i int) int64 { return int64(i) })
	benchmarkHash(b, "string", func(i int) string { return newBid(i).Channel })
	benchmarkHash(b, "struct", func(i int) compositeKey { return compositeKey{Name: newBid(i).Channel} })
}

func BenchmarkShape(b *testing.B) {
	s, vs := ShapeOf[bid](), fill(newBid)
	each := func(name string, f func(*bid)) {
		perRecord(b, name, func() error {
			for i := range vs {
				f(&vs[i])
			}
			return nil
		})
	}
	each("Heap", func(v *bid) { s.Heap(v) })
	each("IsZero", func(v *bid) { s.IsZero(v) })
}
