package redis

import (
	"cmp"
	"fmt"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

// A server is what a source and a sink have in common.
type server struct {
	cfg  Config
	link broker.Link[goredis.Client]
}

func newServer(cfg Config) *server {
	cfg.Field = cmp.Or(cfg.Field, "data")
	return &server{cfg: cfg}
}

// client leaves retries to the engine, which knows the guarantee.
func (s *server) client() *goredis.Client {
	client, _ := s.link.Get(func() (*goredis.Client, error) {
		return goredis.NewClient(&goredis.Options{
			Addr: s.cfg.Address, DB: s.cfg.Database, Username: s.cfg.User, Password: s.cfg.Password, TLSConfig: s.cfg.TLS,
			Protocol: 2, MaxRetries: -1, DialerRetries: 1, ReadTimeout: broker.Patience, ContextTimeoutEnabled: true,
		}), nil
	})
	return client
}

// Close ends the connections.
func (s *server) Close() (err error) {
	s.link.Close(func(c *goredis.Client) { err = c.Close() })
	return err
}

// explain names the stream in an error, and makes fatal those that need a person.
func (s *server) explain(err error) error {
	if err == nil {
		return nil
	}
	named := fmt.Errorf("stream %s at %s: %w", s.cfg.Stream, s.cfg.Address, err)
	for prefix, fix := range map[string]string{
		"NOAUTH": "give a password", "WRONGPASS": "check the user and the password", "NOPERM": "check the user's rights",
		"WRONGTYPE": "name a key that is a stream, or is free", "MOVED": "Redis Cluster is not supported",
		"CROSSSLOT": "Redis Cluster is not supported", "DB index": "check the database's number",
	} {
		if goredis.HasErrorPrefix(err, prefix) {
			return driver.Fatal(fmt.Errorf("%w; %s", named, fix))
		}
	}
	return named
}
