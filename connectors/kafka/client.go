package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

func (c *Config) mechanism() sasl.Mechanism {
	switch strings.ToLower(c.Mechanism) {
	case "", "scram-sha-512":
		return scram.Auth{User: c.User, Pass: c.Password}.AsSha512Mechanism()
	case "scram-sha-256":
		return scram.Auth{User: c.User, Pass: c.Password}.AsSha256Mechanism()
	case "plain":
		return plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()
	}
	return nil
}

// client makes a client. The given options win over the user's, since the
// guarantees rest on them.
func (c *Config) client(needed ...kgo.Opt) (*kgo.Client, error) {
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...), kgo.ClientID("tideway"), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.RetryTimeout(5 * time.Second),
	}
	if c.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(c.TLS))
	}
	if c.User != "" {
		opts = append(opts, kgo.SASL(c.mechanism()))
	}
	client, err := kgo.NewClient(slices.Concat(opts, c.Options, needed)...)
	if err != nil {
		return nil, driver.Fatal(err)
	}
	return client, nil
}

// A connection has the client through which a source's or a sink's tasks ask about the topic.
type connection struct {
	cfg  Config
	link broker.Link[kgo.Client]
}

func (c *connection) client() (*kgo.Client, error) {
	return c.link.Get(func() (*kgo.Client, error) { return c.cfg.client() })
}

// Close ends the connections.
func (c *connection) Close() error {
	c.link.Close((*kgo.Client).Close)
	return nil
}

// explain names the topic in an error, and makes fatal those that need a person.
func (c *Config) explain(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("topic %s at %s: %w", c.Topic, strings.Join(c.Brokers, ","), err)
	refusals := []error{
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
	}
	if slices.ContainsFunc(refusals, func(r error) bool { return errors.Is(err, r) }) {
		return driver.Fatal(fmt.Errorf("%w; check the user, the password, the mechanism and the user's rights", err))
	}
	return err
}

// mustExist makes a missing topic fatal, which suits the start of a job: it is
// most likely a slip. Later it may be a broker that is restarting.
func mustExist(err error) error {
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return driver.Fatal(fmt.Errorf("%w; create the topic, or mend its name", err))
	}
	return err
}
