package operator

import (
	"math"
	"slices"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/radix"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/runtime/window"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// A Windowing is an aggregate over windows. It runs in two halves: Combine, before
// the shuffle, and Windows after it.
type Windowing[K comparable, T, R any] struct {
	Keying[K, T]
	Def  aggregate.Def[T, R]
	Grid window.Grid
	// Sessions makes Grid's panes those of sessions, with its size as their gap.
	// Def must then have extents.
	Sessions bool
	// Prompt is set if open windows are watched, so partials must not linger.
	Prompt bool
}

const panesTable = "panes"

// Table describes the step's state.
func (w *Windowing[K, T, R]) Table() graph.Table {
	return graph.Table{Name: panesTable, Layout: graph.Panes, Key: w.Keys.Codec.Schema(), Columns: w.Def.Columns}
}

// Deadline is the watermark at which a record would change a result.
func (w *Windowing[K, T, R]) Deadline(at int64) int64 {
	if w.Sessions {
		return Strict(at)
	}
	if first := w.Grid.First(at); first.Has(at) {
		return first.End
	}
	return watermark.End
}

// A combiner aggregates by key and pane, and sends the partials to the keys'
// owners when a watermark or a barrier needs them there. A hot key then costs
// its owner nothing. It keeps no state past a barrier.
type combiner[K comparable, T, R any] struct {
	*Windowing[K, T, R]
	task   *runtime.Task
	outlet *shuffle.Outlet
	keyer  *keyer[K, T]

	cells   state.Index[cell[K], struct{}]
	shape   *codec.Shape[state.Entry[cell[K], struct{}]]
	accs    aggregate.Accs[T, R]
	columns []state.Column
	rows    aggregate.Rows[T]
	// earliest is the least time held, of so many records.
	earliest int64
	records  int
	// aside counts down the records to pass on uncombined.
	aside     int
	watermark int64

	pane     window.Span
	inWindow selection[T]
	batch    []cell[K]
	loose    []state.Entry[cell[K], struct{}]
	slots    []int32
	all      counting
	keys     []K
	sorter   radix.Sorter
}

type cell[K comparable] struct {
	key  K
	pane int64
}

// maxCells keeps the combiner's table within the processor's cache.
const maxCells = 96 << 10

// Combine opens the edge into a Windowing.
func Combine[K comparable, T, R any](t *runtime.Task, w *Windowing[K, T, R], edge *runtime.Edge) runtime.Output[T] {
	c := &combiner[K, T, R]{
		Windowing: w, task: t, outlet: t.Outlet(edge), keyer: newKeyer(t, w.Keying), accs: w.Def.New(),
		shape: codec.ShapeOf[state.Entry[cell[K], struct{}]](), earliest: watermark.End, watermark: watermark.Start,
	}
	c.columns = c.accs.Columns()
	t.Add(c)
	return c
}

func (c *combiner[K, T, R]) Restore() error { return nil }

func (c *combiner[K, T, R]) Push(b *shuffle.Batch[T]) error {
	if b = c.withoutGaps(b); b.Len() == 0 {
		return nil
	}
	first, last := int64(watermark.Start), int64(watermark.Start)
	if c.Grid.Size != 0 {
		first, last = bounds(b.Times)
	}
	if !c.pane.Has(first) {
		c.pane = c.Grid.Pane(first)
	}
	onePane := c.pane.Has(last)
	c.earliest = min(c.earliest, first)
	if onePane && c.Keys.Shape.Size() == 0 && c.aside <= 0 {
		return c.pushUnkeyed(b)
	}
	b, keys, hashes, err := c.keyer.keys(b)
	if err != nil {
		return err
	}
	c.place(keys, hashes, b.Times, onePane)
	if c.aside > 0 {
		return c.pushAside(b, hashes)
	}
	c.slots = resized(c.slots, b.Len())
	c.cells.Number(c.batch, hashes, c.slots)
	return c.add(b)
}

func bounds(times []int64) (first, last int64) {
	first, last = math.MaxInt64, math.MinInt64
	for _, t := range times {
		first, last = min(first, t), max(last, t)
	}
	return first, last
}

// withoutGaps drops the records that lie between jumping windows.
func (c *combiner[K, T, R]) withoutGaps(b *shuffle.Batch[T]) *shuffle.Batch[T] {
	if c.Grid.Slide <= c.Grid.Size {
		return b
	}
	c.inWindow.picks = c.inWindow.picks[:0]
	for i, at := range b.Times {
		if c.Grid.First(at).Has(at) {
			c.inWindow.picks = append(c.inWindow.picks, int32(i))
		}
	}
	return c.inWindow.of(b)
}

// place sets c.batch to the records' cells, and mixes their panes into their hashes.
func (c *combiner[K, T, R]) place(keys []K, hashes []uint64, times []int64, onePane bool) {
	c.batch = resized(c.batch, len(keys))
	cells, hashes, times := c.batch, hashes[:len(keys)], times[:len(keys)]
	switch {
	case onePane:
		for i, key := range keys {
			cells[i], hashes[i] = cell[K]{key, c.pane.Start}, mix(hashes[i], c.pane.Start)
		}
	case c.Grid.Even():
		for i, key := range keys {
			pane := window.Floor(times[i], c.Grid.Slide)
			cells[i], hashes[i] = cell[K]{key, pane}, mix(hashes[i], pane)
		}
	default:
		for i, key := range keys {
			if !c.pane.Has(times[i]) {
				c.pane = c.Grid.Pane(times[i])
			}
			cells[i], hashes[i] = cell[K]{key, c.pane.Start}, mix(hashes[i], c.pane.Start)
		}
	}
}

// mix leaves the top bits, which pick the key's group, as they are.
func mix(hash uint64, pane int64) uint64 { return hash ^ uint64(pane)*0x9E3779B97F4A7C15>>16 }

// pushUnkeyed spares a batch of the one key and one pane all but one look-up.
func (c *combiner[K, T, R]) pushUnkeyed(b *shuffle.Batch[T]) error {
	var key K
	c.batch, c.slots = append(c.batch[:0], cell[K]{key, c.pane.Start}), resized(c.slots, 1)
	c.cells.Number(c.batch, []uint64{mix(c.Keys.Hash(key), c.pane.Start)}, c.slots)
	c.slots = filled(c.slots, b.Len(), c.slots[0])
	return c.add(b)
}

// pushAside gives each record a slot of its own, and sends them at once.
func (c *combiner[K, T, R]) pushAside(b *shuffle.Batch[T], hashes []uint64) error {
	c.loose = resized(c.loose, b.Len())
	for i := range c.loose {
		c.loose[i].Key, c.loose[i].Hash = c.batch[i], hashes[i]
	}
	c.aside -= b.Len()
	if err := c.fold(b, c.all.upTo(b.Len()), c.loose); err != nil {
		return err
	}
	return c.send(c.loose)
}

func (c *combiner[K, T, R]) add(b *shuffle.Batch[T]) error {
	c.records += b.Len()
	if err := c.fold(b, c.slots, c.cells.Entries); err != nil {
		return err
	}
	limit, bytes := int64(2*c.task.State.SegmentSize()), c.bytes()
	if n := cap(c.cells.Entries); len(c.cells.Entries)+shuffle.MaxBatch > n {
		// The next batch may double the table.
		if bytes += 2 * c.cells.Bytes(c.shape); n >= maxCells {
			return c.empty()
		}
	}
	if bytes <= limit {
		return nil
	}
	err := c.empty()
	// Its slices keep their size when emptied. If they leave no room, it takes new ones.
	if c.bytes() > limit*3/4 {
		c.cells, c.accs = state.Index[cell[K], struct{}]{}, c.Def.New()
		c.columns = c.accs.Columns()
	}
	return err
}

func (c *combiner[K, T, R]) bytes() int64 {
	bytes := c.cells.Bytes(c.shape) + state.SampleHeap(c.cells.Entries, c.shape)
	for _, column := range c.columns {
		bytes += column.Bytes()
	}
	return bytes
}

func (c *combiner[K, T, R]) fold(b *shuffle.Batch[T], slots []int32, cells []state.Entry[cell[K], struct{}]) error {
	for _, column := range c.columns {
		column.Resize(len(cells))
	}
	c.rows = aggregate.Rows[T]{Slots: slots, Items: b.Items, Times: b.Times}
	if err := runtime.Catch(func() error { c.accs.Add(&c.rows); return nil }); err != nil {
		return blame(c.Step, cells[c.rows.Slot].Key.key, err)
	}
	return nil
}

// empty sends the table. If its keys barely repeated, the combiner steps aside
// for a good while before it tries again.
func (c *combiner[K, T, R]) empty() error {
	const enough, while = 8 << 10, 32
	if c.records >= enough && len(c.cells.Entries) > c.records*7/8 {
		c.aside = while * c.records
	}
	err := c.send(c.cells.Entries)
	c.cells.Reset()
	return err
}

// send passes on cells, as a block for each owner and pane, and empties their slots.
func (c *combiner[K, T, R]) send(cells []state.Entry[cell[K], struct{}]) error {
	owners := c.outlet.Len()
	first, unit := c.Grid.Pane(c.earliest).Start, uint64(c.Grid.Unit())
	for i := range cells {
		c.sorter.Add(uint64(cells[i].Key.pane-first)/unit*uint64(owners) + uint64(keygroup.Owner(cells[i].Hash, owners)))
	}
	size := 16 // bytes to a cell, as of the last block
	for order := c.sorter.Order(); len(order) > 0; {
		pane, to := cells[order[0]].Key.pane, keygroup.Owner(cells[order[0]].Hash, owners)
		most := min(len(order), max(1, c.outlet.Room(to)/size), 2*shuffle.MaxBatch)
		c.keys = slices.Grow(c.keys[:0], most)
		for _, slot := range order[:most] {
			e := &cells[slot]
			if e.Key.pane != pane || keygroup.Owner(e.Hash, owners) != to {
				break
			}
			c.keys = append(c.keys, e.Key.key)
		}
		n := len(c.keys)
		block, err := state.AppendPartials(shuffle.Buffer(n*size), c.Keys, c.keys, c.columns, order[:n])
		if err != nil {
			return blame(c.Step, c.keys[0], err)
		}
		order, size = order[n:], len(block)/n+1
		if err := c.outlet.Send(to, pane, block); err != nil {
			return err
		}
	}
	for _, column := range c.columns {
		column.Resize(0)
	}
	c.earliest, c.records = watermark.End, 0
	return nil
}

func (c *combiner[K, T, R]) Advance(w int64) error {
	c.watermark = w
	return nil
}

func (c *combiner[K, T, R]) Flush() error {
	if len(c.cells.Entries) > 0 && (c.Prompt || c.watermark >= c.Deadline(c.earliest)) {
		if err := c.empty(); err != nil {
			return err
		}
	}
	err := c.outlet.Advance(c.watermark)
	c.outlet.Flush()
	return err
}

func (c *combiner[K, T, R]) Checkpoint(ack *runtime.Ack) (err error) {
	if len(c.cells.Entries) > 0 {
		err = c.empty()
	}
	c.outlet.Barrier(ack.Value())
	return err
}
