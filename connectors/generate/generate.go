// Package generate is a source of computed records, for trials and benchmarks.
package generate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/tideway/tideway/stream/driver"
)

// Forever is the count of a source that never ends.
const Forever = math.MaxInt64

// Records is a source of numbered records, dealt over its splits in turn.
type Records[T any] struct {
	count, splits int64
	fill          func(i int64, v *T)
}

// Source returns the records numbered from 0 up to count, in 8 splits. fill sets a
// zero record, and must make the same one of the same number every time.
func Source[T any](count int64, fill func(i int64, v *T)) Records[T] {
	return Records[T]{count, 8, fill}
}

// In deals the records over some number of splits, which bounds how many tasks read.
func (r Records[T]) In(splits int) Records[T] {
	r.splits = int64(splits)
	return r
}

// Validate checks the settings.
func (r Records[T]) Validate() error {
	if r.count < 0 || r.splits < 1 || r.fill == nil {
		return errors.New("a generator needs a count of zero or more, at least one split, and a function")
	}
	return nil
}

// Bounded reports whether the count is other than Forever.
func (r Records[T]) Bounded() bool { return r.count != Forever }

// Splits names each split by its first record and its stride.
func (r Records[T]) Splits(context.Context) ([]driver.Split, error) {
	splits := make([]driver.Split, r.splits)
	for i := range splits {
		splits[i] = driver.Split{ID: fmt.Sprintf(splitForm, i, r.splits), Start: "0"}
		if r.Bounded() {
			splits[i].Size, splits[i].Version = r.length(int64(i)), strconv.FormatInt(r.count, 10)
		}
	}
	return splits, nil
}

const splitForm = "%d mod %d"

func (r Records[T]) length(first int64) int64 {
	if first >= r.count {
		return 0
	}
	return (r.count-first-1)/r.splits + 1
}

// Open reads a split from a position, which is the number of records it has given.
func (r Records[T]) Open(_ context.Context, split, pos string) (driver.Reader[T], error) {
	out := &reader[T]{Records: r}
	var stride int64
	_, err := fmt.Sscanf(split+" "+pos, splitForm+" %d", &out.first, &stride, &out.given)
	if err != nil || stride != r.splits {
		return nil, driver.Fatal(fmt.Errorf("the saved split is not one of this generator's %d: keep their number", r.splits))
	}
	return out, nil
}

type reader[T any] struct {
	Records[T]
	first, given int64
}

func (r *reader[T]) Read(_ context.Context, b *driver.Batch[T]) (pos string, err error) {
	left := max(0, r.length(r.first)-r.given)
	records := b.Extend(int(min(int64(b.Room()), left)), r.given)
	for n, i := 0, r.first+r.given*r.splits; n < len(records); n, i = n+1, i+r.splits {
		r.fill(i, &records[n])
	}
	if r.given += int64(len(records)); int64(len(records)) == left {
		err = io.EOF
	}
	return strconv.FormatInt(r.given, 10), err
}

func (r *reader[T]) Close() error { return nil }
