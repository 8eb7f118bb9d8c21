package wire

import "context"

// Latest is a mailbox for messages of which only the newest matters.
type Latest[T any] chan T

// NewLatest returns an empty mailbox.
func NewLatest[T any]() Latest[T] { return make(Latest[T], 1) }

// Put replaces any unread message. It never waits.
func (l Latest[T]) Put(v T) {
	for {
		select {
		case l <- v:
			return
		default:
		}
		select {
		case <-l:
		default:
		}
	}
}

// Relay passes messages to send until it fails or ctx ends.
func (l Latest[T]) Relay(ctx context.Context, send func(T) error) error {
	for {
		select {
		case v := <-l:
			if err := send(v); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
