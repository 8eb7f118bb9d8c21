package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
)

// A beat is an event that was due at a time, in the process that made it.
type beat struct{ Key, Due, Process int64 }

// A metronome has two splits whose events fall due at an even rate, whether or not
// the job keeps up. It cannot replay.
type metronome struct {
	trial
	began   time.Time
	split   int64
	emitted int64
}

func (metronome) Bounded() bool { return true }
func (*metronome) Close() error { return nil }

func (metronome) Splits(context.Context) ([]stream.Split, error) {
	return []stream.Split{{ID: "0"}, {ID: "1"}}, nil
}

func (m metronome) Open(_ context.Context, split, _ string) (_ stream.Reader[beat], err error) {
	m.began = time.Now()
	m.split, err = strconv.ParseInt(split, 10, 64)
	return &m, err
}

func (m *metronome) Read(_ context.Context, b *stream.Batch[beat]) (string, error) {
	const warmUp = time.Second
	interval := time.Duration(2 * float64(time.Second) / m.rate)
	due := func() time.Duration { return time.Duration(m.emitted) * interval }
	if time.Since(m.began) < due()+nap {
		doze()
	}
	for now := time.Since(m.began); due() <= now && b.Room() > 0; m.emitted++ {
		e := beat{Key: int64(draw(2*m.emitted+m.split)>>1) % m.keys, Process: process}
		if due() > warmUp {
			e.Due = m.began.Add(due()).UnixNano()
		}
		b.Add(e, m.emitted)
	}
	if b.Room() > 0 {
		b.CaughtUp()
	}
	if 2*m.emitted >= m.events {
		return "", io.EOF
	}
	return strconv.FormatInt(m.emitted, 10), nil
}

var process = int64(os.Getpid())

// A histogram counts delays in steps of 10 µs, up to a second.
type histogram struct{ Counts []int64 }

const step, steps = 10 * time.Microsecond, 100_000

func (h *histogram) grow(n int) {
	h.Counts = append(h.Counts, make([]int64, max(0, n-len(h.Counts)))...)
}

func (h *histogram) add(delay time.Duration) {
	at := int(min(max(0, delay/step), steps))
	h.grow(at + 1)
	h.Counts[at]++
}

func (h *histogram) merge(from *histogram) {
	h.grow(len(from.Counts))
	for i, n := range from.Counts {
		h.Counts[i] += n
	}
}

func (h *histogram) String() string {
	sums := slices.Clone(h.Counts)
	for i := 1; i < len(sums); i++ {
		sums[i] += sums[i-1]
	}
	at := func(share float64) time.Duration {
		i, _ := slices.BinarySearch(sums, int64(share*float64(sums[len(sums)-1])))
		return time.Duration(i+1) * step
	}
	return fmt.Sprintf("p50 %v, p99 %v, p99.9 %v", at(0.5), at(0.99), at(0.999))
}

type seen struct{ Events int64 }

func (t trial) beats() stream.Keyed[int64, beat] {
	return stream.KeyBy(stream.Read(t.job, "beats", metronome{trial: t}), func(b beat) int64 { return b.Key })
}

// A watcher is a sink that notes how old its records are when they are delivered.
type watcher struct {
	stream.Sink[beat]
	mu     sync.Mutex
	delays histogram
}

func (w *watcher) deliver(_ context.Context, p *stream.Parcel[beat]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return p.Each(func(_ int, b beat) error { w.delays.add(time.Since(time.Unix(0, b.Due))); return nil })
}

func (w *watcher) Close() error { log.Print("visible after ", &w.delays); return nil }

var probes = map[string]func(trial){
	// The delay of the events that cross from one process to another.
	"latency": func(t trial) {
		delays := stream.Process(t.beats(), "arrivals", func(s *seen, c *stream.Context[int64, time.Duration], b beat) error {
			if s.Events++; b.Due != 0 && b.Process != process {
				c.Emit(time.Since(time.Unix(0, b.Due)))
			}
			return nil
		}, nil)
		all := stream.Aggregate(stream.All(delays), "delays", stream.Global(), stream.Fold((*histogram).add, (*histogram).merge, (*histogram).String))
		write(t, stream.Map(all, func(r stream.Result[struct{}, string]) string { return r.Value }))
	},
	// The delay until an exactly-once sink is handed an event.
	"visibility": func(t trial) {
		w := new(watcher)
		w.Sink = stream.SinkFunc(stream.SinkConfig{}, w.deliver)
		stream.Write(stream.Process(t.beats(), "arrivals", func(s *seen, c *stream.Context[int64, beat], b beat) error {
			if s.Events++; b.Due != 0 {
				c.Emit(b)
			}
			return nil
		}, nil), "watcher", w)
	},
	// Every key at once, and then changes at a steady rate, for ever.
	"steady": func(t trial) {
		load := stream.Read(t.job, "load", generate.Source(t.keys, func(i int64, key *int64) { *key = i }))
		changes := generate.Source(generate.Forever, func(i int64, key *int64) { *key = int64(draw(i)>>1) % t.keys })
		keys := stream.Union(load, stream.Read(t.job, "changes", stream.Throttle(changes, t.rate)))
		tally(t, stream.Process(stream.KeyBy(keys, func(key int64) int64 { return key }), "counts",
			func(s *seen, _ *stream.Context[int64, int64], _ int64) error { s.Events++; return nil }, nil))
	},
}
