package inspect

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/runtime/aggregate"
	"github.com/tideway/tideway/runtime/window"
)

// A Window is one of a key's open windows. Value is its aggregate so far, or an
// object of several. One that only the job's code can merge or finish, such as a
// Fold, is {"partials": [...]}: its accumulators as they are stored.
type Window struct {
	Start Time            `json:"start"`
	End   Time            `json:"end"`
	Value json.RawMessage `json:"value"`
}

// A partial is what one block has for one key: an encoded accumulator for each
// column, end to end.
type partial struct {
	pane int64
	accs []byte
}

// A span is an open window and the partials that it is made of.
type span struct {
	window.Span
	partials []partial
}

// windowed loads the panes of the keys that only picks, and visits those with an open window.
func (r *reader) windowed(ctx context.Context, only filter, f visitor) error {
	table, byKey := &r.step.Tables[0], map[string][]partial{}
	if err := r.replay(ctx, table.Name, nil, func(pane int64, block []byte) error {
		return gather(byKey, pane, block, len(table.Columns), only)
	}); err != nil {
		return err
	}
	grid, sessions, gridErr := parseShape(r.step.Shape)
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		partials, columns := byKey[key], table.Columns
		slices.SortStableFunc(partials, func(a, b partial) int { return cmp.Compare(a.pane, b.pane) })
		var open []span
		var err error
		if sessions {
			if open, err = openSessions(partials, grid.Size, r.watermark); err != nil {
				return err
			} else if columns = columns[1:]; len(open) == 0 {
				continue
			}
		}
		if err := f(func() (e Entry, err error) {
			if gridErr != nil {
				return e, gridErr
			} else if !sessions {
				open = openWindows(partials, grid, r.watermark)
			}
			if e.Key, err = toJSON(table.Key, []byte(key)); err == nil {
				e.Windows, err = renderWindows(columns, open)
			}
			return e, err
		}); err != nil {
			return err
		}
	}
	return nil
}

// gather adds the keys that only picks from a block, as state.Partials draws it.
func gather(byKey map[string][]partial, pane int64, block []byte, columns int, only filter) (err error) {
	count, n := binary.Uvarint(block)
	if n <= 0 || count > uint64(len(block)) {
		return errMalformed
	}
	block = block[n:]
	keys, accs := make([][]byte, count), make([][]byte, count)
	for i := range keys {
		if keys[i], block, err = cut(block); err != nil {
			return err
		} else if !only(keys[i]) {
			keys[i] = nil
		}
	}
	for range columns {
		const length = 4
		block = block[min(length, len(block)):]
		for i := range keys {
			var acc []byte
			if acc, block, err = cut(block); err != nil {
				return err
			} else if keys[i] != nil {
				accs[i] = append(accs[i], acc...)
			}
		}
	}
	for i, key := range keys {
		if key != nil {
			byKey[string(key)] = append(byKey[string(key)], partial{pane, accs[i]})
		}
	}
	return nil
}

// shapes matches what stream.Windows.String writes. Those words never change, since
// state restores only into a step of the same shape.
var shapes = regexp.MustCompile(`^(sessions with a gap|tumbling windows|windows) of (\S+)(?: every (\S+))?(?: in (.*?))?(?: by the clock)?$`)

func parseShape(shape string) (grid window.Grid, sessions bool, err error) {
	if shape == "the global window" {
		return grid, false, nil
	}
	m := shapes.FindStringSubmatch(shape)
	if m == nil {
		return grid, false, fmt.Errorf("it has %s, which this version does not know", shape)
	}
	size, err := time.ParseDuration(m[2])
	slide, failed := time.ParseDuration(cmp.Or(m[3], m[2]))
	if grid.Size, grid.Slide, err = int64(size), int64(slide), cmp.Or(err, failed); err == nil && m[4] != "" {
		grid.Zone, err = time.LoadLocation(m[4])
	}
	if err != nil {
		err = fmt.Errorf("cannot lay out its %s: %w", shape, err)
	}
	return grid, m[1] == "sessions with a gap", err
}

// openWindows returns the windows that end after a watermark and hold a partial.
func openWindows(partials []partial, grid window.Grid, closed int64) (open []span) {
	for len(partials) > 0 {
		w := grid.First(max(partials[0].pane, closed))
		if w.Start > partials[0].pane {
			partials = partials[1:]
			continue
		}
		n, _ := slices.BinarySearchFunc(partials, w.End, func(p partial, end int64) int { return cmp.Compare(p.pane, end) })
		if open, closed = append(open, span{w, partials[:n]}), w.End; w == window.Forever {
			break
		}
	}
	return open
}

// openSessions joins a key's panes into sessions, and takes the extents off their
// partials. A pane still has the keys that were emitted or carried into the next.
func openSessions(partials []partial, gap, closed int64) (open []span, err error) {
	for len(partials) > 0 {
		var extents [][]byte
		n := 0
		for ; n < len(partials) && partials[n].pane == partials[0].pane; n++ {
			var extent []byte
			if extent, partials[n].accs, err = cut(partials[n].accs); err != nil {
				return nil, err
			}
			extents = append(extents, extent)
		}
		e, err := aggregate.StoredExtent(extents)
		switch last := len(open) - 1; {
		case err != nil:
			return nil, err
		case e.Last+gap <= closed:
		case last >= 0 && e.First < open[last].End:
			open[last].End, open[last].partials = max(open[last].End, e.Last+gap), append(open[last].partials, partials[:n]...)
		default:
			open = append(open, span{window.Span{Start: e.First, End: e.Last + gap}, partials[:n:n]})
		}
		partials = partials[n:]
	}
	return open, nil
}

func renderWindows(columns []graph.Column, open []span) ([]Window, error) {
	windows := make([]Window, len(open))
	for i, w := range open {
		values, rest := map[string]json.RawMessage{}, slices.Clone(w.partials)
		var err error
		for _, c := range columns {
			accs := make([][]byte, len(rest))
			for n := 0; n < len(rest) && err == nil; n++ {
				accs[n], rest[n].accs, err = cut(rest[n].accs)
			}
			if err == nil {
				values[c.Name], err = renderColumn(c, accs)
			}
		}
		value, alone := values["value"]
		if err == nil && (!alone || len(values) > 1) {
			value, err = marshal(values)
		}
		if err != nil {
			return nil, err
		}
		windows[i] = Window{Time(w.Start), Time(w.End), value}
	}
	return windows, nil
}

func renderColumn(c graph.Column, accs [][]byte) (json.RawMessage, error) {
	text, err := aggregate.Stored(c, accs)
	switch {
	case err != nil:
		return nil, err
	case c.Kind == "collection" || c.Kind == "join input":
		var records []timed
		if err := json.Unmarshal(text, &records); err != nil {
			return nil, err
		}
		return marshal(inOrder(records))
	case text != nil:
		return text, nil
	}
	partials := make([]json.RawMessage, len(accs))
	for i, acc := range accs {
		if partials[i], err = toJSON(c.Schema, acc); err != nil {
			return nil, err
		}
	}
	return marshal(map[string][]json.RawMessage{"partials": partials})
}
