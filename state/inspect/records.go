package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime/aggregate"
)

// Tables without keys. Any other is of records that the step holds, such as calls in flight.
const (
	waitingTable = "waiting"
	sideTable    = "side"
)

// A Record is one that a step keeps, with its time.
type Record struct {
	Time   Time            `json:"time"`
	Record json.RawMessage `json:"record"`
	// Input is "left" or "right" for one that waits for a step with two inputs.
	Input string `json:"input,omitempty"`
}

// A timed is the JSON of any of the structs in which the engine keeps a record.
type timed struct {
	At  int64
	Val json.RawMessage
}

func (t timed) record() Record { return Record{Time: Time(t.At), Record: t.Val} }

func inOrder(all []timed) []Record {
	records := make([]Record, len(all))
	for i, t := range all {
		records[i] = t.record()
	}
	slices.SortStableFunc(records, func(a, b Record) int { return cmp.Compare(a.Time, b.Time) })
	return records
}

// records visits each value of the step's tables without keys.
func (r *reader) records(ctx context.Context, f visitor) error {
	for _, t := range r.step.Tables {
		if t.Layout != graph.Records {
			continue
		}
		if err := r.replay(ctx, t.Name, nil, func(_ int64, block []byte) (err error) {
			for len(block) > 0 && err == nil {
				var value []byte
				if value, block, err = cut(block); err == nil && (t.Name != waitingTable || !r.released(value)) {
					err = f(func() (Entry, error) { return renderRecord(&t, value) })
				}
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// released reports whether a waiting record has been handled. It stays in the log
// until all that were sorted with it have been.
func (r *reader) released(record []byte) bool {
	at, _, err := msgp.ReadInt64Bytes(record[1:])
	return err == nil && at < r.watermark
}

func renderRecord(t *graph.Table, value []byte) (Entry, error) {
	text, err := toJSON(t.Columns[0].Schema, value)
	if err != nil || t.Name == sideTable {
		return Entry{State: text}, err
	}
	var v timed
	err = json.Unmarshal(text, &v)
	record, nodes := v.record(), t.Columns[0].Schema.Nodes
	if err == nil && t.Name == waitingTable && startsWith(nodes[nodes[0].Members[1].Node].Members, []string{"A", "B", "IsB"}) {
		var e aggregate.Either[json.RawMessage, json.RawMessage]
		err = json.Unmarshal(v.Val, &e)
		if record.Record, record.Input = e.A, "left"; e.IsB {
			record.Record, record.Input = e.B, "right"
		}
	}
	return Entry{Waiting: &record}, err
}

// withTimes shows the engine's own state struct, that of count windows, as a list of records.
func withTimes(step *graph.Step, text json.RawMessage) (json.RawMessage, error) {
	if step.Kind != "aggregate" {
		return text, nil
	}
	var s struct {
		Seen    int64
		Records []timed
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	return marshal(struct {
		Seen    int64    `json:"seen"`
		Records []Record `json:"records"`
	}{s.Seen, inOrder(s.Records)})
}
