// Package nats reads and writes NATS: subjects of core NATS, which keeps nothing,
// and streams of JetStream, exactly once.
package nats

import (
	"cmp"
	"context"
	"crypto/tls"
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

// A Message is what is published to a subject.
type Message[T any] struct {
	// Subject is used by a sink only if Config.Subject has wildcards, which it must match.
	Subject string
	Value   T
	// Headers that start with "Nats-" are orders to the server, and a sink drops them.
	Headers map[string][]string
	// A source of a stream says when the message was stored, and where. A sink ignores these.
	Time     time.Time
	Sequence uint64
}

// Config names a subject or a stream, and says how to reach it.
type Config struct {
	// Servers has the host:port of some of the cluster's servers.
	Servers []string
	// TLS, if set, encrypts the connection.
	TLS *tls.Config
	// Log in with a User and Password, a Token, or the path of a Credentials file.
	User, Password, Token, Credentials string
	// Options go to nats.go, for what is not here.
	Options []natsgo.Option

	// Subject may have the wildcards * and >. To read all of a Stream, leave it out.
	Subject string
	// Stream names a stream of JetStream that exists. Without it, this is core NATS.
	Stream string

	// Queue, if set, is the queue group in which a source of core NATS subscribes.
	Queue string
	// StartLatest makes a new job pass over what is already in the Stream.
	// EndLatest makes the source bounded: it stops after that.
	StartLatest, EndLatest bool
	// SkipExpired lets a source go on from the oldest message that is left, if the
	// Stream has dropped ones that it had yet to read. Otherwise the job fails.
	SkipExpired bool

	// Delivery is a sink's guarantee and limits.
	Delivery driver.SinkConfig
}

// ParseURL reads nats://[USER:PASSWORD@|TOKEN@]HOST[:PORT][,HOST:PORT]/SUBJECT. Its
// settings are stream, queue, start (earliest or latest), end (never or latest),
// skip_expired, guarantee, rate, credentials, password_file, tls, ca, cert and key.
func ParseURL(url string) (Config, error) {
	u, err := broker.ParseURL(url, "nats://host:4222/subject", "nats")
	if err != nil {
		return Config{}, err
	}
	c := Config{
		Servers: strings.Split(u.Host, ","), TLS: u.TLS(false), Credentials: u.Text("credentials"),
		Subject: u.Name(), Stream: u.Text("stream"), Queue: u.Text("queue"), SkipExpired: u.Bool("skip_expired"), Delivery: u.Delivery(),
		StartLatest: u.Choose("start", "earliest", "latest") == 1, EndLatest: u.Choose("end", "never", "latest") == 1,
	}
	if c.User, c.Password = u.Login(); c.User == "" || c.Password == "" {
		c.Token, c.User, c.Password = c.User+c.Password, "", ""
	}
	return c, errors.Join(u.Done(), c.validate())
}

func (c *Config) validate() error {
	switch {
	case len(c.Servers) == 0 || slices.ContainsFunc(c.Servers, func(s string) bool { return s == "" || strings.Contains(s, "@") }):
		return errors.New("name each NATS server as host:port, with the login apart")
	case c.Stream == "" && c.Subject == "":
		return errors.New("no NATS subject is named")
	case !matches(">", c.filter(), true):
		return fmt.Errorf("the subject %q must be words with dots between them and no spaces, with > only at the end", c.Subject)
	case strings.ContainsAny(c.Stream, ".*>/\\"+spaces) || strings.ContainsAny(c.Queue, spaces):
		return errors.New("the name of a stream cannot hold any of . * > / \\, nor that of a stream or a queue a space")
	case c.Stream != "" && c.Queue != "":
		return errors.New("a queue group is for core NATS; leave out the queue or the stream")
	case c.Stream == "" && (c.EndLatest || c.SkipExpired):
		return errors.New("core NATS keeps no messages, so it has no end and none expire; name a stream")
	}
	return nil
}

func (c *Config) filter() string { return cmp.Or(c.Subject, ">") }

const spaces = " \t\r\n\f\v"

// matches reports whether a subject is well formed and within a pattern. Only if
// wild may the subject have wildcards too.
func matches(pattern, subject string, wild bool) bool {
	for more := true; more; {
		var word string
		word, subject, more = strings.Cut(subject, ".")
		if word == "" || strings.ContainsAny(word, spaces) || word == ">" && (more || !wild) || word == "*" && !wild {
			return false
		} else if pattern == ">" {
			continue
		}
		wanted, rest, longer := strings.Cut(pattern, ".")
		if pattern = rest; wanted != word && wanted != "*" || longer != more {
			return false
		}
	}
	return true
}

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
