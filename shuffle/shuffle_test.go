package shuffle

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/codec"
)

func newInbox(inputs int) *Inbox { return NewInbox(inputs, make(chan struct{}, 1)) }

func values(in *Inbox) (taken []int64) {
	for m, ok := in.Take(); ok; m, ok = in.Take() {
		taken = append(taken, m.Value)
	}
	return taken
}

func TestABarrierHoldsOnlyItsOwnInput(t *testing.T) {
	in := newInbox(2)
	a, b := NewOutlet(t.Context(), []*Channel{Local(in, 0)}, new(Stopwatch)), NewOutlet(t.Context(), []*Channel{Local(in, 1)}, new(Stopwatch))
	a.Barrier(1)
	if err := errors.Join(a.Send(0, 2, nil), b.Send(0, 3, nil), b.Send(0, 4, nil)); err != nil {
		t.Fatal(err)
	}
	b.Barrier(5)
	before := values(in)
	in.Release()
	if after := values(in); !slices.Equal(before, []int64{1, 3, 4, 5}) || !slices.Equal(after, []int64{2}) {
		t.Errorf("took %v, and then %v", before, after)
	}
}

// remote returns an outlet to an inbox in another process, and what carries the frames between.
func remote(ctx context.Context) (out *Outlet, in *Inbox, carry func() error) {
	there, back := NewPipe(), NewPipe()
	sender, receiver := NewMesh([]*Pipe{nil, there}), NewMesh([]*Pipe{back, nil})
	in = newInbox(1)
	receiver.From(0, Address{}, in)
	return NewOutlet(ctx, []*Channel{sender.To(1, Address{})}, new(Stopwatch)), in, func() error {
		var err error
		for frame := there.take(); frame != nil; frame = there.take() {
			err = errors.Join(err, receiver.Receive(frame))
		}
		return errors.Join(err, sender.Receive(back.take()))
	}
}

func TestOnlyDataWaitsForCredit(t *testing.T) {
	// With its context ended, an outlet fails where it would have waited.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	out, in, carry := remote(ctx)
	if err := out.Send(0, 1, make([]byte, 2*inboxBytes)); err != nil {
		t.Fatalf("an empty channel takes any size: %v", err)
	}
	if out.Send(0, 2, []byte{0}) == nil {
		t.Fatal("a full channel took more")
	}
	out.Barrier(3)
	err := carry()
	m, _ := in.Take()
	in.Done(&m, 0)
	if got := values(in); !slices.Equal(got, []int64{3}) {
		t.Errorf("took %v", got)
	}
	if err := errors.Join(err, carry(), out.Send(0, 4, []byte{0})); err != nil {
		t.Errorf("credit did not come back: %v", err)
	}
}

func FuzzFrame(f *testing.F) {
	pipe := NewPipe()
	out := NewOutlet(f.Context(), []*Channel{NewMesh([]*Pipe{pipe}).To(0, Address{})}, new(Stopwatch))
	if err := out.Send(0, 7, []byte("data")); err != nil {
		f.Fatal(err)
	}
	out.Barrier(8)
	frame := pipe.take()
	f.Add(frame)
	f.Add(frame[:9])
	f.Add([]byte{0, 2, 0, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, frame []byte) {
		mesh, in := NewMesh([]*Pipe{NewPipe()}), newInbox(1)
		mesh.From(0, Address{}, in)
		if err := mesh.Receive(frame); err != nil && !errors.Is(err, errFrame) {
			t.Fatal(err)
		}
		for m, ok := in.Take(); ok; m, ok = in.Take() {
			if m.Kind >= credit || len(m.Bytes) > len(frame) {
				t.Fatalf("took %+v", m)
			}
		}
	})
}

func FuzzBatch(f *testing.F) {
	c, err := codec.For[string]()
	if err != nil {
		f.Fatal(err)
	}
	var b Batch[string]
	for _, r := range [][2]int64{{NoTime, NoTime}, {math.MaxInt64, 0}, {-5, 9}} {
		b.Add("record", r[0], r[1])
		data, err := b.encode(nil, c)
		var got Batch[string]
		if err := errors.Join(err, got.decode(data, c)); err != nil || !equal(&got, &b) {
			f.Fatalf("%+v came back as %+v: %v", b, got, err)
		}
		f.Add(data)
		f.Add(data[:len(data)/2])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Batch[string]
		if first.decode(data, c) != nil {
			return
		}
		data, err := first.encode(nil, c)
		if err := errors.Join(err, second.decode(data, c)); err != nil || !equal(&first, &second) || len(first.Times) != first.Len() {
			t.Fatalf("%+v came back as %+v: %v", first, second, err)
		}
	})
}

func equal(a, b *Batch[string]) bool {
	return slices.Equal(a.Items, b.Items) && slices.Equal(a.Times, b.Times) && slices.Equal(a.Stamps, b.Stamps)
}

func TestLargeMessagesDoNotAddUpInOneFrame(t *testing.T) {
	pipe := NewPipe()
	for _, size := range []int{1, frameSize - 1, frameSize + 2, 3, 300} {
		pipe.Write(nil, make([]byte, size))
	}
	var sizes []int
	for len(pipe.ready) > 0 {
		<-pipe.ready
		sizes = append(sizes, len(pipe.take()))
	}
	if !slices.Equal(sizes, []int{frameSize, frameSize + 2, 303}) {
		t.Errorf("the frames have %v bytes", sizes)
	}
}

func TestAPacedWatermarkWaitsButNeverBehindABarrierOrTheEnd(t *testing.T) {
	in, wakes := newInbox(1), 0
	out := NewOutlet(t.Context(), []*Channel{Local(in, 0)}, new(Stopwatch))
	out.Pace(100*365*24*time.Hour, func(time.Duration) { wakes++ })
	for _, w := range []int64{1, 2, 3, 4, math.MaxInt64} {
		if err := out.Advance(w); err != nil {
			t.Fatal(err)
		} else if out.Flush(); w == 3 {
			out.Barrier(-1)
		}
	}
	got := values(in)
	in.Release()
	if got = append(got, values(in)...); !slices.Equal(got, []int64{1, 3, -1, math.MaxInt64}) || wakes != 3 {
		t.Errorf("took %v, and %d wakes were asked for", got, wakes)
	}
}
