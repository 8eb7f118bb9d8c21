//go:build services && linux

package chaos

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/stream"
)

func TestAJobThatOutgrowsItsDiskStopsSaysWhyAndGoesOnOnceThereIsRoom(t *testing.T) {
	t.Log("seed", *seed)
	storage, files := newDisk(t, t.TempDir()), t.TempDir()
	r := &rig{T: t, direct: string(storage)}
	r.watch(fileSink(files))
	r.start(r.direct, 1)
	r.succeed("submit", binary("job"), "--checkpoint-interval", "200ms", "--", "--seed", fmt.Sprint(*seed), "--rate", "300", "--files", files)

	// Spilling stops with 128 MiB free, so this leaves room for 4.
	state := r.Workers[0].Data
	must(t, disk(state).resize(int64(used(state))+132*mib))
	j, _ := r.until("a failure", func(j *wire.Job, _ wire.Details) error { return unless(len(j.Failures) > 0, "there is none") })
	if said := j.Failures[0].Message; !strings.Contains(said, "the disk of "+state) || !strings.Contains(said, "free some space, or raise --memory") {
		t.Fatalf("the job failed with: %s", said)
	}
	must(t, disk(state).resize(diskSize))
	r.awaitOutput()

	// This storage is a folder, where the other test's is S3.
	free := storage.fill(t)
	r.until("word of the full storage", func(*wire.Job, wire.Details) error {
		return unless(strings.Contains(r.Logs(mib), "no space left on device"), "the logs have none")
	})
	free()
	r.awaitOutput()
	r.account()
}

func TestADiskThatAnotherProgramFillsIsAnErrorAndNoCrash(t *testing.T) {
	const size, after = 1 << 10, 20_000
	storage := newDisk(t, t.TempDir())
	var spilled float64
	cfg := stream.Config{Storage: string(storage), Parallelism: 1, Memory: mib, CheckpointInterval: time.Hour}
	err := stream.Run(t.Context(), "job", cfg, func(job *stream.Job) {
		numbers := stream.Read(job, "numbers", generate.Source(3*after, func(i int64, n *int64) { *n = i }).In(1))
		// The task itself fills the disk, so it is between two spills.
		hoard := func(held *[]byte, _ *stream.Context[int64, int], n int64) error {
			if *held = make([]byte, size); n == after {
				spilled = used(filepath.Join(string(storage), "badger"))
				storage.fill(t)
			}
			return nil
		}
		none := stream.Process(stream.KeyBy(numbers, func(n int64) int64 { return n }), "hoard", hoard, nil)
		stream.Write(none, "none", stream.SinkFunc(stream.SinkConfig{}, func(context.Context, *stream.Parcel[int]) error { return nil }))
	})
	if text := fmt.Sprint(err); spilled < mib || !strings.Contains(text, "free some space") || strings.Count(text, `state of "hoard"`) != 1 {
		t.Errorf("with %.0f bytes spilled, got: %v", spilled, err)
	}
}
