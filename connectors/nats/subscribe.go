package nats

import (
	"context"
	"errors"

	natsgo "github.com/nats-io/nats.go"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/connectors/journal"
	"github.com/tideway/tideway/stream/driver"
)

func subscribe[T any](cfg Config, f format.Format[T]) driver.Source[Message[T]] {
	settings := journal.Config{Guarantee: driver.AtMostOnce, Invalid: errors.Join(cfg.validate(), framing.ValidateFor("a message", f))}
	return journal.Source(settings, envelope[T]{f}, func(ctx context.Context, in journal.Intake) error {
		return cfg.explain(cfg.receive(ctx, in))
	})
}

// receive journals a subscription's messages. It counts the times that it was cut
// off, and the messages that the client dropped while the journal was full.
func (c *Config) receive(ctx context.Context, in journal.Intake) error {
	conn, err := c.dial(natsgo.PermissionErrOnSubscribe(true), natsgo.ErrorHandler(func(*natsgo.Conn, *natsgo.Subscription, error) {}),
		natsgo.ReconnectHandler(func(*natsgo.Conn) { in.Count("gaps", 1) }))
	if err != nil {
		return err
	}
	defer conn.Close()
	sub, err := conn.QueueSubscribeSync(c.Subject, c.Queue)
	if err != nil {
		return err
	} else if err := conn.Flush(); err != nil { // A refusal must arrive before the wait begins.
		return err
	} else if in.Resumed() {
		in.Count("gaps", 1)
	}
	var record []byte
	for counted := 0; ; {
		msg, err := sub.NextMsgWithContext(ctx)
		if errors.Is(err, natsgo.ErrSlowConsumer) {
			var dropped int
			dropped, err = sub.Dropped()
			in.Count("dropped", int64(dropped-counted))
			counted = dropped
		} else if err == nil {
			record = append(appendHead(record[:0], msg.Subject, msg.Header), msg.Data...)
			err = in.Add(ctx, record)
		}
		if err != nil {
			return err
		}
	}
}
