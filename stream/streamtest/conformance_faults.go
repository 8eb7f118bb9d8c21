package streamtest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/driver"
)

// A deliveryFault is what befalls one delivery of an attempt.
type deliveryFault int

const (
	noDeliveryFault deliveryFault = iota
	dieHalfway
	dieDelivered
	// With the next three, the attempt dies once the parcel is delivered.
	failHalfway
	deliverTwice
	deliverAtOnce
	// freezeHalfway leaves a zombie, which goes on while later attempts run.
	freezeHalfway
)

// A sinkFault is the fate of one attempt.
type sinkFault struct {
	commit   commitFault
	delivery deliveryFault
	// first picks the attempt's first delivery, which is mostly of a restored
	// parcel. Otherwise it is a new one, in a lane that has delivered before.
	first bool
}

var sinkFaults = []sinkFault{
	{commit: dieBeforeCommit},
	{commit: dieAfterCommit},
	{delivery: dieDelivered},
	{commit: dieAfterCommit},
	{delivery: dieHalfway, first: true},
	{delivery: dieDelivered, first: true},
	{delivery: dieHalfway},
	{delivery: failHalfway},
	{delivery: freezeHalfway},
	{delivery: deliverTwice},
	{delivery: deliverAtOnce},
	{commit: dieAfterCommit},
	{delivery: freezeHalfway, first: true},
	{commit: dieLater},
}

// A sinkOrdeal writes to a sink in one attempt for each of the sinkFaults, and a last without any.
type sinkOrdeal[T any] struct {
	*ordeal
	newSink func() stream.Sink[T]
	records *pacedRecords[T]
	// once says that the engine never delivers a parcel again.
	once    bool
	zombies sync.WaitGroup
	// stale has parcels that their lanes have passed, to deliver again when all is over.
	stale []heldParcel
}

func (o *sinkOrdeal[T]) write() error {
	defer o.zombies.Wait()
	for _, fault := range sinkFaults {
		if o.once && fault.delivery >= deliverTwice {
			continue
		} else if err := o.suffer(fault); err != nil {
			return err
		}
	}
	o.records.finish()
	if err := o.suffer(sinkFault{}); err != nil || o.once {
		return err
	}
	for _, p := range o.stale {
		o.deliverAside(p.parcel(nil))
	}
	return nil
}

// suffer runs one attempt, with a new value of the sink.
func (o *sinkOrdeal[T]) suffer(fault sinkFault) error {
	return o.attempt(fault.commit, func(job *stream.Job, crash func()) {
		sink := &faultySink[T]{Sink: o.newSink(), ordeal: o, fault: fault, crash: crash, restored: o.last.Parcels, latest: map[string]heldParcel{}}
		stream.Write(stream.Read[T](job, "records", o.records), "sink", sink)
	}, nil)
}

// deliverAside delivers as another process would, which may fail but must do no harm.
func (o *sinkOrdeal[T]) deliverAside(p *stream.Parcel[[]byte]) {
	ctx, cancel := context.WithTimeout(o.t.Context(), time.Minute)
	defer cancel()
	sink := o.newSink()
	if err := errors.Join(sink.Deliver(ctx, p), closeConnector(sink)); err != nil {
		o.t.Logf("a second process failed to deliver %s, as it may: %v", p.ID, err)
	}
}

// A heldParcel is a copy, of what was yet to be sent, that outlasts its attempt.
type heldParcel struct {
	*stream.Parcel[[]byte]
	records [][]byte
}

// parcel returns one whose Each calls halfway, if it is set, in its middle.
func (h heldParcel) parcel(halfway func() error) *stream.Parcel[[]byte] {
	sent := h.Len - len(h.records)
	p := driver.NewParcel(h.ID, h.Lane, h.Seq, h.Len, func(f func(int, []byte) error) error {
		for i, record := range h.records {
			if i == len(h.records)/2 && halfway != nil {
				if err := halfway(); err != nil {
					return err
				}
			}
			if err := f(sent+i, record); err != nil {
				return err
			}
		}
		return nil
	}, h.Reject)
	p.MarkSent(sent)
	return p
}

// deliver hands the copy to a sink, and tells the engine what that marked as sent.
func (h heldParcel) deliver(ctx context.Context, sink spool.Sink, halfway func() error) error {
	p := h.parcel(halfway)
	err := sink.Deliver(ctx, p)
	h.MarkSent(p.Sent())
	return err
}

// A faultySink stands between one attempt and the sink on trial.
type faultySink[T any] struct {
	stream.Sink[T]
	ordeal   *sinkOrdeal[T]
	fault    sinkFault
	crash    func()
	restored []checkpoint.Parcel

	mu sync.Mutex
	// latest has each lane's newest parcel, until there is a victim.
	latest map[string]heldParcel
	victim string
}

func (s *faultySink[T]) Close() error { return closeConnector(s.Sink) }

func (s *faultySink[T]) Config() stream.SinkConfig {
	cfg := s.Sink.Config()
	cfg.SealAfter = 0
	return cfg
}

func (s *faultySink[T]) Validate() error {
	if v, ok := s.Sink.(driver.Validator); ok {
		return v.Validate()
	}
	return nil
}

func (s *faultySink[T]) Prepare(ctx context.Context, run driver.Run) error {
	if p, ok := s.Sink.(driver.Preparer); ok {
		return p.Prepare(ctx, run)
	}
	return nil
}

func (s *faultySink[T]) Deliver(ctx context.Context, p *stream.Parcel[[]byte]) (err error) {
	held := heldParcel{Parcel: p}
	if err := p.Each(func(_ int, record []byte) error { held.records = append(held.records, bytes.Clone(record)); return nil }); err != nil {
		return err
	}
	victim, again := s.choose(held)
	if victim && !again {
		err = s.strike(ctx, held)
	} else {
		err = held.deliver(ctx, s.Sink, nil)
	}
	if s.ordeal.records.deliveries.Add(1); victim && (err == nil || s.ordeal.once) {
		s.crash()
	}
	return err
}

// choose reports whether a parcel is the one to suffer, and whether it has already.
func (s *faultySink[T]) choose(p heldParcel) (victim, again bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.victim != "" || s.fault.delivery == noDeliveryFault {
		return p.ID == s.victim, true
	}
	restored := slices.ContainsFunc(s.restored, func(r checkpoint.Parcel) bool { return r.Lane == p.Lane })
	if !s.fault.first {
		before, ok := s.latest[p.Lane]
		if s.latest[p.Lane] = p; restored || !ok || before.ID == p.ID {
			return false, false
		}
		s.ordeal.stale = append(s.ordeal.stale, before)
	}
	s.victim = p.ID
	return true, false
}

// strike delivers a parcel with the attempt's fault. After an error, the engine
// tries again, unless the attempt has crashed.
func (s *faultySink[T]) strike(ctx context.Context, p heldParcel) error {
	switch s.fault.delivery {
	case dieHalfway:
		return p.deliver(ctx, s.Sink, func() error { s.crash(); return errCrash })
	case failHalfway:
		return p.deliver(ctx, s.Sink, func() error { return errors.New("the conformance suite broke off this delivery") })
	case deliverTwice:
		if err := p.deliver(ctx, s.Sink, nil); err != nil {
			return err
		}
	case deliverAtOnce:
		var twin sync.WaitGroup
		defer twin.Wait()
		twin.Go(func() { s.ordeal.deliverAside(p.parcel(nil)) })
	case freezeHalfway:
		s.freeze(p)
		return nil
	case noDeliveryFault, dieDelivered:
	}
	return p.deliver(ctx, s.Sink, nil)
}

// freeze returns once a zombie is halfway through a parcel. It wakes by the clock,
// since it may hold a lock that the next attempt waits for.
func (s *faultySink[T]) freeze(p heldParcel) {
	const frozenFor = 250 * time.Millisecond
	frozen := make(chan struct{})
	stop := sync.OnceFunc(func() { close(frozen) })
	sleep := sync.OnceValue(func() error { stop(); time.Sleep(frozenFor); return nil })
	s.ordeal.zombies.Go(func() {
		defer stop()
		s.ordeal.deliverAside(p.parcel(sleep))
	})
	<-frozen
}
