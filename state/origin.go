package state

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/segment"
)

// An Origin is stored state, open for reading by any number of tasks.
type Origin struct {
	Manifest *checkpoint.Manifest
	Store    blob.Store
	// Loaded counts the bytes read so far.
	Loaded atomic.Int64
}

// A Selection picks logs by the task that wrote them and by their ID.
type Selection func(task *checkpoint.TaskState, id int64) bool

// Replay calls f with the blocks of a table's selected logs. Each task's blocks
// come in the order in which it wrote them.
func (o *Origin) Replay(ctx context.Context, step, table string, selected Selection, f func(id int64, block []byte) error) error {
	for i := range o.Manifest.State {
		task := &o.Manifest.State[i]
		ids := map[uint64]int64{}
		for _, t := range task.Tables {
			if t.Step != step || t.Name != table {
				continue
			}
			for _, l := range t.Logs {
				if selected(task, l.ID) {
					ids[l.Tag] = l.ID
				}
			}
		}
		if len(ids) == 0 {
			continue
		}
		for _, file := range task.Segments {
			r, err := segment.Open(ctx, o.Store, file)
			if err != nil {
				return err
			}
			wanted := slices.DeleteFunc(r.Blocks, func(b segment.Block) bool { _, ok := ids[b.Tag]; return !ok })
			if err := r.Read(ctx, wanted, func(b segment.Block, data []byte) error {
				o.Loaded.Add(b.Size)
				return f(ids[b.Tag], data)
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// stored describes the table as the origin has it, or is nil if it has none.
func (s *Space) stored() *graph.Table {
	if o := s.home.Origin; o != nil {
		if step := o.Manifest.Graph.Step(s.step); step != nil {
			return step.Table(s.name)
		}
	}
	return nil
}

func (s *Space) replay(ctx context.Context, selected Selection, f func(id int64, block []byte) error) error {
	return s.fail(s.home.Origin.Replay(ctx, s.step, s.name, selected, f))
}

// sharesKeys selects the logs of each task that had some of this one's keys.
func (s *Space) sharesKeys(task *checkpoint.TaskState, _ int64) bool {
	return task.Groups.Overlaps(s.home.groups)
}

// reader returns a codec for the values of a stored table with one column, or
// nil if there is nothing to restore.
func reader[V any](s *Space, c *codec.Codec[V]) (*codec.Codec[V], error) {
	stored := s.stored()
	if stored == nil {
		return nil, nil
	}
	c, err := c.Reading(stored.Columns[0].Schema)
	return c, s.fail(err)
}

// restoreEach calls f with each value in the selected logs of a table of records.
// A value lasts for the call.
func restoreEach[V any](ctx context.Context, s *Space, t Type[V], selected Selection, f func(*V) error) error {
	values, err := reader(s, t.Codec)
	if values == nil {
		return err
	}
	var v V
	return s.replay(ctx, selected, func(_ int64, block []byte) (err error) {
		for len(block) > 0 && err == nil {
			if block, err = values.Decode(block, &v); err == nil {
				err = f(&v)
			}
		}
		return err
	})
}
