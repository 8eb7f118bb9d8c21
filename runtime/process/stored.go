package process

import (
	"context"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
)

// StoredRun looks for a direct run in a storage folder, which may be in use. It
// returns the run's own folder with its newest checkpoint, or a zero Ref if it has
// committed none.
func StoredRun(ctx context.Context, storage string) (o checkpoint.Origin, found bool, err error) {
	var h home
	if h.store, err = blob.Open(storage); err != nil {
		return o, false, err
	} else if h.head, err = h.read(ctx); err != nil || h.Run == "" {
		return o, false, err
	} else if newest := h.origin(new(Config)); newest != nil {
		return *newest, true, nil
	}
	return checkpoint.Origin{Location: blob.Join(h.store.URL(), h.Run)}, true, nil
}
