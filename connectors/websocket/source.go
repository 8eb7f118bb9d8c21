// Package websocket reads and writes WebSocket messages, one record in each.
//
// The protocol has no acknowledgements and no replay, so a source cannot tell what it
// missed while it had no connection. It counts each such gap, in the job's counter
// that is named for its step and "gaps".
package websocket

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/web"
	"github.com/tideway/tideway/connectors/journal"
	"github.com/tideway/tideway/stream/driver"
)

// A Server says where a source listens, and whom it lets in. It has a URL and, if
// they are wanted, a Token, TLS, Public, Origins, MaxBytes and JournalSize.
type Server = web.Server

// A Client says what to connect to. It has a URL and, if they are wanted, a Token,
// a Header, TLS and a Timeout.
type Client = web.Client

// A Feed is a server that sends messages.
type Feed struct {
	Client Client
	// Hello has text messages to send on each connection, such as a subscription.
	Hello []string
	// MaxBytes bounds a message: a longer one ends the connection. Zero is 4 MiB.
	MaxBytes int64
	// JournalSize is the bytes of unread records at which the source stops reading
	// from the connection. Zero is 1 GiB.
	JournalSize int64
}

const gaps = "gaps"

// Source connects to a feed, and again whenever the connection ends. It is at most
// once, and counts a gap for each connection after its first.
func Source[T any](feed Feed, f format.Format[T]) driver.Source[T] {
	peer, err := web.NewPeer(feed.Client, "ws")
	var connected atomic.Bool
	cfg := journal.Config{Size: feed.JournalSize, Guarantee: driver.AtMostOnce, Invalid: cmp.Or(err, web.CheckMaxBytes(feed.MaxBytes))}
	return journal.Source(cfg, f, func(ctx context.Context, in journal.Intake) error {
		conn, err := dial(ctx, peer)
		if err != nil {
			return peer.Explain(err)
		}
		defer hangUp(conn)
		if connected.Swap(true) || in.Resumed() {
			in.Count(gaps, 1)
		}
		for _, hello := range feed.Hello {
			if err := conn.Write(ctx, websocket.MessageText, []byte(hello)); err != nil {
				return peer.Explain(err)
			}
		}
		return peer.Explain(receive(ctx, conn, cmp.Or(feed.MaxBytes, web.DefaultMaxBytes), in))
	})
}

// Listen takes the messages of any number of clients. It is at most once, and counts
// a gap for each connection that breaks and each time that the job resumes.
//
// It answers a ping only when all the messages before it are durable. So a client
// that sends again what no pong has covered, as [Sink] does, loses nothing.
func Listen[T any](s Server, f format.Format[T]) driver.Source[T] {
	endpoint, err := web.NewEndpoint(s, "ws")
	cfg := journal.Config{Size: s.JournalSize, Guarantee: driver.AtMostOnce, Invalid: err}
	return journal.Source(cfg, f, func(ctx context.Context, in journal.Intake) error {
		if in.Resumed() {
			in.Count(gaps, 1)
		}
		options := &websocket.AcceptOptions{
			InsecureSkipVerify: true, // The endpoint checks origins, and more strictly.
			OnPingReceived:     func(context.Context, []byte) bool { return in.Append(ctx) == nil },
		}
		return endpoint.Serve(ctx, func(w http.ResponseWriter, r *http.Request) {
			conn, err := websocket.Accept(w, r, options)
			if err != nil {
				return // Accept has told the client why.
			}
			defer hangUp(conn)
			status := websocket.CloseStatus(receive(ctx, conn, endpoint.MaxBytes, in))
			if ctx.Err() == nil && status != websocket.StatusNormalClosure && status != websocket.StatusGoingAway && status != websocket.StatusNoStatusRcvd {
				in.Count(gaps, 1)
			}
		})
	})
}

// receive journals messages until the connection or ctx ends.
func receive(ctx context.Context, conn *websocket.Conn, maxBytes int64, in journal.Intake) error {
	conn.SetReadLimit(maxBytes)
	// One watch for the whole connection is far cheaper than one for each read.
	defer context.AfterFunc(ctx, func() { hangUp(conn) })()
	for reading, message := context.WithoutCancel(ctx), new(bytes.Buffer); ; message.Reset() {
		_, r, err := conn.Reader(reading)
		if err == nil {
			_, err = message.ReadFrom(r)
		}
		if err == nil {
			err = in.Add(ctx, message.Bytes())
		}
		if err != nil {
			return err
		}
	}
}

func dial(ctx context.Context, peer *web.Peer) (*websocket.Conn, error) {
	conn, _, err := websocket.Dial(ctx, peer.URL, &websocket.DialOptions{HTTPClient: peer.HTTP, HTTPHeader: peer.Header})
	return conn, err
}

// hangUp skips the closing handshake, in which messages are thrown away.
func hangUp(conn *websocket.Conn) {
	_ = conn.CloseNow() // It fails only if the connection has ended already.
}
