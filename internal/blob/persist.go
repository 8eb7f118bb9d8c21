package blob

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// patience is how long storage may fail or hang before its caller gives up.
const patience = 3 * time.Minute

// Persist repeats a call to storage until it succeeds, for a few minutes. It
// gives up at once on what waiting will not mend.
func Persist(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pace := backoff.NewExponentialBackOff()
	pace.InitialInterval, pace.MaxInterval = 20*time.Millisecond, 5*time.Second
	for {
		err := call(ctx)
		if err == nil || ctx.Err() != nil || Lasting(err) {
			return err
		}
		slog.Warn("storage failed; trying again", "error", err)
		select {
		case <-time.After(pace.NextBackOff()):
		case <-ctx.Done():
			return err
		}
	}
}

// Lasting reports whether err is one that waiting will not mend.
func Lasting(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrInvalid) ||
		errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EROFS)
}
