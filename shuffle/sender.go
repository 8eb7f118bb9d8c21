package shuffle

import (
	"sync"

	"github.com/tideway/tideway/internal/codec"
)

// MaxBatch is the most records that a step gathers before it passes them on.
// That many stay in the processor's cache.
const MaxBatch = 2048

// A Wire is how the batches of one edge travel. Both its ends share it.
type Wire[T any] struct {
	codec *codec.Codec[T]
	shape *codec.Shape[T]
	spare sync.Pool
	// Encoded makes batches take their encoded form within a process too.
	Encoded bool
}

// NewWire returns the wire for records that c encodes.
func NewWire[T any](c *codec.Codec[T]) *Wire[T] {
	return &Wire[T]{codec: c, shape: codec.ShapeOf[T]()}
}

// Encoding returns a wire like w that always encodes, so no two ends share memory.
func (w *Wire[T]) Encoding() *Wire[T] { return &Wire[T]{codec: w.codec, shape: w.shape, Encoded: true} }

func (w *Wire[T]) batch() *Batch[T] {
	if b, ok := w.spare.Get().(*Batch[T]); ok {
		return b
	}
	return &Batch[T]{}
}

// Receive calls f with the batch in a message, which lasts for the call.
func (w *Wire[T]) Receive(m *Message, f func(*Batch[T]) error) (err error) {
	b, ok := m.batch.(*Batch[T])
	if !ok {
		b = w.batch()
		err = b.decode(m.Bytes, w.codec)
	}
	if err == nil {
		err = f(b)
	}
	b.Reset()
	w.spare.Put(b)
	return err
}

// A Sender gathers one task's records into a batch for each channel of an edge.
type Sender[T any] struct {
	Outlet *Outlet
	wire   *Wire[T]
	open   []*Batch[T]
	// size estimates a record's bytes, from a sample of each batch.
	size   int
	sample int
	// Refuse is told of a record that cannot be encoded, which is then left out.
	Refuse func(v *T, err error) error
}

// NewSender returns a sender with nothing gathered.
func NewSender[T any](o *Outlet, w *Wire[T]) *Sender[T] {
	return &Sender[T]{Outlet: o, wire: w, open: make([]*Batch[T], o.Len())}
}

// Weigh must see each batch before its records are added.
func (s *Sender[T]) Weigh(b *Batch[T]) {
	const timeSize = 8
	size := timeSize + s.wire.shape.Size()
	if !s.wire.shape.Flat() && b.Len() > 0 {
		s.sample += 7
		size += s.wire.shape.Heap(&b.Items[s.sample%b.Len()])
	}
	s.size = max(size, (s.size+size)/2)
}

// Add copies the records at some positions of a batch to a channel.
func (s *Sender[T]) Add(to int, from *Batch[T], picks []int32) error {
	limit := min(max(s.Outlet.Room(to)/s.size, 1), MaxBatch)
	for len(picks) > 0 {
		if s.open[to] == nil {
			s.open[to] = s.wire.batch()
		}
		b := s.open[to]
		n := min(len(picks), max(0, limit-b.Len()))
		b.Take(from, picks[:n])
		if picks = picks[n:]; b.Len() >= limit {
			if err := s.release(to); err != nil {
				return err
			}
		}
	}
	return nil
}

// Flush sends what is gathered, and then the watermark.
func (s *Sender[T]) Flush() error {
	for to, b := range s.open {
		if b == nil {
			continue
		}
		if err := s.release(to); err != nil {
			return err
		}
	}
	s.Outlet.Flush()
	return nil
}

func (s *Sender[T]) release(to int) error {
	b := s.open[to]
	s.open[to] = nil
	m := Message{batch: b, weight: int64(b.Len() * s.size)}
	if s.Outlet.channels[to].remote || s.wire.Encoded {
		var err error
		if m.Bytes, err = s.encode(b); err != nil {
			return err
		}
		m.batch = nil
		b.Reset()
		s.wire.spare.Put(b)
	}
	return s.Outlet.send(to, m)
}

func (s *Sender[T]) encode(b *Batch[T]) ([]byte, error) {
	data, err := b.encode(Buffer(b.Len()*s.size), s.wire.codec)
	if err == nil {
		return data, nil
	}
	var fit Batch[T]
	for i := range b.Items {
		if _, err := s.wire.codec.Append(nil, &b.Items[i]); err == nil {
			fit.Add(b.Items[i], b.Times[i], b.Stamp(i))
		} else if err := s.Refuse(&b.Items[i], err); err != nil {
			return nil, err
		}
	}
	return fit.encode(nil, s.wire.codec)
}
