package broker

import (
	"context"
	"time"

	"github.com/tideway/tideway/stream/driver"
)

// A Chunk is a run of a parcel's records that is written in one step. A repeated
// delivery may cut its chunks elsewhere, so a lane's [Mark] counts records.
type Chunk struct {
	*driver.Parcel[[]byte]
	// First is the index in the parcel of Records[0].
	First   int
	Records [][]byte
}

// A Mark says how far a lane is written: Done records into the parcel Seq.
type Mark struct {
	Seq  uint64
	Done int
}

// End returns the lane's mark once c is written.
func (c Chunk) End() Mark { return Mark{c.Seq, c.First + len(c.Records)} }

// Written returns how many of c's records lie before a mark.
func (c Chunk) Written(m Mark) int {
	if m.Seq < c.Seq {
		return 0
	} else if m.Seq > c.Seq {
		return len(c.Records)
	}
	return min(max(m.Done-c.First, 0), len(c.Records))
}

// Chunks hands a parcel to write in chunks of about size bytes, each with a time
// limit. A chunk is gathered first, so that slow storage or a rate limit never holds
// a transaction open. Its memory is used again once write has returned nil.
func Chunks(ctx context.Context, p *driver.Parcel[[]byte], size int, write func(context.Context, Chunk) error) error {
	const gatherFor, perRecord = 100 * time.Millisecond, 32
	var memory []byte
	c, began := Chunk{Parcel: p}, time.Now()
	flush := func() error {
		ctx, cancel := context.WithTimeout(ctx, Patience)
		defer cancel()
		if err := write(ctx, c); err != nil {
			return err
		}
		c.First, c.Records, memory, began = c.End().Done, c.Records[:0], memory[:0], time.Now()
		return nil
	}
	err := p.Each(func(_ int, record []byte) error {
		if memory == nil {
			memory = make([]byte, 0, min(size, (len(record)+perRecord)*p.Len))
		}
		memory = append(memory, record...)
		c.Records = append(c.Records, memory[len(memory)-len(record):len(memory):len(memory)])
		if len(memory)+perRecord*len(c.Records) >= size || time.Since(began) >= gatherFor {
			return flush()
		}
		return nil
	})
	if err != nil || len(c.Records) == 0 {
		return err
	}
	return flush()
}
