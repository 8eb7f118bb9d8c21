package nats

import (
	"maps"
	"slices"

	natsgo "github.com/nats-io/nats.go"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/broker"
)

// An envelope is the format of messages in the journal and the outbox: the subject,
// each header's name and value, a nil field, and the data.
type envelope[T any] struct{ format format.Format[T] }

func (e envelope[T]) Append(dst []byte, m Message[T]) ([]byte, error) {
	return e.format.Append(appendHead(dst, m.Subject, m.Headers), m.Value)
}

func (e envelope[T]) Decode(src []byte, m *Message[T]) error {
	msg := restore(src)
	m.Subject, m.Headers = msg.Subject, msg.Header
	return e.format.Decode(msg.Data, &m.Value)
}

func appendHead(dst []byte, subject string, headers map[string][]string) []byte {
	if dst = broker.AppendText(dst, subject); len(headers) > 0 {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			for _, value := range headers[name] {
				dst = broker.AppendText(broker.AppendText(dst, name), value)
			}
		}
	}
	return broker.AppendBytes(dst, nil)
}

// restore reads an envelope. The message's data shares its memory.
func restore(s broker.Stored) (msg natsgo.Msg) {
	msg.Subject = string(s.Field())
	for name := s.Field(); name != nil; name = s.Field() {
		if msg.Header == nil {
			msg.Header = natsgo.Header{}
		}
		msg.Header.Add(string(name), string(s.Field()))
	}
	msg.Data = s
	return msg
}
