package blob

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tideway/tideway/internal/pause"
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
		if !pause.For(ctx, pace.NextBackOff()) {
			return err
		}
	}
}

// Lasting reports whether err is one that waiting will not mend.
func Lasting(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrInvalid) ||
		errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EROFS)
}

// Patient returns a store that makes every call through [Persist].
func Patient(s Store) Store { return patient{s} }

type patient struct{ Store }

func (p patient) Put(ctx context.Context, name string, data []byte) error {
	return Persist(ctx, func(ctx context.Context) error { return p.Store.Put(ctx, name, data) })
}

func (p patient) Get(ctx context.Context, name string, off, n int64) (data []byte, err error) {
	err = Persist(ctx, func(ctx context.Context) error { data, err = p.Store.Get(ctx, name, off, n); return err })
	return data, err
}

func (p patient) List(ctx context.Context, folder string) (names []string, err error) {
	err = Persist(ctx, func(ctx context.Context) error { names, err = p.Store.List(ctx, folder); return err })
	return names, err
}

func (p patient) Delete(ctx context.Context, name string) error {
	return Persist(ctx, func(ctx context.Context) error { return p.Store.Delete(ctx, name) })
}
