// Package spool keeps records in the job's storage on their way in and out: the
// journal of a source, the outbox of a sink with its couriers, and dead letters.
//
// A spool's segments hold blocks of records, each a u32 length and that many
// bytes. A block's tag is its number of records.
package spool

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/stream/driver"
)

// Limits and defaults, in bytes.
const (
	// MaxRecord is the largest record: between tasks, and encoded in a spool.
	MaxRecord         = 256 << 20
	DefaultMaxBacklog = 8 << 30
	defaultSealBytes  = 256 << 20
	blockSize         = 128 << 10
)

// Config places an outbox.
type Config struct {
	Destination *Destination
	Uploader    *segment.Uploader
	SegmentSize int
	Run         string
	Attempt     uint64
	// The outbox belongs to task Index of a chain.
	Chain, Index int
	// Restored are the sink's parcels from earlier attempts. Task 0 delivers them.
	Restored []checkpoint.Parcel
	Now      func() time.Time
	// Delivered is called, on another goroutine, when there is something to Collect.
	Delivered func()
}

// An Outbox is one task's lane to a sink. Records gather in an open parcel; a
// sealed one is handed to the courier once its epoch has committed.
type Outbox struct {
	Config
	sink    driver.SinkConfig
	lane    string
	courier *courier

	block   []byte
	inBlock uint64
	builder segment.Builder
	open    *parcel
	lastSeq uint64

	// sealed has the undelivered parcels in order. The courier has the first handed.
	sealed []*parcel
	handed int
	// clear is set once no parcel of an earlier attempt is undelivered anywhere.
	clear bool

	epoch, committed uint64
	segments         int
	uploads          []*segment.Upload
	dropped          int64
}

type parcel struct {
	checkpoint.Parcel
	opened time.Time
	bytes  int64
	// epoch is the one in which it was sealed.
	epoch uint64
	// The courier reads the parcel from parts, and then from tail. A tail is a
	// segment that may be delivered before it needs to be stored.
	parts     []segment.File
	uploads   []*segment.Upload
	tail      []byte
	tailSaved bool
	// delivery is set by the courier, which reads Sent only before that.
	delivery atomic.Pointer[delivery]
}

// NewOutbox returns an outbox whose courier is to be started with Deliver.
func NewOutbox(cfg Config) *Outbox {
	o := &Outbox{Config: cfg, sink: cfg.Destination.Config, epoch: 1, clear: len(cfg.Restored) == 0}
	o.lane = fmt.Sprintf("%s-%08x-%d-%d-%d", cfg.Run, uint32(xxh3.HashString(cfg.Destination.Step)), cfg.Attempt, cfg.Chain, cfg.Index)
	o.courier = newCourier(cfg.Destination, cfg.Delivered)
	if cfg.Index != 0 {
		return o
	}
	for _, p := range cfg.Restored {
		if o.sink.Guarantee == driver.AtMostOnce {
			o.dropped += p.Records - p.Sent
			continue
		}
		restored := &parcel{Parcel: p, parts: p.Segments}
		for _, s := range p.Segments {
			restored.bytes += s.Size
		}
		o.sealed = append(o.sealed, restored)
	}
	o.hand()
	return o
}

// Begin returns the buffer to which one record is to be appended. If that goes
// well, give the result to End.
func (o *Outbox) Begin() []byte { return append(o.block, 0, 0, 0, 0) }

// End adds the record that was appended after Begin.
func (o *Outbox) End(block []byte) error {
	n := len(block) - len(o.block) - 4
	if n < 0 || n > MaxRecord {
		return fmt.Errorf("its encoding takes %d bytes, and the limit is %d MiB", n, MaxRecord>>20)
	}
	binary.LittleEndian.PutUint32(block[len(o.block):], uint32(n))
	if o.open == nil {
		o.lastSeq++
		o.open = &parcel{Step: o.Destination.Step, Lane: o.lane, Attempt: o.Attempt, Seq: o.lastSeq, opened: o.Now()}
	}
	o.block = block
	o.inBlock++
	o.open.Records++
	if o.open.bytes += int64(n); o.open.bytes >= cmp.Or(o.sink.SealBytes, defaultSealBytes) {
		o.seal()
	} else if len(block) >= blockSize {
		if o.endBlock(); o.builder.Len() >= o.SegmentSize {
			o.store(o.open, &o.builder)
		}
	}
	return nil
}

func (o *Outbox) endBlock() {
	if o.inBlock > 0 {
		o.builder.Add(o.inBlock, o.block)
		o.block, o.inBlock = segment.Emptied(o.block), 0
	}
}

// store uploads what a builder has as a parcel's next segment.
func (o *Outbox) store(p *parcel, b *segment.Builder) {
	if b.Len() > 0 {
		up := o.Uploader.Start(o.name(), b)
		p.Segments, p.uploads, o.uploads = append(p.Segments, up.File), append(p.uploads, up), append(o.uploads, up)
	}
}

func (o *Outbox) name() string {
	o.segments++
	ref := checkpoint.Ref{Attempt: o.Attempt, Epoch: o.epoch}
	return ref.File(checkpoint.OutboxFolder, o.lane[len(o.Run)+1:]+"-"+strconv.Itoa(o.segments))
}

// eager reports whether parcels go before their commit. At most once must wait for
// it too, since what is not committed is made again after a crash.
func (o *Outbox) eager() bool { return o.sink.Guarantee == driver.AtLeastOnce }

func (o *Outbox) seal() {
	p := o.open
	if o.endBlock(); o.eager() && len(o.sealed) == 0 && o.builder.Len() > 0 {
		p.tail = o.builder.Finish()
	}
	o.store(p, &o.builder)
	p.epoch, p.parts = o.epoch, p.Segments
	o.open, o.sealed = nil, append(o.sealed, p)
	o.hand()
}

// hand gives the courier the sealed parcels that may go, in order.
func (o *Outbox) hand() {
	for ; o.handed < len(o.sealed); o.handed++ {
		p := o.sealed[o.handed]
		if p.Attempt == o.Attempt && (!o.clear || !o.eager() && p.epoch > o.committed) {
			return
		}
		o.courier.add(p)
	}
}

// Flush starts the delivery of what has gathered, if the sink does not wait for
// commits and its lane is free.
func (o *Outbox) Flush() {
	if o.open != nil && o.eager() && len(o.sealed) == 0 && o.due() {
		o.seal()
	}
}

func (o *Outbox) due() bool { return o.Now().Sub(o.open.opened) >= o.sink.SealAfter }

// Commit releases the parcels that an epoch sealed. Its manifest lists no parcel
// of an earlier attempt if clear is set.
func (o *Outbox) Commit(epoch uint64, clear bool) {
	o.committed, o.clear = epoch, o.clear || clear
	o.hand()
}

// Collect forgets the parcels that have been delivered, and returns their receipts.
func (o *Outbox) Collect() []Receipt {
	receipts := o.courier.collect()
	for _, r := range receipts {
		o.dropped += r.dropped
		o.sealed[0], o.sealed = nil, o.sealed[1:]
		o.handed--
	}
	return receipts
}

// Checkpoint ends an epoch and lists the undelivered parcels, which are durable
// when the uploads are. It seals the open one if that is due or if told to.
func (o *Outbox) Checkpoint(seal bool) (parcels []checkpoint.Parcel, uploads []*segment.Upload) {
	// While the sink is behind, one parcel that grows is cheaper than many.
	const behind = 2
	if o.open != nil && (seal || o.due() && o.handed < behind) {
		o.seal()
	}
	for _, p := range o.sealed {
		if p.tail != nil && !p.tailSaved {
			up := o.Uploader.StartFile(o.name(), p.tail)
			p.Segments, p.tailSaved, o.uploads = append(slices.Clip(p.Segments), up.File), true, append(o.uploads, up)
		}
		if d := p.delivery.Load(); d != nil {
			p.Sent = d.settled()
		}
		parcels = append(parcels, p.Parcel)
	}
	if o.open != nil {
		o.endBlock()
		o.store(o.open, &o.builder)
		parcels = append(parcels, o.open.Parcel)
	}
	uploads, o.uploads = o.uploads, nil
	o.epoch++
	return parcels, uploads
}

// Dropped returns the records that at most once has given up on.
func (o *Outbox) Dropped() int64 { return o.dropped }

// Report describes the backlog.
func (o *Outbox) Report() report.Outbox {
	r := report.Outbox{Step: o.Destination.Step, Dropped: o.dropped}
	r.Breaker, r.Error = o.Destination.breaker.report()
	for _, p := range o.sealed {
		r.Records, r.Bytes = r.Records+p.Records-p.Sent, r.Bytes+p.bytes
	}
	if o.open != nil {
		r.Records, r.Bytes = r.Records+o.open.Records, r.Bytes+o.open.bytes
	}
	return r
}
