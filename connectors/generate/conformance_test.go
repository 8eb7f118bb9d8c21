package generate_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

func TestSourceConforms(t *testing.T) {
	var count int64
	streamtest.CheckSource(t, streamtest.SourceTrial[int]{
		Source: func() stream.Source[int] { return generate.Source(count, func(i int64, v *int) { *v = int(i) }).In(3) },
		Add:    func(_ context.Context, _, to int) error { count = int64(to); return nil },
		Number: func(n int) int { return n },
		Split:  func(n int) string { return strconv.Itoa(n % 3) },
	})
}
