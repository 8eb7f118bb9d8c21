package nats

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	natsgo "github.com/nats-io/nats.go"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

// chunkSize is about the most that is sent before the server has to answer.
const chunkSize = 1 << 20

// An Output is a sink that publishes messages. Make one with [Sink].
type Output[T any] struct {
	*server
	envelope envelope[T]
	wild     bool
}

// Sink publishes to a Stream exactly once, and notes what it has written in the
// key-value bucket "tideway-marks". With no Stream, each message reaches the server
// at least once, and goes to those who subscribe at that moment. Either way it has
// a Nats-Msg-Id, which is the same if it is sent again.
func Sink[T any](cfg Config, f format.Format[T]) Output[T] {
	return Output[T]{&server{cfg: cfg}, envelope[T]{f}, !matches(">", cfg.Subject, false)}
}

// Validate reports settings that cannot work.
func (out Output[T]) Validate() error {
	if out.cfg.Subject == "" {
		return errors.New("a NATS sink needs a subject; give one with wildcards to use each message's own")
	}
	return errors.Join(out.cfg.validate(), framing.ValidateFor("a message", out.envelope.format))
}

// Config returns Config.Delivery, and says that core NATS may repeat.
func (out Output[T]) Config() driver.SinkConfig {
	cfg := out.cfg.Delivery
	cfg.Repeats = cfg.Repeats || out.cfg.Stream == ""
	return cfg
}

// Prepare refuses a wrong login, and a stream that is missing or has other subjects.
func (out Output[T]) Prepare(ctx context.Context, _ driver.Run) error {
	return broker.Probe(ctx, func(ctx context.Context) (err error) {
		if out.cfg.Stream == "" {
			_, err = out.connect()
		} else {
			_, err = out.openStream(ctx)
		}
		return out.cfg.explain(err)
	})
}

// Encode appends m's stored form.
func (out Output[T]) Encode(dst []byte, m Message[T]) ([]byte, error) {
	// A server cuts off a client whose line of protocol is over 4 KiB.
	const longestSubject = 3 << 10
	if !out.wild {
		m.Subject = out.cfg.Subject
	} else if len(m.Subject) > longestSubject || !matches(out.cfg.Subject, m.Subject, false) {
		return dst, fmt.Errorf("its Subject must match %s, with no spaces or wildcards, in at most %d bytes", out.cfg.Subject, longestSubject)
	}
	m.Headers = maps.Clone(m.Headers)
	for name, values := range m.Headers {
		if strings.HasPrefix(strings.ToLower(name), "nats-") {
			delete(m.Headers, name)
		} else if name == "" || strings.ContainsFunc(name, notInName) || slices.ContainsFunc(values, func(v string) bool { return strings.ContainsAny(v, "\r\n") }) {
			return dst, fmt.Errorf("its header %q must have a name as in HTTP, and no line break", name)
		}
	}
	return out.envelope.Append(dst, m)
}

func notInName(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// Shape names the stored form.
func (Output[T]) Shape() string { return "NATS messages" }

// Show renders a stored message's data.
func (Output[T]) Show(record []byte) string { return string(restore(record).Data) }

// Deliver publishes a parcel.
func (out Output[T]) Deliver(ctx context.Context, p *driver.Parcel[[]byte]) error {
	if out.cfg.Stream == "" {
		return out.cfg.explain(broker.Chunks(ctx, p, chunkSize, out.publish))
	}
	return out.cfg.explain(out.store(ctx, p))
}

// messages returns a chunk's messages, with nil for each that is rejected as too large.
func messages(c broker.Chunk, most int64) []*natsgo.Msg {
	const headerLine, headerFrame = len(": \r\n"), len("NATS/1.0\r\n\r\n")
	all := make([]*natsgo.Msg, len(c.Records))
	for i, record := range c.Records {
		msg := restore(record)
		if msg.Header == nil {
			msg.Header = natsgo.Header{}
		}
		msg.Header.Set(natsgo.MsgIdHdr, messageID(c.ID, c.First+i))
		size := len(msg.Subject) + headerFrame + len(msg.Data)
		for name, values := range msg.Header {
			for _, value := range values {
				size += len(name) + len(value) + headerLine
			}
		}
		if int64(size) > most {
			c.Reject(c.First+i, fmt.Errorf("it takes %d bytes with its subject and headers, and the server takes %d", size, most))
		} else {
			all[i] = &msg
		}
	}
	return all
}

// messageID is the Nats-Msg-Id of a parcel's record, the same whenever it is sent.
func messageID(parcel string, i int) string { return parcel + "-" + strconv.Itoa(i) }

// publish sends a chunk to core NATS. The answer to a flush shows that the server
// has all that came before it on the same connection.
func (s *server) publish(ctx context.Context, c broker.Chunk) error {
	conn, err := s.connect()
	if err != nil {
		return err
	}
	reconnects := conn.Stats().Reconnects
	for _, msg := range messages(c, conn.MaxPayload()) {
		if msg != nil && err == nil {
			err = conn.PublishMsg(msg)
		}
	}
	if err != nil {
		return err
	} else if err := conn.FlushWithContext(ctx); err != nil {
		return err
	} else if err := conn.LastError(); errors.Is(err, natsgo.ErrPermissionViolation) {
		return err
	} else if conn.Stats().Reconnects != reconnects {
		return natsgo.ErrDisconnected
	}
	return nil
}
