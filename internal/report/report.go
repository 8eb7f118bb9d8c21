// Package report holds what a running attempt says about itself. Progress
// lines, summaries and the CLI are all drawn from it.
package report

import "time"

// A Job is one look at an attempt.
type Job struct {
	At time.Time `json:"at"`
	// Restoring is set until every task has loaded its state.
	Restoring bool `json:"restoring,omitempty"`
	// Restored counts the bytes of state loaded so far.
	Restored int64 `json:"restored,omitempty"`
	// Tasks has the live figures of each task.
	Tasks []Task `json:"tasks,omitempty"`
	// Totals are as of the newest checkpoint, over the whole run.
	Totals Totals `json:"totals"`
	// Checkpoint is this attempt's newest, and InFlight the one under way.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	InFlight   *Checkpoint `json:"inFlight,omitempty"`
}

// Backlogs sums the tasks' outboxes by sink, with the breaker of one that fails, if any does.
func (j *Job) Backlogs() map[string]Outbox {
	sums := map[string]Outbox{}
	for _, task := range j.Tasks {
		for _, o := range task.Outboxes {
			sum := sums[o.Step]
			sum.Step, sum.Records, sum.Bytes, sum.Dropped = o.Step, sum.Records+o.Records, sum.Bytes+o.Bytes, sum.Dropped+o.Dropped
			if sum.Error == "" {
				sum.Breaker, sum.Error = o.Breaker, o.Error
			}
			sums[o.Step] = sum
		}
	}
	return sums
}

// Totals are counts that are committed with each checkpoint, so they are exact
// through failures.
type Totals struct {
	// Read and Written count records by source and by sink.
	Read    map[string]int64 `json:"read,omitempty"`
	Written map[string]int64 `json:"written,omitempty"`
	// Dead counts dead letters by step, and Causes has the first few.
	Dead   map[string]int64 `json:"dead,omitempty"`
	Causes []string         `json:"causes,omitempty"`
	// Dropped counts, by sink, the records that at most once gave up on.
	Dropped map[string]int64 `json:"dropped,omitempty"`
	// Counters are the job's own.
	Counters map[string]int64 `json:"counters,omitempty"`
}

// A Task is one parallel instance of a chain of steps.
type Task struct {
	Chain int `json:"chain"`
	Index int `json:"index"`
	// Records counts those taken in by this attempt.
	Records int64 `json:"records"`
	// Busy and Blocked are the shares of recent time spent working, and
	// waiting for room downstream.
	Busy    float64 `json:"busy"`
	Blocked float64 `json:"blocked"`
	// Watermark is zero before the first and after the last.
	Watermark time.Time `json:"watermark,omitzero"`
	// Memory and Spilled are the bytes of state in memory and in Badger.
	Memory  int64 `json:"memory"`
	Spilled int64 `json:"spilled"`
	// HotKey is a key, as text, with HotShare of the task's recent records.
	HotKey   string   `json:"hotKey,omitempty"`
	HotShare float64  `json:"hotShare,omitempty"`
	Source   *Source  `json:"source,omitempty"`
	Outboxes []Outbox `json:"outboxes,omitempty"`
}

// A Source is one task's share of a source.
type Source struct {
	Step string `json:"step"`
	// Splits counts those assigned, and Done those read to their end.
	Splits int `json:"splits"`
	Done   int `json:"done"`
	// Size and Offset sum the splits' sizes and how far each has been read.
	Size   int64 `json:"size,omitempty"`
	Offset int64 `json:"offset,omitempty"`
	// Behind lists a few unfinished splits, least watermark first.
	Behind []Split `json:"behind,omitempty"`
}

// A Split is the progress of one split.
type Split struct {
	ID        string    `json:"id"`
	Watermark time.Time `json:"watermark,omitzero"`
	// Timed is set if the split's watermark is meant to move as it is read.
	Timed bool `json:"timed,omitempty"`
	// Quiet is how long it has given no record.
	Quiet time.Duration `json:"quiet"`
	// Error is why its last read failed.
	Error string `json:"error,omitempty"`
}

// An Outbox is one task's undelivered output for a sink.
type Outbox struct {
	Step    string `json:"step"`
	Records int64  `json:"records"`
	Bytes   int64  `json:"bytes"`
	// Breaker is "closed" while the sink takes deliveries, "open" while it is
	// left to recover, and "probing" during a trial delivery.
	Breaker string `json:"breaker"`
	// Dropped counts the records that an at-most-once sink gave up on.
	Dropped int64 `json:"dropped,omitempty"`
	// Error is why the last delivery failed.
	Error string `json:"error,omitempty"`
}

// A Checkpoint says how an epoch went.
type Checkpoint struct {
	Epoch   uint64        `json:"epoch"`
	Started time.Time     `json:"started"`
	Took    time.Duration `json:"took"`
	// Reach, Encode and Upload are the longest that any task waited for its
	// barriers, spent on its state, and then waited for storage.
	Reach  time.Duration `json:"reach"`
	Encode time.Duration `json:"encode"`
	Upload time.Duration `json:"upload"`
	// Written is the bytes of state that the epoch wrote, and Stored all that
	// its manifest reaches.
	Written int64 `json:"written"`
	Stored  int64 `json:"stored"`
	// Waiting lists the chains that have yet to acknowledge.
	Waiting []int `json:"waiting,omitempty"`
}
