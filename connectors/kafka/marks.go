package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tideway/tideway/connectors/internal/broker"
)

// Marks are records of a compacted topic, keyed by lane. A group's offsets would be
// simpler to read, but brokers forget those after a week.
const markForm = "parcel %d, %d records"

func (c *Config) markRecord(lane string, m broker.Mark) kgo.Record {
	return kgo.Record{Topic: c.marks(), Key: []byte(lane), Value: fmt.Appendf(nil, markForm, m.Seq, m.Done)}
}

// readMark returns the newest committed mark of a lane that has just been fenced, so
// that its transactions are all decided. It follows their markers itself, since a
// committed read would wait for every other lane's, even those of the dead.
func (c *Config) readMark(ctx context.Context, lane string) (m broker.Mark, err error) {
	const commitKey = "\x00\x00\x00\x01"
	client, err := c.client(consuming(c.marks(), 0, kgo.NewOffset().AtStart(), kgo.ReadUncommitted())...)
	if err != nil {
		return m, err
	}
	defer client.Close()
	var pending *kgo.Record
	end, err := edge(ctx, client, c.marks(), 0, newest, false)
	for next := int64(0); err == nil && next < end; {
		fetches := client.PollFetches(ctx)
		err = fetches.Err()
		for r := range fetches.RecordsAll() {
			if next = r.Offset + 1; string(r.Key) == lane && r.Value != nil {
				pending = r
			} else if pending != nil && r.Attrs.IsControl() && r.ProducerID == pending.ProducerID {
				if err == nil && string(r.Key) == commitKey {
					_, err = fmt.Sscanf(string(pending.Value), markForm, &m.Seq, &m.Done)
				}
				pending = nil
			}
		}
	}
	if err != nil {
		return m, fmt.Errorf("read %s: %w", c.marks(), err)
	}
	return m, nil
}
