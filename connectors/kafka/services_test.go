//go:build services

package kafka

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/goccy/go-json"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/generate"
	bt "github.com/tideway/tideway/connectors/internal/brokertest"
	"github.com/tideway/tideway/internal/testserver"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/driver"
)

func TestApacheKafka(t *testing.T) {
	// This broker forgets a producer in seconds, where the default is a week.
	server := testserver.Kafka(t, "transactional.id.expiration.ms=5000", "transaction.remove.expired.transaction.cleanup.interval.ms=500",
		"producer.id.expiration.ms=5000", "producer.id.expiration.check.interval.ms=500")
	c := connect(t, server.Address)
	c.behaves(t)
	t.Run("output appears once after the job is down past the broker's time-outs", func(t *testing.T) { t.Parallel(); outlastsTimeouts(t, c) })
	t.Run("Java reads the committed output and puts keys in the same partitions", func(t *testing.T) { t.Parallel(); agreesWithJava(t, c) })
	t.Run("TLS and SASL", func(t *testing.T) {
		t.Parallel()
		topic := c.topic(t, 1).Topic
		login := func(password, mechanism string) Config {
			cfg, err := ParseURL(fmt.Sprintf("kafka://%s:%s@%s/%s?ca=%s&mechanism=%s", testserver.User, password, server.Secure, topic, server.CA, mechanism))
			bt.Must(t, err)
			return cfg
		}
		bt.Send(t, bt.Closing(t, Sink(login(testserver.Password, ""), format.JSON[int]())), Message[int]{Value: 7})
		bt.Equal(t, values(c.settled(t, login(testserver.Password, "plain"))), []int{7})
		_, err := bt.Closing(t, numbers(login("not-a-real-one", ""))).Splits(t.Context())
		bt.Fatal(t, err, "check the user")
	})
}

// dying delivers its first parcel and no other, and ends the job before it hears of that.
type dying struct {
	Output[int]
	lane *atomic.Pointer[string]
}

func (d dying) Deliver(ctx context.Context, p *driver.Parcel[[]byte]) error {
	if first := d.lane.Load(); !d.lane.CompareAndSwap(nil, &p.Lane) && (first == nil || *first != p.Lane) {
		return errors.New("the job is about to die")
	} else if err := d.Output.Deliver(ctx, p); err != nil {
		return err
	}
	return driver.Fatal(errors.New("the job died"))
}

func outlastsTimeouts(t *testing.T, c cluster) {
	t.Helper()
	const count = 100
	cfg, storage := c.topic(t, 2), t.TempDir()
	run := func(sink stream.Sink[Message[int]]) error {
		return stream.Run(t.Context(), "job", stream.Config{Storage: storage, Parallelism: 2}, func(job *stream.Job) {
			stream.Write(stream.Read(job, "in", generate.Source(count, func(i int64, m *Message[int]) { m.Value = int(i) })), "out", sink)
		})
	}
	first := dying{Sink(cfg, format.JSON[int]()), new(atomic.Pointer[string])}
	bt.Says(t, run(first), "the job died")
	bt.Equal(t, len(c.settled(t, cfg)) < count, true)
	bt.Eventually(t, func() error {
		known, err := c.admin.ListTransactions(t.Context(), nil, nil)
		if _, ok := known["tideway-"+*first.lane.Load()]; ok {
			return errors.New("the broker still knows the producer")
		}
		return err
	})
	bt.Must(t, run(Sink(cfg, format.JSON[int]())))
	got := slices.Sorted(slices.Values(values(c.settled(t, cfg))))
	bt.Equal(t, []int{len(got), len(slices.Compact(got))}, []int{count, count})
}

func agreesWithJava(t *testing.T, c cluster) {
	t.Helper()
	const count = 200
	tool := func(input, name string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), testserver.Program(t, "kafka-java"), append([]string{"org.apache.kafka.tools." + name, "--bootstrap-server", c.brokers[0]}, args...)...)
		cmd.Stdin, cmd.Stderr = strings.NewReader(input), t.Output()
		output, err := cmd.Output()
		bt.Must(t, err)
		return string(output)
	}
	ours, theirs := c.topic(t, 7), c.topic(t, 7)
	var messages []Message[int]
	var input strings.Builder
	for i := range count {
		key := strings.Repeat("k", i%9) + strconv.Itoa(i)
		messages = append(messages, Message[int]{Key: []byte(key), Value: i})
		fmt.Fprintf(&input, "%s\t%d\n", key, i)
	}
	tool(input.String(), "ConsoleProducer", "--topic", theirs.Topic, "--reader-property", "parse.key=true")
	var want []string
	for _, m := range c.settled(t, theirs) {
		want = append(want, fmt.Sprintf("Partition:%d\t%s\t%d", m.Partition, m.Key, m.Value))
	}

	p := bt.Pack(t, Sink(ours, format.JSON[int]()), messages...)
	abandon(t, ours, p)
	bt.Eventually(t, func() error { return bt.Closing(t, Sink(ours, format.JSON[int]())).Deliver(t.Context(), p.Parcel) })
	bt.Equal(t, len(c.settled(t, ours)), count)
	output := tool("", "consumer.ConsoleConsumer", "--topic", ours.Topic, "--from-beginning", "--isolation-level", "read_committed",
		"--max-messages", strconv.Itoa(count), "--timeout-ms", "60000", "--formatter-property", "print.key=true", "--formatter-property", "print.partition=true")
	got := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool { return !strings.HasPrefix(line, "Partition:") })
	bt.Equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	bt.Equal(t, len(got), count)
}

func BenchmarkKafka(b *testing.B) {
	c := connect(b, testserver.Kafka(b).Address)
	messages := bt.Visits(func(v bt.Visit) Message[bt.Visit] { return Message[bt.Visit]{Key: []byte(v.Page), Value: v} })
	b.Run("source", func(b *testing.B) {
		cfg := c.topic(b, 1)
		bt.Send(b, bt.Closing(b, Sink(cfg, format.JSON[bt.Visit]())), messages...)
		bt.Race(b, func() {
			client := c.open(b, kgo.ConsumeTopics(cfg.Topic))
			defer client.Close()
			for n, v := 0, new(bt.Visit); n < bt.Records; {
				for r := range client.PollFetches(b.Context()).RecordsAll() {
					if n++; json.Unmarshal(r.Value, v) != nil {
						b.Fatal("bad record")
					}
				}
			}
		}, bt.Reading(b, Source(cfg, format.JSON[bt.Visit]())))
	})
	b.Run("sink", func(b *testing.B) {
		cfg := c.topic(b, 4)
		client, err := kgo.NewClient(kgo.SeedBrokers(c.brokers...), kgo.DefaultProduceTopic(cfg.Topic))
		bt.Must(b, err)
		defer client.Close()
		bt.Race(b, func() {
			for i := range messages {
				value, _ := json.Marshal(&messages[i].Value)
				client.Produce(b.Context(), kgo.KeySliceRecord(messages[i].Key, value), nil)
			}
			bt.Must(b, client.Flush(b.Context()))
		}, bt.Writing(b, Sink(cfg, format.JSON[bt.Visit]()), messages))
	})
}
