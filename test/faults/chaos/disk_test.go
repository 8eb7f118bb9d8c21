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
	job := func(rate string) []string {
		return []string{"--", "--seed", fmt.Sprint(*seed), "--rate", rate, "--files", files}
	}

	state := disk(r.Workers[0].Data)
	must(t, state.resize(192*mib))
	said, err := r.tideway(append([]string{"submit", binary("job"), "--wait", "--checkpoint-interval", "1h"}, job("0")...)...)
	if err == nil || crash.MatchString(said) || !strings.Contains(said, "audit failed") || !strings.Contains(said, "free some space, or raise --memory") {
		t.Fatalf("got %v:\n%s", err, said)
	}
	must(t, state.resize(diskSize))
	r.succeed(append([]string{"submit", binary("job"), "--checkpoint-interval", "100ms"}, job("100")...)...)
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
	const size, after = 4 << 10, 4000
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
