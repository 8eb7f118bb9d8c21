// Package redis reads and writes a stream of Redis 7 or later, exactly once.
package redis

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"

	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

// A Message is an entry of a stream.
type Message[T any] struct {
	// Value is held in the field that Config.Field names, and Fields has the others.
	Value  T
	Fields map[string]string
	// ID is set by a source. A sink leaves it to Redis.
	ID string
}

// NoField is the Config.Field of entries that have only Fields, and no Value.
const NoField = "-"

// Config names a stream, and says how to reach it.
type Config struct {
	// Address is the server's host:port.
	Address        string
	Database       int
	User, Password string
	// TLS, if set, encrypts the connections.
	TLS *tls.Config

	// Stream is the stream's key.
	Stream string
	// Field names the field that holds a message's Value. The default is "data".
	Field string

	// StartLatest makes a new job pass over the entries that are already there.
	// EndLatest makes the source bounded: it stops after them.
	StartLatest, EndLatest bool
	// SkipExpired lets a source go on from the oldest entry that is left, if ones
	// that it had yet to read were trimmed. Otherwise the job fails.
	SkipExpired bool

	// MaxLen, if set, has a sink trim the stream to about so many entries.
	MaxLen int64
	// Delivery is a sink's guarantee and limits.
	Delivery driver.SinkConfig
}

// ParseURL reads redis://[USER:PASSWORD@]HOST[:PORT]/STREAM, or rediss:// for TLS.
// Its settings are db, field, start (earliest or latest), end (never or latest),
// skip_expired, maxlen, guarantee, rate, password_file, tls, ca, cert and key.
func ParseURL(url string) (Config, error) {
	u, err := broker.ParseURL(url, "redis://host:6379/stream", "redis", "rediss")
	if err != nil {
		return Config{}, err
	}
	c := Config{
		Address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")), Database: int(u.Count("db")), TLS: u.TLS(u.Scheme == "rediss"),
		Stream: u.Name(), Field: u.Text("field"), SkipExpired: u.Bool("skip_expired"), MaxLen: u.Count("maxlen"), Delivery: u.Delivery(),
		StartLatest: u.Choose("start", "earliest", "latest") == 1, EndLatest: u.Choose("end", "never", "latest") == 1,
	}
	c.User, c.Password = u.Login()
	return c, errors.Join(u.Done(), c.validate())
}

func (c *Config) validate() error {
	switch host, _, err := net.SplitHostPort(c.Address); {
	case err != nil || host == "":
		return errors.New("the address of Redis must be host:port")
	case c.Stream == "":
		return errors.New("no Redis stream is named; give its key")
	case c.Database < 0 || c.MaxLen < 0:
		return errors.New("a Redis database and MaxLen cannot be negative")
	}
	return nil
}
