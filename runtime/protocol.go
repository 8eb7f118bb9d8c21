package runtime

import (
	"time"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/runtime/watermark"
)

// An Order goes from the lead to a process. Orders arrive in the order given.
type Order struct {
	Barrier *Barrier     `msgpack:",omitempty"`
	Commit  *Commit      `msgpack:",omitempty"`
	Source  *SourceOrder `msgpack:",omitempty"`
	// Start lets the tasks begin, and End stops them: the attempt is over.
	Start, End bool `msgpack:",omitempty"`
}

// A Barrier ends an epoch.
type Barrier struct {
	Epoch uint64
	// Seal closes every open parcel.
	Seal bool
	// Halt makes the job stand still afterwards, but for deliveries and barriers.
	Halt bool
}

const (
	sealBit = 1 << iota
	haltBit
	flagBits = iota
)

// Value packs a barrier for a channel.
func (b Barrier) Value() int64 {
	v := int64(b.Epoch << flagBits)
	if b.Seal {
		v |= sealBit
	}
	if b.Halt {
		v |= haltBit
	}
	return v
}

func barrierOf(v int64) Barrier {
	return Barrier{uint64(v >> flagBits), v&sealBit != 0, v&haltBit != 0}
}

// A Commit says that an epoch has committed.
type Commit struct {
	Epoch uint64
	// Owing lists the sinks that still have parcels from earlier attempts.
	Owing []string
}

// A SourceOrder is for the tasks of one source.
type SourceOrder struct {
	Chain int
	// Assign has new splits, by task.
	Assign map[int][]checkpoint.Split `msgpack:",omitempty"`
	// Complete says that no more will come.
	Complete bool
	// Drain ends the source where it is.
	Drain bool
	Pace  Pace
}

// Pace is what a source's tasks need to know of all other tasks.
type Pace struct {
	// Follow is the watermark for idle splits, and tasks with none.
	Follow int64
	// Own and Others are the least watermarks of the splits with data waiting, in
	// this source and in the others that feed the same steps.
	Own, Others int64
	// Live counts the source's splits that are not done.
	Live int
	// Paused is set while a side is loading, or a sink's outbox is at its cap.
	Paused bool
}

// A Note goes from a process to the lead.
type Note struct {
	Chain, Index int
	// Ready says that a task has restored its state.
	Ready    bool      `msgpack:",omitempty"`
	Progress *Progress `msgpack:",omitempty"`
	Ack      *Ack      `msgpack:",omitempty"`
	// Nudge says that another epoch might find the job done.
	Nudge bool `msgpack:",omitempty"`

	Status *Status `msgpack:",omitempty"`
	// Ended answers End.
	Ended bool `msgpack:",omitempty"`
}

// Progress is a source task's.
type Progress struct {
	watermark.Progress
	// Splits counts those that it has been assigned, and Live those being read.
	Splits, Live int
	// CaughtUp is set once each has been read to its end, or to the present.
	CaughtUp bool
	// Ended is set once it has sent the last watermark.
	Ended bool
}

// Status is one process's figures.
type Status struct {
	Process  int
	Restored int64
	Tasks    []report.Task
}

// An Ack is a task's part of an epoch. Operators fill it in.
type Ack struct {
	Barrier
	State  checkpoint.TaskState
	Source *SourceAck
	// Watermarks and Parcels are for the manifest.
	Watermarks map[string]int64
	Parcels    []checkpoint.Parcel
	// Pending is set if the task holds records that will leave with no more input.
	Pending bool
	// Totals, Records and Dead count from the start of the attempt.
	Totals        report.Totals
	Records, Dead int64

	Reach, Encode, Upload time.Duration
	Written               int64

	uploads []*segment.Upload
}

// A SourceAck is how far a task has read.
type SourceAck struct {
	Progress
	Watermark int64
	// Moved has the splits that changed since the last epoch.
	Moved []checkpoint.Split
}

// After makes the task acknowledge only once some uploads are done.
func (a *Ack) After(uploads []*segment.Upload) { a.uploads = append(a.uploads, uploads...) }

// Beat is the least time between the reports of progress that each of a wide job's tasks
// sends to all others and to the lead. It keeps what a task hears to about 10,000 a
// second, however many there are, and is zero for a narrow job.
func Beat(parallelism int) time.Duration { return time.Duration(parallelism/50) * 5 * time.Millisecond }
