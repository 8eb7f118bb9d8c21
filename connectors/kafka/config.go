// Package kafka reads and writes a topic of Apache Kafka, exactly once.
package kafka

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

// A Message is a record of a topic.
type Message[T any] struct {
	// Key picks the partition, as in Java's client. Nil is no key.
	Key     []byte
	Value   T
	Headers []Header
	// Time is the record's timestamp. A sink gives a zero one the time of delivery.
	Time time.Time
	// Tombstone says that the record has no value, which deletes its key from a
	// compacted topic.
	Tombstone bool
	// A source says where the record was. A sink ignores these.
	Topic     string
	Partition int32
	Offset    int64
}

// A Header is a name and a value that travel with a record.
type Header struct {
	Key   string
	Value []byte
}

// Config names a topic, and says how to reach it.
type Config struct {
	// Brokers has the host:port of some of the cluster's brokers.
	Brokers []string
	Topic   string
	// TLS, if set, encrypts the connections.
	TLS *tls.Config
	// User and Password log in by SASL, with a Mechanism of "scram-sha-512" (the
	// default), "scram-sha-256" or "plain".
	User, Password, Mechanism string
	// Options go to each franz-go client, for what is not here, such as OAuth.
	Options []kgo.Opt

	// Start is where a new job begins to read: by default, at [Earliest]. With an
	// End, the source is bounded and stops before that.
	Start, End Position
	// Group, if set, is the consumer group in whose name a source publishes its
	// offsets, for lag monitors. The job's checkpoints never depend on it.
	Group string
	// SkipExpired lets a source go on from the oldest record that is left, if
	// retention has deleted ones that it had yet to read. Otherwise the job fails.
	SkipExpired bool

	// Delivery is a sink's guarantee and limits.
	Delivery driver.SinkConfig
	// Marks names the compacted topic in which an exactly-once sink notes what it
	// has written. The default is "tideway-marks". It is made if it is missing.
	Marks string
}

// ParseURL reads kafka://[USER:PASSWORD@]HOST:PORT[,HOST:PORT]/TOPIC. Its settings
// are start and end (earliest, latest, committed or an RFC 3339 time), group,
// skip_expired, guarantee, rate, marks, mechanism, password_file, tls, ca, cert and key.
func ParseURL(url string) (Config, error) {
	u, err := broker.ParseURL(url, "kafka://host:9092/topic", "kafka")
	if err != nil {
		return Config{}, err
	}
	c := Config{
		Brokers: strings.Split(u.Host, ","), Topic: u.Name(), Start: positionIn(u, "start"), End: positionIn(u, "end"), Group: u.Text("group"),
		SkipExpired: u.Bool("skip_expired"), Delivery: u.Delivery(), Marks: u.Text("marks"), Mechanism: u.Text("mechanism"), TLS: u.TLS(false),
	}
	c.User, c.Password = u.Login()
	return c, errors.Join(u.Done(), c.validate())
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func (c *Config) marks() string { return cmp.Or(c.Marks, "tideway-marks") }

func (c *Config) validate() error {
	switch {
	case len(c.Brokers) == 0 || slices.Contains(c.Brokers, ""):
		return errors.New("no Kafka broker is named; give one as host:port")
	case !topicName.MatchString(c.Topic) || !topicName.MatchString(c.marks()):
		return fmt.Errorf("the Kafka topics %q and %q must each be 1 to 249 letters, digits, dots, dashes and underscores", c.Topic, c.marks())
	case c.User == "" && c.Password+c.Mechanism != "":
		return errors.New("a Kafka password or mechanism needs a user")
	case c.mechanism() == nil:
		return fmt.Errorf("the SASL mechanism %q is not scram-sha-512, scram-sha-256 or plain; pass another in Options", c.Mechanism)
	case c.Start.kind == committed && c.Group == "":
		return errors.New("starting at the committed offsets needs a group")
	case c.End.kind == committed || c.End.kind == earliest:
		return errors.New("a topic's end must be latest or a time")
	}
	return nil
}
