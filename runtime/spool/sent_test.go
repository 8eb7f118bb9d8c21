package spool

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/stream/driver"
)

type piecemeal struct {
	batch int
	send  func(ctx context.Context, p *driver.Parcel[[]byte], i int) error
}

func (s piecemeal) Config() driver.SinkConfig { return driver.SinkConfig{Batch: s.batch} }

func (s piecemeal) Deliver(ctx context.Context, p *driver.Parcel[[]byte]) error {
	return p.Each(func(i int, _ []byte) error {
		err := s.send(ctx, p, i)
		if err == nil {
			p.MarkSent(i + 1)
		}
		return err
	})
}

// startLane delivers some restored parcels or else ten new records, and signals each parcel.
func startLane(t *testing.T, d *Destination, restored []checkpoint.Parcel) (*Outbox, chan struct{}) {
	delivered := make(chan struct{}, 1)
	o := NewOutbox(Config{
		Destination: d, Uploader: segment.NewUploader(t.Context(), d.store), SegmentSize: 1 << 20, Run: "run",
		Attempt: uint64(1 + len(restored)), Restored: restored, Now: time.Now, Delivered: func() { delivered <- struct{}{} },
	})
	for i := 0; i < 10 && restored == nil; i++ {
		if err := o.End(append(o.Begin(), byte(i))); err != nil {
			t.Fatal(err)
		}
	}
	o.Checkpoint(true)
	o.Commit(1, true)
	ended := make(chan error, 1)
	go func() { ended <- o.Deliver(t.Context()) }()
	t.Cleanup(func() { <-ended }) //nolint:errcheck // The end of the test stops it.
	return o, delivered
}

func tempStore(t *testing.T) blob.Store {
	store, err := blob.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestTheRateLimitIsPaidByTheBatchAndNotForWhatWasSent(t *testing.T) {
	const tokens = 100
	limit := rate.NewLimiter(1e-9, tokens) // It gains nothing while the test runs.
	var paid []int
	sink := piecemeal{4, func(context.Context, *driver.Parcel[[]byte], int) error {
		if paid = append(paid, tokens-int(math.Round(limit.Tokens()))); len(paid) == 9 {
			return errors.New("down")
		}
		return nil
	}}
	d := NewDestination("sink", sink, tempStore(t), 1, slog.New(slog.DiscardHandler))
	d.limit = limit
	_, delivered := startLane(t, d, nil)
	if <-delivered; !slices.Equal(paid, []int{4, 4, 4, 4, 8, 8, 8, 8, 10, 12, 12}) {
		t.Errorf("as each record was sent, it had paid for %v", paid)
	}
}

func TestANewAttemptGoesOnAfterWhatWasSentButBeforeARefusal(t *testing.T) {
	for refused, want := range map[int][]int{-1: {7, 8, 9}, 5: {5, 6, 7, 8, 9}} {
		store, stuck, quiet := tempStore(t), make(chan struct{}), slog.New(slog.DiscardHandler)
		first, _ := startLane(t, NewDestination("sink", piecemeal{send: func(ctx context.Context, p *driver.Parcel[[]byte], i int) error {
			switch i {
			case refused:
				p.Reject(i, errors.New("no"))
			case 7:
				close(stuck)
				<-ctx.Done()
			}
			return ctx.Err()
		}}, store, 1, quiet), nil)
		<-stuck
		parcels, _ := first.Checkpoint(false)
		var sent []int
		_, delivered := startLane(t, NewDestination("sink", piecemeal{send: func(_ context.Context, _ *driver.Parcel[[]byte], i int) error {
			sent = append(sent, i)
			return nil
		}}, store, 1, quiet), parcels)
		if <-delivered; !slices.Equal(sent, want) {
			t.Errorf("with record %d refused, it sent %v again, want %v", refused, sent, want)
		}
	}
}
