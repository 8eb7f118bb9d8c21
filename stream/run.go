package stream

import (
	"context"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/plan"
	"github.com/tideway/tideway/runtime/process"
)

// Config is the settings of [Run]. Its zero value is safe. See [process.Config].
type Config = process.Config

// Status is what Config.Watch is told of a run. See [process.Status].
type Status = process.Status

// ErrSuspended is wrapped by the error of a [Run] whose context ended.
var ErrSuspended = process.ErrSuspended

// Run builds a job and runs it in this process, until its input ends or ctx does.
// Then it suspends at a checkpoint, and the same call resumes it. It touches no
// flag, signal or other global.
func Run(ctx context.Context, name string, cfg Config, build func(*Job)) error {
	program, err := compile(name, build)
	if err != nil {
		return err
	}
	return process.Direct(ctx, program, cfg)
}

// compile builds a job, and returns its program or all its mistakes.
func compile(name string, build func(*Job)) (*runtime.Program, error) {
	b := plan.New(name, false)
	build((*Job)(b))
	return b.Finish()
}
