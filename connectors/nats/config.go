// Package nats reads and writes NATS: subjects of core NATS, which keeps nothing,
// and streams of JetStream, exactly once.
package nats

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"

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
