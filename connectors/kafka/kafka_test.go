package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/broker"
	bt "github.com/tideway/tideway/connectors/internal/brokertest"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/driver"
	"github.com/tideway/tideway/stream/streamtest"
)

// behaviours hold on franz-go's cluster in memory, and on Apache Kafka.
var behaviours = map[string]func(*testing.T, cluster){
	"an endless source conforms":                                     func(t *testing.T, c cluster) { t.Helper(); sourceConforms(t, c, Position{}) },
	"a bounded source conforms":                                      func(t *testing.T, c cluster) { t.Helper(); sourceConforms(t, c, Latest()) },
	"an exactly-once sink conforms":                                  func(t *testing.T, c cluster) { t.Helper(); sinkConforms(t, c, stream.ExactlyOnce) },
	"an at-least-once sink conforms":                                 func(t *testing.T, c cluster) { t.Helper(); sinkConforms(t, c, stream.AtLeastOnce) },
	"latest misses nothing written while the job is stopped":         latestMissesNothing,
	"a mark that was not committed counts for nothing":               openMarksAreVoid,
	"a bounded read ends at a transaction marker":                    endsAtAMarker,
	"retention past the offset names topic, partition and offsets":   retentionFails,
	"a topic that was made anew is refused":                          newTopicFails,
	"keys, headers, times and tombstones come back":                  messagesComeBack,
	"times and a group's offsets are positions":                      positionsHold,
	"what a topic cannot take is a dead letter, at every delivery":   refusalsRepeat,
	"a missing topic and marks that would expire stop a job's start": slipsAreFatal,
}

func (c cluster) behaves(t *testing.T) {
	t.Helper()
	for name, test := range behaviours {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, c) })
	}
}

func TestInMemory(t *testing.T) {
	fake, err := kfake.NewCluster(kfake.NumBrokers(2))
	bt.Must(t, err)
	t.Cleanup(fake.Close)
	connect(t, fake.ListenAddrs()...).behaves(t)
}

type cluster struct {
	brokers []string
	client  *kgo.Client
	admin   *kadm.Client
}

func connect(t testing.TB, brokers ...string) cluster {
	t.Helper()
	c := cluster{brokers: brokers}
	c.client = c.open(t)
	c.admin = kadm.NewClient(c.client)
	return c
}

func (c cluster) open(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(c.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))...)
	bt.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (c cluster) topic(t testing.TB, partitions int32, settings ...string) Config {
	t.Helper()
	cfg := Config{Brokers: c.brokers, Topic: bt.Name()}
	c.create(t, cfg.Topic, partitions, settings...)
	return cfg
}

func (c cluster) create(t testing.TB, topic string, partitions int32, settings ...string) {
	t.Helper()
	configs := map[string]*string{}
	for _, s := range settings {
		name, value, _ := strings.Cut(s, "=")
		configs[name] = &value
	}
	bt.Eventually(t, func() error {
		_, err := c.admin.CreateTopic(t.Context(), partitions, 1, configs, topic)
		return err
	})
	c.await(t, topic, partitions)
}

func (c cluster) await(t testing.TB, topic string, partitions int32) {
	t.Helper()
	for n := range partitions {
		bt.Eventually(t, func() error { _, err := edge(t.Context(), c.client, topic, n, newest, false); return err })
	}
}

func put(t testing.TB, client *kgo.Client, cfg Config, partition int32, values ...int) {
	t.Helper()
	var records []*kgo.Record
	for _, v := range values {
		records = append(records, &kgo.Record{Topic: cfg.Topic, Partition: partition, Value: []byte(strconv.Itoa(v))})
	}
	bt.Must(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

func numbers(cfg Config) Input[int] { return Source(cfg, format.JSON[int]()) }

func values(messages []Message[int]) (all []int) {
	for _, m := range messages {
		all = append(all, m.Value)
	}
	return all
}

// settled returns what a topic has once every transaction in it is decided.
func (c cluster) settled(t testing.TB, cfg Config) []Message[int] {
	t.Helper()
	bt.Eventually(t, func() error {
		stable, err1 := listed(c.admin.ListCommittedOffsets(t.Context(), cfg.Topic))
		last, err2 := listed(c.admin.ListEndOffsets(t.Context(), cfg.Topic))
		if fmt.Sprint(stable) != fmt.Sprint(last) {
			return errors.New("a transaction is open")
		}
		return errors.Join(err1, err2)
	})
	cfg.End = Latest()
	return bt.All(t, numbers(cfg))
}

func sourceConforms(t *testing.T, c cluster, end Position) {
	t.Helper()
	const partitions = 3
	cfg := c.topic(t, partitions)
	cfg.End, cfg.Group = end, bt.Name()
	streamtest.CheckSource(t, streamtest.SourceTrial[Message[int]]{
		Source: func() stream.Source[Message[int]] { return numbers(cfg) },
		Add: func(ctx context.Context, from, to int) error {
			var records []*kgo.Record
			for n := from; n < to; n++ {
				records = append(records, &kgo.Record{Topic: cfg.Topic, Partition: int32(n % partitions), Value: []byte(strconv.Itoa(n))})
			}
			return c.client.ProduceSync(ctx, records...).FirstErr()
		},
		Number: func(m Message[int]) int { return m.Value },
		Split:  func(m Message[int]) string { return strconv.Itoa(int(m.Partition)) },
	})
}

func sinkConforms(t *testing.T, c cluster, g stream.Guarantee) {
	t.Helper()
	cfg := c.topic(t, 3)
	cfg.Delivery.Guarantee, cfg.Marks = g, bt.Name()
	streamtest.CheckSink(t, streamtest.SinkTrial[Message[int]]{
		Sink:   func() stream.Sink[Message[int]] { return Sink(cfg, format.JSON[int]()) },
		Record: func(n int, key string) Message[int] { return Message[int]{Key: []byte(key), Value: n} },
		Read:   func(context.Context) ([]int, error) { return values(c.settled(t, cfg)), nil },
	})
}

// opening tells when a split is opened, which is after its start is durable.
type opening struct {
	Input[int]
	opened func()
}

func (o opening) Open(ctx context.Context, split, pos string) (driver.Reader[Message[int]], error) {
	o.opened()
	return o.Input.Open(ctx, split, pos)
}

func latestMissesNothing(t *testing.T, c cluster) {
	cfg, storage := c.topic(t, 2), t.TempDir()
	cfg.Start = Latest()
	put(t, c.client, cfg, 0, 1)
	var got []int
	run := func(want int) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		enough := func() {
			if len(got) >= want {
				stop()
			}
		}
		src := stream.Source[Message[int]](numbers(cfg))
		if want == 0 {
			src = opening{numbers(cfg), stop}
		}
		err := stream.Run(ctx, "job", stream.Config{Storage: storage, Parallelism: 1, CheckpointInterval: 20 * time.Millisecond}, func(job *stream.Job) {
			stream.Write(stream.Read(job, "in", src), "out", stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[Message[int]]) error {
				defer enough()
				return p.Each(func(_ int, m Message[int]) error { got = append(got, m.Value); return nil })
			}))
		})
		bt.Equal(t, errors.Is(err, stream.ErrSuspended), true)
	}
	run(0)
	// One partition was empty, and another is new.
	_, err := c.admin.CreatePartitions(t.Context(), 1, cfg.Topic)
	bt.Must(t, err)
	c.await(t, cfg.Topic, 3)
	for n := range 3 {
		put(t, c.open(t), cfg, int32(n), 10+n)
	}
	run(3)
	slices.Sort(got)
	bt.Equal(t, got, []int{10, 11, 12})
}

// abandon does as a process that dies with a parcel and its mark sent, and not committed.
func abandon(t *testing.T, cfg Config, p bt.Parcel) {
	t.Helper()
	dead := bt.Closing(t, Sink(cfg, format.JSON[int]()))
	bt.Eventually(t, func() error {
		l, err := dead.open(t.Context(), p.Lane)
		if err != nil {
			return err
		}
		defer l.client.Close()
		records := []kgo.Record{cfg.markRecord(p.Lane, broker.Mark{Seq: p.Seq, Done: p.Len})}
		bt.Must(t, p.Each(func(_ int, record []byte) error { records = append(records, restore(slices.Clone(record))); return nil }))
		return errors.Join(l.client.BeginTransaction(), l.send(t.Context(), records))
	})
}

func openMarksAreVoid(t *testing.T, c cluster) {
	cfg := c.topic(t, 1)
	sink := Sink(cfg, format.JSON[int]())
	parcels := []bt.Parcel{bt.Pack(t, sink, Message[int]{Value: 1}), bt.Pack(t, sink, Message[int]{Value: 2})}
	for _, p := range parcels {
		abandon(t, cfg, p)
	}
	for _, p := range slices.Concat(parcels, parcels) {
		bt.Eventually(t, func() error { return bt.Closing(t, Sink(cfg, format.JSON[int]())).Deliver(t.Context(), p.Parcel) })
	}
	bt.Equal(t, values(c.settled(t, cfg)), []int{1, 2})
}

func endsAtAMarker(t *testing.T, c cluster) {
	cfg, producer := c.topic(t, 2), c.open(t, kgo.TransactionalID(bt.Name()))
	for i, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		bt.Must(t, producer.BeginTransaction())
		put(t, producer, cfg, int32(i/3), i)
		bt.Must(t, producer.EndTransaction(t.Context(), end))
	}
	bt.Equal(t, values(c.settled(t, cfg)), []int{0, 2})
}

func retentionFails(t *testing.T, c cluster) {
	cfg := c.topic(t, 2)
	src := bt.Closing(t, numbers(cfg))
	put(t, c.client, cfg, 1, 0, 1)
	splits := bt.Splits(t, src)
	_, _, err := bt.Collect(t.Context(), src, splits)
	bt.Must(t, err)
	put(t, c.client, cfg, 1, 2, 3, 4, 5)
	var before kadm.Offsets
	before.AddOffset(cfg.Topic, 1, 5, -1)
	deleted, err := c.admin.DeleteRecords(t.Context(), before)
	bt.Must(t, errors.Join(err, deleted.Error()))
	_, _, err = bt.Collect(t.Context(), src, splits)
	bt.Fatal(t, err, cfg.Topic, "partition 1", "from offset 2", "before offset 5", "SkipExpired")

	cfg.SkipExpired = true
	got, _, err := bt.Collect(t.Context(), bt.Closing(t, numbers(cfg)), splits)
	bt.Must(t, err)
	bt.Equal(t, values(got), []int{5})
}

func newTopicFails(t *testing.T, c cluster) {
	cfg := c.topic(t, 1)
	splits := bt.Splits(t, bt.Closing(t, numbers(cfg)))
	_, err := c.admin.DeleteTopic(t.Context(), cfg.Topic)
	bt.Must(t, err)
	c.create(t, cfg.Topic, 1)
	bt.Eventually(t, func() error {
		if _, _, err = bt.Collect(t.Context(), bt.Closing(t, numbers(cfg)), splits); !driver.IsFatal(err) {
			return errors.New("it is still read")
		}
		return nil
	})
	bt.Fatal(t, err, "not the topic of that name")
}

func messagesComeBack(t *testing.T, c cluster) {
	cfg, at := c.topic(t, 1), time.Now().Truncate(time.Millisecond).UTC()
	sent := []Message[int]{
		{Key: []byte("k"), Value: 1, Headers: []Header{{"a", []byte("b")}, {"a", nil}, {"", []byte{}}}},
		{Key: []byte{}, Tombstone: true},
		{Value: 3},
	}
	for i := range sent {
		sent[i].Time, sent[i].Topic, sent[i].Offset = at, cfg.Topic, int64(i)
	}
	sink := bt.Closing(t, Sink(cfg, format.JSON[int]()))
	bt.Send(t, sink, sent...)
	bt.Equal(t, c.settled(t, cfg), sent)

	_, err := sink.Encode(nil, Message[int]{Time: at.Add(2 * time.Hour)})
	bt.Says(t, err, "over an hour ahead")
	bt.Must(t, c.client.ProduceSync(t.Context(), &kgo.Record{Topic: cfg.Topic, Value: []byte("garbage")}).FirstErr())
	src := bt.Closing(t, numbers(cfg))
	_, rejected, err := bt.Collect(t.Context(), src, bt.Splits(t, src))
	bt.Must(t, err)
	bt.Equal(t, fmt.Sprintf("%s at %d", rejected[0].Raw, rejected[0].Offset), "garbage at 4")
}

func positionsHold(t *testing.T, c cluster) {
	cfg, at := c.topic(t, 1), time.Now().Add(-time.Hour).Truncate(time.Second)
	for i := range 5 {
		record := &kgo.Record{Topic: cfg.Topic, Value: []byte(strconv.Itoa(i)), Timestamp: at.Add(time.Duration(i) * time.Second)}
		bt.Must(t, c.client.ProduceSync(t.Context(), record).FirstErr())
	}
	cfg.Group, cfg.Start = bt.Name(), Committed()
	bt.Equal(t, values(bt.All(t, numbers(cfg))), []int{0, 1, 2, 3, 4})

	cfg.Start, cfg.End = At(at.Add(time.Second)), At(at.Add(3*time.Second))
	src := bt.Closing(t, numbers(cfg))
	splits := bt.Splits(t, src)
	got, _, err := bt.Collect(t.Context(), src, splits)
	bt.Must(t, err)
	bt.Equal(t, values(got), []int{1, 2})
	bt.Eventually(t, func() error { return src.Release(t.Context(), splits[0].ID, splits[0].Start) })

	cfg.Start, cfg.End = Committed(), At(at.Add(time.Minute))
	bt.Equal(t, values(bt.All(t, numbers(cfg))), []int{3, 4})
}

func refusalsRepeat(t *testing.T, c cluster) {
	const most = 21 << 20
	cfg, key := c.topic(t, 1, "cleanup.policy=compact", "max.message.bytes="+strconv.Itoa(most)), []byte("k")
	sink := bt.Closing(t, Sink(cfg, format.Bytes()))
	p := bt.Send(t, sink, []Message[[]byte]{{Key: key, Value: make([]byte, 20<<20)}, {Key: key, Value: make([]byte, most)}, {}, {Key: key}}...)
	clear(p.Rejected)
	bt.Eventually(t, func() error { return bt.Closing(t, Sink(cfg, format.Bytes())).Deliver(t.Context(), p.Parcel) })
	bt.Says(t, p.Rejected[1], "max.message.bytes")
	bt.Says(t, p.Rejected[2], "no key")
	got := bt.All(t, Source(cfg, format.Bytes()))
	bt.Equal(t, []int{len(p.Rejected), len(got), len(got[0].Value), len(got[1].Value)}, []int{2, 2, 20 << 20, 0})
}

func slipsAreFatal(t *testing.T, c cluster) {
	cfg := Config{Brokers: c.brokers, Topic: "missing"}
	_, err := bt.Closing(t, numbers(cfg)).Splits(t.Context())
	bt.Fatal(t, err, "missing", "create the topic")
	_, err = bt.Closing(t, Sink(cfg, format.Text())).survey(t.Context())
	bt.Fatal(t, mustExist(err), "create the topic")
	cfg = c.topic(t, 1)
	cfg.Marks = c.topic(t, 1).Topic
	_, err = bt.Closing(t, Sink(cfg, format.Text())).survey(t.Context())
	bt.Fatal(t, err, "set it to compact")
}

func TestParseURL(t *testing.T) {
	got, err := ParseURL("kafka://me:p%2Fw@a:1,b:2/views?start=2026-01-02T00:00:00Z&end=latest&group=g&guarantee=at-least-once&rate=5&mechanism=plain")
	bt.Must(t, err)
	bt.Equal(t, got, Config{
		Brokers: []string{"a:1", "b:2"}, Topic: "views", User: "me", Password: "p/w", Mechanism: "plain", Group: "g",
		Start: At(time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)), End: Latest(), Delivery: driver.SinkConfig{Guarantee: driver.AtLeastOnce, PerSecond: 5},
	})
	for url, want := range map[string]string{
		"kafka:///a": "no Kafka broker", "kafka://h": "letters", "kafka://h/a?start=soon": "earliest, latest", "kafka://h/a?end=earliest": "end must be",
		"kafka://h/a?start=committed": "needs a group", "kafka://me:not-a-real@h/a?mechanism=x": "scram-sha-512", "kafka://:not-a-real@h/a": "needs a user",
	} {
		_, err := ParseURL(url)
		bt.Says(t, err, want)
	}
}
