package main

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/tideway/tideway/jobs/nexmark/oracle"
	"github.com/tideway/tideway/runtime/process"
	"github.com/tideway/tideway/state"
	"github.com/tideway/tideway/stream"
)

var memory = flag.Int64("memory", state.DefaultMemory(), "bytes of state to keep in memory")

// BenchmarkQueries is for profiles. An operation is an event, so give a count:
// -bench Queries/q5 -benchtime 50000000x.
func BenchmarkQueries(b *testing.B) {
	process.LimitMemory(*memory)
	for _, name := range oracle.Queries() {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			if err := stream.Run(b.Context(), name, stream.Config{Storage: filepath.Join(dir, "storage"), Memory: *memory}, func(job *stream.Job) {
				build(input{events: &events{1, int64(b.N)}, job: job}, queries[name], filepath.Join(dir, "output"))
			}); err != nil {
				b.Fatal(err)
			}
		})
	}
}
