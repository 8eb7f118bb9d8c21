package broker

import (
	"context"
	"sync"
	"time"

	"github.com/tideway/tideway/stream/driver"
)

// Patience is how long a server may take over one request before it counts as down.
const Patience = 30 * time.Second

// A Link is a client that is made when first needed, so that building a job opens
// nothing. Its zero value is ready.
type Link[C any] struct {
	mu     sync.Mutex
	client *C
}

// Get returns the client, which dial makes if there is none.
func (l *Link[C]) Get(dial func() (*C, error)) (*C, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client != nil {
		return l.client, nil
	}
	client, err := dial()
	if err == nil {
		l.client = client
	}
	return client, err
}

// Close ends the client, if there is one. The next Get makes another.
func (l *Link[C]) Close(end func(*C)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client != nil {
		end(l.client)
		l.client = nil
	}
}

// Probe runs a check before a job starts, and returns only a fatal error: a
// destination that is merely down must not stop the job.
func Probe(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := check(ctx); driver.IsFatal(err) {
		return err
	}
	return nil
}
