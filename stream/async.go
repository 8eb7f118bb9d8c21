package stream

import (
	"context"

	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/operator"
)

// AsyncConfig bounds the calls of [Async] over the whole job. Its zero value is safe.
//
//   - InFlight is the most calls at once; by default 64.
//   - Attempts is the most tries for a record, which then becomes a dead letter; zero tries for ever.
//   - PerSecond limits the tries; zero is no limit.
//   - Timeout ends the context of each try; by default after a minute.
//   - Unordered lets a result pass those of earlier records.
type AsyncConfig = operator.AsyncConfig

// Async replaces each record with the result of a call to an outside service, with
// many calls in flight. An error is retried, with growing pauses. Records that wait
// for their call are saved in checkpoints, so f runs at least once for each, and
// its result is passed on exactly once.
func Async[T, O any](in Stream[T], name string, cfg AsyncConfig, f func(context.Context, T) (O, error)) Stream[O] {
	n := in.builder().Named("async", name)
	needsFunctions(n, f != nil)
	if cfg.InFlight < 0 || cfg.Attempts < 0 || !(cfg.PerSecond >= 0) || cfg.Timeout < 0 {
		n.Problem("its config has a negative limit: use zero for the default")
	}
	addHeldTable[T](n)
	return then(in, n, func(t *runtime.Task, out runtime.Output[O]) runtime.Output[T] {
		return operator.Async(t, name, cfg, f, out)
	})
}
