package driver

import (
	"context"
	"sync/atomic"
	"time"
)

// A Sink encodes records into the job's outbox, and delivers parcels of them.
// One value serves all of a process's tasks, so its methods must be safe to
// call at the same time.
//
// A Sink may also be an io.Closer, a [Validator], a [Preparer] or a [Describer].
type Sink[T any] interface {
	Config() SinkConfig
	// Encode appends v's stored form to dst, before the commit. An error makes
	// a dead letter.
	Encode(dst []byte, v T) ([]byte, error)
	// Deliver is retried until it returns nil or a [Fatal] error. Delivering
	// one ID twice, even from two processes at once, must change nothing.
	Deliver(ctx context.Context, p *Parcel[[]byte]) error
}

// A Preparer is a sink that checks or claims its destination.
type Preparer interface {
	// Prepare is called once per attempt, in one process, before any record is
	// read. An error ends the attempt.
	Prepare(ctx context.Context, run Run) error
}

// A Describer is a sink whose stored records are not plain text.
type Describer interface {
	// Shape says how they are encoded. Undelivered ones are not handed to a sink
	// of another shape.
	Shape() string
	// Show renders one for a dead letter.
	Show(record []byte) string
}

// Run identifies the run that writes to a sink.
type Run struct {
	// ID is safe in a file name, and the same for all of the run's attempts.
	ID string
	// Earlier lists the runs that this one continues, through savepoints.
	Earlier []string
	// Job and Step are the names that the user gave.
	Job, Step string
}

// SinkConfig says when parcels are sealed and how they are delivered. The zero
// value is exactly once, sealed at every checkpoint.
type SinkConfig struct {
	Guarantee Guarantee
	// Repeats says that the destination cannot tell a second delivery from the
	// first. Parcels still wait for the commit and keep their IDs, but the sink
	// is shown as at least once.
	Repeats bool
	// A parcel is sealed as soon as it holds SealBytes (by default 256 MiB), or
	// else at the first checkpoint at which it is SealAfter old.
	SealBytes int64
	SealAfter time.Duration
	// PerSecond limits the records that Parcel.Each hands out, over the whole
	// job. Zero is no limit.
	PerSecond float64
	// Batch is the records that the sink sends at once, from multiples of that
	// number on. PerSecond then spaces whole batches out. Zero is one.
	Batch int
	// MaxBacklog is the bytes of undelivered output at which the sink's sources
	// pause. Zero is 8 GiB.
	MaxBacklog int64
}

// Guarantee is how often a record may reach its destination.
type Guarantee int

// The guarantees, strongest first.
const (
	// ExactlyOnce delivers a parcel after its epoch commits.
	ExactlyOnce Guarantee = iota
	// AtLeastOnce delivers without waiting for the commit.
	AtLeastOnce
	// AtMostOnce waits for the commit, never retries, and drops the parcels of an
	// earlier attempt.
	AtMostOnce
)

func (g Guarantee) String() string {
	return [...]string{"exactly once", "at least once", "at most once"}[g]
}

// A Parcel is a run of records that is delivered as one. A lane's parcels come
// one at a time with Seq rising from 1, so one mark per lane tells a sink what
// it has already written.
type Parcel[T any] struct {
	// ID is unique to the parcel. It and Lane hold only lower-case letters,
	// digits and "-".
	ID, Lane string
	Seq      uint64
	// Len is the number of records.
	Len int

	each   func(func(int, T) error) error
	reject func(int, error)
	sent   atomic.Int64
}

// NewParcel makes a parcel whose Each and Reject call the given functions.
func NewParcel[T any](id, lane string, seq uint64, n int, each func(func(int, T) error) error, reject func(int, error)) *Parcel[T] {
	return &Parcel[T]{ID: id, Lane: lane, Seq: seq, Len: n, each: each, reject: reject}
}

// Each calls f in order for the records that are not marked as sent, and returns its
// first error. It may be called again. Bytes last only for the call.
func (p *Parcel[T]) Each(f func(i int, v T) error) error {
	sent := p.Sent()
	if sent == 0 {
		return p.each(f)
	}
	return p.each(func(i int, v T) error {
		if i < sent {
			return nil
		}
		return f(i, v)
	})
}

// MarkSent is for a sink that delivers a little at a time. It says that the first n
// records need not be sent again. That holds across retries and, as far as a
// checkpoint has seen it, across attempts.
func (p *Parcel[T]) MarkSent(n int) { p.sent.Store(int64(n)) }

// Sent returns the number that was last given to MarkSent.
func (p *Parcel[T]) Sent() int { return int(p.sent.Load()) }

// Reject makes a dead letter of record i, which the destination refused. It
// holds across retries of the delivery, and counts once.
func (p *Parcel[T]) Reject(i int, err error) { p.reject(i, err) }
