package websocket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/connectors/internal/web"
	"github.com/tideway/tideway/stream/driver"
)

// A Receiver is a server that takes messages.
type Receiver struct {
	Client Client
	// MaxBytes is the longest record that it takes: a longer one is a dead letter.
	// Zero is 4 MiB.
	MaxBytes int64
	// Wrap, if set, makes the message of a record and its id, which is the same
	// whenever the record is sent.
	Wrap func(id string, record []byte) []byte
}

// confirmAfter is how long records are sent, at most, before a ping asks after them.
const confirmAfter = time.Second

// Sink sends each record as a message, over one connection for each process. Records
// wait in the outbox while there is none. It is at least once: a record counts as
// delivered when the receiver has answered a later ping, and is sent again otherwise.
func Sink[T any](to Receiver, f format.Format[T], cfg driver.SinkConfig) driver.Sink[T] {
	s := &sink[T]{Receiver: to, format: f, config: web.Repeating(cfg)}
	s.peer, s.err = web.NewPeer(to.Client, "ws")
	if s.err = cmp.Or(s.err, web.CheckMaxBytes(to.MaxBytes), framing.ValidateFor("a message", f)); s.err != nil {
		return s
	}
	if s.layout = framing.Of(f); cfg.Batch > 1 {
		s.err = errors.New("a message carries one record: leave Batch out")
	}
	return s
}

type sink[T any] struct {
	Receiver
	format format.Format[T]
	config driver.SinkConfig
	peer   *web.Peer
	layout framing.Layout[T]
	err    error

	// mu is held for a whole delivery.
	mu   sync.Mutex
	conn *websocket.Conn
	// ended is closed once conn has ended, for the reason why.
	ended chan struct{}
	why   error
}

func (s *sink[T]) Validate() error           { return s.err }
func (s *sink[T]) Config() driver.SinkConfig { return s.config }
func (s *sink[T]) Shape() string             { return s.layout.Shape }
func (s *sink[T]) Show(record []byte) string { return string(record) }

func (s *sink[T]) Encode(dst []byte, v T) ([]byte, error) {
	out, err := s.format.Append(dst, v)
	if n, limit := int64(len(out)-len(dst)), cmp.Or(s.MaxBytes, web.DefaultMaxBytes); err == nil && n > limit {
		return dst, fmt.Errorf("it takes %d bytes, and the receiver's MaxBytes is %d", n, limit)
	}
	return out, err
}

func (s *sink[T]) Deliver(ctx context.Context, p *driver.Parcel[[]byte]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.connect(ctx); err != nil {
		return s.peer.Explain(err)
	}
	err := s.send(ctx, s.conn, p)
	if err != nil {
		if s.disconnect(); websocket.CloseStatus(s.why) >= 0 && !driver.IsFatal(err) {
			err = s.why
		}
	}
	return s.peer.Explain(err)
}

func (s *sink[T]) connect(ctx context.Context) (err error) {
	if s.conn != nil {
		select {
		case <-s.ended:
			s.disconnect()
		default:
			return nil
		}
	}
	if s.conn, err = dial(ctx, s.peer); err != nil {
		return err
	}
	s.conn.SetReadLimit(-1)
	s.ended, s.why = make(chan struct{}), nil
	// Pongs come only to a connection that is read.
	go func(conn *websocket.Conn) {
		defer close(s.ended)
		defer hangUp(conn)
		for s.why == nil {
			var r io.Reader
			if _, r, s.why = conn.Reader(context.WithoutCancel(ctx)); s.why == nil {
				_, s.why = io.Copy(io.Discard, r)
			}
		}
	}(s.conn)
	return nil
}

func (s *sink[T]) disconnect() {
	hangUp(s.conn)
	<-s.ended
	s.conn = nil
}

func (s *sink[T]) send(ctx context.Context, conn *websocket.Conn, p *driver.Parcel[[]byte]) error {
	defer context.AfterFunc(ctx, func() { hangUp(conn) })()
	watch, writing, confirmed := time.AfterFunc(s.peer.Timeout, func() { hangUp(conn) }), context.WithoutCancel(ctx), time.Now()
	watch.Stop()
	return p.Each(func(i int, record []byte) error {
		if s.Wrap != nil {
			record = s.Wrap(web.RecordID(p, i), record)
		}
		kind := websocket.MessageBinary
		if s.layout.Text && utf8.Valid(record) {
			kind = websocket.MessageText
		}
		watch.Reset(s.peer.Timeout)
		err := conn.Write(writing, kind, record)
		if err == nil && (i == p.Len-1 || time.Since(confirmed) >= confirmAfter) {
			if err, confirmed = conn.Ping(writing), time.Now(); err == nil {
				p.MarkSent(i + 1)
			}
		}
		if !watch.Stop() && err != nil {
			return fmt.Errorf("it took no message or answered no ping for %v", s.peer.Timeout)
		}
		return err
	})
}

// Close says goodbye, so that the receiver counts no gap.
func (s *sink[T]) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		_ = s.conn.Close(websocket.StatusNormalClosure, "") // All that was sent has been confirmed.
		s.disconnect()
	}
	return nil
}
