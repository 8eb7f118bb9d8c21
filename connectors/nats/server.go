package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

// dial connects. The client buffers nothing while it is cut off, so a write fails
// at once and the engine decides whether to try again.
func (c *Config) dial(more ...natsgo.Option) (*natsgo.Conn, error) {
	opts := []natsgo.Option{natsgo.Name("tideway"), natsgo.UserInfo(c.User, c.Password), natsgo.Token(c.Token)}
	if c.TLS != nil {
		opts = append(opts, natsgo.Secure(c.TLS))
	}
	if c.Credentials != "" {
		opts = append(opts, natsgo.UserCredentials(c.Credentials))
	}
	needed := []natsgo.Option{natsgo.MaxReconnects(-1), natsgo.IgnoreAuthErrorAbort(), natsgo.ReconnectBufSize(-1), natsgo.PingInterval(10 * time.Second)}
	return natsgo.Connect(strings.Join(c.Servers, ","), slices.Concat(opts, c.Options, needed, more)...)
}

// explain says where an error arose, and makes fatal those that need a person.
func (c *Config) explain(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s at %s: %w", cmp.Or(c.Stream, c.Subject), strings.Join(c.Servers, ","), err)
	switch {
	case errors.Is(err, natsgo.ErrAuthorization) || errors.Is(err, natsgo.ErrPermissionViolation):
		return driver.Fatal(fmt.Errorf("%w; check the login and its rights", err))
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return driver.Fatal(fmt.Errorf("%w; create it, or mend its name", err))
	}
	return err
}

// A server is the connection that a source's or a sink's tasks share.
type server struct {
	cfg  Config
	link broker.Link[natsgo.Conn]
}

func (s *server) connect() (*natsgo.Conn, error) {
	conn, err := s.link.Get(func() (*natsgo.Conn, error) { return s.cfg.dial() })
	if err == nil && conn.IsClosed() {
		s.link.Close((*natsgo.Conn).Close)
	}
	if err == nil && !conn.IsConnected() {
		return nil, natsgo.ErrDisconnected
	}
	return conn, err
}

// stream returns the stream, with a fresh CachedInfo.
func (s *server) stream(ctx context.Context) (jetstream.JetStream, jetstream.Stream, error) {
	conn, err := s.connect()
	if err != nil {
		return nil, nil, err
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(chunkSize))
	if err != nil {
		return nil, nil, err
	}
	stream, err := js.Stream(ctx, s.cfg.Stream)
	return js, stream, err
}

// Close ends the connection.
func (s *server) Close() error {
	s.link.Close((*natsgo.Conn).Close)
	return nil
}
