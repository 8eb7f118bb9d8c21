package engine

import (
	"flag"
	"log"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// binaries is the folder for the jobs that are built.
var binaries string

// TestMain fails if any attempt or run, however it ended, has left a goroutine behind.
func TestMain(m *testing.M) {
	// The tests mostly wait for storage, so more run at once than there are cores.
	err := flag.Set("test.parallel", "4")
	if err == nil {
		binaries, err = os.MkdirTemp("", "tideway-engine-")
	}
	if err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(binaries)
		os.Exit(code)
	}))
}
