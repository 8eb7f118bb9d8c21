//go:build services

package file

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/testserver"
)

func TestS3(t *testing.T) {
	bucket := testserver.S3(t)
	t.Run("FolderBelongsToOneRunAndItsHeirs", func(t *testing.T) { testClaim(t, blob.Join(bucket, "claimed")) })
	t.Run("PartitionedOutputReadsBackOnce", func(t *testing.T) {
		dir := blob.Join(bucket, "out")
		sink := Sink(dir, format.Text()).Gzip().PartitionBy(func(s string) []string { return []string{s[:2]} })
		deliver(t, sink, "p", "a/1", "b?1", "a/2")
		deliver(t, sink, "p", "a/1", "b?1", "a/2")
		equal(t, read(t, Source(dir, format.Text())).items, []string{"a/1", "a/2", "b?1"})
		equal(t, read(t, Source(blob.Join(dir, "b*", "*.gz"), format.Text())).items, []string{"b?1"})
	})
	t.Run("LargeObjectIsReadInParts", func(t *testing.T) {
		var lines []string
		for i := range 20 {
			lines = append(lines, fmt.Sprint(i, strings.Repeat("x", 20<<10)))
		}
		deliver(t, Sink(blob.Join(bucket, "large"), format.Text()), "p", lines...)
		src := Source(blob.Join(bucket, "large", "part-p.txt"), format.Text())
		src.partSize = 100 << 10
		equal(t, read(t, src).items, lines)
		splits, err := src.Splits(t.Context())
		must(t, err)
		equal(t, splits[1].ID, "s3://bucket/large/part-p.txt@102400")
	})
	t.Run("MissingInputIsFatal", func(t *testing.T) {
		_, err := Source(blob.Join(bucket, "typo"), format.Text()).Splits(t.Context())
		wantFatal(t, err, "s3://bucket/typo")
	})
}
