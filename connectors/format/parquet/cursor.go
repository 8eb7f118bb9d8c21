package parquet

import (
	"errors"
	"fmt"
	"io"

	pq "github.com/parquet-go/parquet-go"

	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

// A cursor reads row groups. Its offsets are the file's row numbers.
type cursor[T any] struct {
	schema *pq.Schema
	groups []pq.RowGroup
	first  int64 // the row number of groups[0]
	at     int64
	rows   *pq.GenericReader[T] // of groups[0], or nil
}

func (t *table[T]) Open(in io.ReaderAt, size, from, to, at int64) (framing.Cursor[T], error) {
	c := &cursor[T]{schema: forReading(t.schema), at: at}
	return c, guard(func() error {
		file, err := pq.OpenFile(in, size, pq.SkipBloomFilters(true), pq.ReadBufferSize(256<<10))
		if err != nil {
			return err
		}
		if err := compatible(t.schema, file.Schema(), ""); err != nil {
			return driver.Fatal(err)
		}
		// A group lies where it would if all before it were packed tight, which
		// needs only sizes: writers disagree on the offsets that they record.
		var offset int64
		for i, group := range file.RowGroups() {
			if offset < from {
				c.first += group.NumRows()
			} else if to == 0 || offset < to {
				c.groups = append(c.groups, group)
			}
			for _, column := range file.Metadata().RowGroups[i].Columns {
				offset = min(offset+max(0, column.MetaData.TotalCompressedSize), size-1)
			}
		}
		c.at = max(c.at, c.first)
		return nil
	})
}

func (c *cursor[T]) Offset() int64 { return c.at }

func (c *cursor[T]) Read(b *driver.Batch[T]) error {
	for len(c.groups) > 0 && c.at >= c.first+c.groups[0].NumRows() {
		if c.rows != nil {
			if err := c.rows.Close(); err != nil {
				return err
			}
		}
		c.first, c.groups, c.rows = c.first+c.groups[0].NumRows(), c.groups[1:], nil
	}
	if len(c.groups) == 0 {
		return io.EOF
	}
	// Fresh records, since the library refills the slices and maps of used ones.
	records := make([]T, min(int64(b.Room()), c.first+c.groups[0].NumRows()-c.at))
	if err := guard(func() error { return c.fill(records) }); err != nil {
		return fmt.Errorf("row %d: %w", c.at, err)
	}
	copy(b.Extend(len(records), c.at), records)
	c.at += int64(len(records))
	return nil
}

func (c *cursor[T]) fill(records []T) error {
	if c.rows == nil {
		c.rows = pq.NewGenericRowGroupReader[T](c.groups[0], c.schema)
		if err := c.rows.SeekToRow(c.at - c.first); err != nil {
			return err
		}
	}
	switch n, err := c.rows.Read(records); {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case n < len(records):
		return io.ErrUnexpectedEOF
	}
	return nil
}
