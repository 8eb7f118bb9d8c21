//go:build services

package nats

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/goccy/go-json"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/broker"
	bt "github.com/tideway/tideway/connectors/internal/brokertest"
	"github.com/tideway/tideway/internal/testserver"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/driver"
	"github.com/tideway/tideway/stream/streamtest"
)

// window is how long the tests' streams know a repeated ID. It is the least allowed,
// so the sink cannot lean on it.
const window = 100 * time.Millisecond

// A fixture is a stream NAME of the subjects NAME.>, and the settings for NAME.a.
type fixture struct {
	Config
	broker *testserver.Broker
	conn   *natsgo.Conn
	js     jetstream.JetStream
	stream jetstream.Stream
}

func newStream(t testing.TB, server *testserver.Broker, duplicates time.Duration) fixture {
	t.Helper()
	name := bt.Name()
	f := fixture{Servers: []string{server.Address}, User: testserver.User, Password: testserver.Password, Stream: name, Subject: name + ".a", broker: server}
	var err error
	bt.Eventually(t, func() error { f.conn, err = f.dial(); return err })
	t.Cleanup(f.conn.Close)
	f.js, err = jetstream.New(f.conn)
	bt.Must(t, err)
	f.stream, err = f.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{name + ".>"}, Duplicates: duplicates, MaxMsgSize: 10_000})
	bt.Must(t, err)
	return f
}

func (f fixture) put(ctx context.Context, word string, from, to int) (err error) {
	for n := from; n < to && err == nil; n++ {
		_, err = f.js.Publish(ctx, f.Stream+"."+word, []byte(strconv.Itoa(n)))
	}
	return err
}

func (f fixture) source() stream.Source[Message[int]] { return Source(f.Config, format.JSON[int]()) }

func values(messages []Message[int]) (all []int) {
	for _, m := range messages {
		all = append(all, m.Value)
	}
	return all
}

func TestNATS(t *testing.T) {
	server := testserver.NATS(t)
	for name, test := range map[string]func(*testing.T, fixture){
		"an endless stream conforms":                     streamConforms,
		"a bounded stream conforms":                      func(t *testing.T, f fixture) { t.Helper(); f.EndLatest = true; streamConforms(t, f) },
		"a subscription conforms":                        subscriptionConforms,
		"a queue group shares a subject":                 queueShares,
		"only the loss of unread messages stops a job":   lossIsNoticed,
		"output appears once after the duplicate window": outlastsTheWindow,
		"subjects and headers come back, over TLS":       messagesComeBack,
		"slips stop a job":                               slipsAreFatal,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, newStream(t, server, window)) })
	}
	t.Run("a stream's sink conforms", func(t *testing.T) { t.Parallel(); f := newStream(t, server, 0); sinkConforms(t, f, f.Config) })
	t.Run("a core sink conforms", func(t *testing.T) {
		t.Parallel()
		f := newStream(t, server, window)
		core := f.Config
		core.Stream = ""
		sinkConforms(t, f, core)
	})
}

func streamConforms(t *testing.T, f fixture) {
	t.Helper()
	streamtest.CheckSource(t, streamtest.SourceTrial[Message[int]]{
		Source: f.source,
		Add: func(ctx context.Context, from, to int) error {
			return errors.Join(f.put(ctx, "a", from, to), f.put(ctx, "other", 0, 2))
		},
		Number: func(m Message[int]) int { return m.Value },
		Split:  func(m Message[int]) string { return m.Subject },
	})
}

func subscriptionConforms(t *testing.T, f fixture) {
	core := f
	core.Stream, core.Subject = "", f.Stream+".*"
	streamtest.CheckSource(t, streamtest.SourceTrial[Message[int]]{
		Source: core.source,
		Add:    func(ctx context.Context, from, to int) error { return f.put(ctx, "a", from, to) },
		Number: func(m Message[int]) int { return m.Value },
		Split:  func(m Message[int]) string { return m.Subject },
	})
}

func queueShares(t *testing.T, f fixture) {
	core := f
	core.Stream, core.Queue = "", "workers"
	other, err := f.conn.QueueSubscribeSync(f.Subject, core.Queue)
	bt.Must(t, err)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	published := make(chan error, 1)
	go func() { published <- f.put(ctx, "a", 0, 1<<30) }()
	ours := map[string]bool{}
	err = stream.Run(ctx, "job", stream.Config{Storage: t.TempDir(), Parallelism: 1, CheckpointInterval: 20 * time.Millisecond}, func(job *stream.Job) {
		stream.Write(stream.Read(job, "in", core.source()), "out", stream.SinkFunc(stream.SinkConfig{}, func(_ context.Context, p *stream.Parcel[Message[int]]) error {
			defer stop()
			return p.Each(func(_ int, m Message[int]) error { ours[strconv.Itoa(m.Value)] = true; return nil })
		}))
	})
	bt.Equal(t, errors.Is(err, stream.ErrSuspended) && <-published != nil && len(ours) > 0, true)
	bt.Must(t, f.conn.Flush())
	waiting, _, err := other.Pending()
	bt.Must(t, err)
	for range waiting {
		msg, err := other.NextMsg(time.Minute)
		bt.Must(t, err)
		bt.Equal(t, ours[string(msg.Data)], false)
	}
}

func sinkConforms(t *testing.T, f fixture, cfg Config) {
	t.Helper()
	streamtest.CheckSink(t, streamtest.SinkTrial[Message[int]]{
		Sink:   func() stream.Sink[Message[int]] { return Sink(cfg, format.JSON[int]()) },
		Record: func(n int, _ string) Message[int] { return Message[int]{Value: n} },
		Read: func(ctx context.Context) ([]int, error) {
			err := f.put(ctx, "last", 0, 1) // The stream stores in order, so it now has the rest.
			return values(bt.All(t, f.source())), err
		},
	})
}

func lossIsNoticed(t *testing.T, f fixture) {
	bt.Must(t, f.put(t.Context(), "a", 0, 2))
	f.StartLatest = true
	splits := bt.Splits(t, bt.Closing(t, f.source()))
	read := func(word string, from int, first uint64, want ...int) error {
		t.Helper()
		bt.Must(t, f.put(t.Context(), word, from, from+2))
		bt.Must(t, f.stream.Purge(t.Context(), jetstream.WithPurgeSequence(first)))
		got, _, err := bt.Collect(t.Context(), bt.Closing(t, f.source()), splits)
		bt.Equal(t, values(got), want)
		return err
	}
	bt.Must(t, read("a", 2, 3, 2, 3))
	bt.Must(t, read("other", 4, 5))
	bt.Must(t, read("a", 6, 7, 6, 7))
	bt.Fatal(t, read("a", 8, 10), f.Stream, "from sequence 9", "before 10", "SkipExpired")
	f.SkipExpired = true
	bt.Must(t, read("a", 10, 11, 10, 11))
}

func outlastsTheWindow(t *testing.T, f fixture) {
	sink := bt.Closing(t, Sink(f.Config, format.JSON[int]()))
	p := bt.Pack(t, sink, []Message[int]{{Value: 0}, {Value: 1}, {Value: 2}, {Value: 3}}...)
	// A process notes where it will write, and dies halfway.
	dead, err := sink.openStream(t.Context())
	bt.Must(t, err)
	bt.Must(t, dead.save(t.Context(), p.Lane, &mark{Seq: p.Seq, Since: 1}))
	var sent []*natsgo.Msg
	bt.Must(t, broker.Chunks(t.Context(), p.Parcel, chunkSize, func(_ context.Context, c broker.Chunk) error {
		for _, msg := range messages(c, chunkSize) {
			sent = append(sent, &natsgo.Msg{Subject: msg.Subject, Header: msg.Header, Data: []byte(string(msg.Data))})
		}
		return nil
	}))
	bt.Must(t, dead.send(t.Context(), sent[:2]))
	for range 2 {
		forgotten, id := 0, bt.Name()
		bt.Eventually(t, func() error {
			ack, err := f.js.Publish(t.Context(), f.Stream+".clock", nil, jetstream.WithMsgID(id))
			if err == nil && !ack.Duplicate {
				if forgotten++; forgotten == 2 {
					return nil
				}
			}
			return errors.New("the stream still knows the ID")
		})
		bt.Must(t, sink.Deliver(t.Context(), p.Parcel))
		bt.Equal(t, values(bt.All(t, f.source())), []int{0, 1, 2, 3})
	}
}

func messagesComeBack(t *testing.T, f fixture) {
	cfg, err := ParseURL(fmt.Sprintf("nats://%s:%s@%s/%s.*?stream=%[4]s&ca=%s", f.User, f.Password, f.broker.Secure, f.Stream, f.broker.CA))
	bt.Must(t, err)
	p := bt.Send(t, bt.Closing(t, Sink(cfg, format.Text())),
		Message[string]{Subject: f.Subject, Value: strings.Repeat("x", 10_000)},
		Message[string]{Subject: f.Stream + ".b", Value: "v", Headers: map[string][]string{"x": {"1", "2"}, "Nats-Rollup": {"all"}}})
	bt.Says(t, p.Rejected[0], "the server takes 10000")
	got := bt.All(t, Source(cfg, format.Text()))
	bt.Equal(t, got, []Message[string]{{f.Stream + ".b", "v", map[string][]string{"x": {"1", "2"}, "Nats-Msg-Id": {p.ID + "-1"}}, got[0].Time, 1}})
}

func slipsAreFatal(t *testing.T, f fixture) {
	prepare := func() error { return bt.Closing(t, Sink(f.Config, format.Text())).Prepare(t.Context(), driver.Run{}) }
	f.Subject = "forbidden"
	bt.Fatal(t, prepare(), "do not cover forbidden")
	f.Stream = "missing"
	bt.Fatal(t, prepare(), "create it")
	f.Stream = ""
	core := bt.Closing(t, Sink(f.Config, format.Text()))
	bt.Fatal(t, core.Deliver(t.Context(), bt.Pack(t, core, Message[string]{}).Parcel), "its rights")
	bt.Says(t, stream.Run(t.Context(), "job", stream.Config{Storage: t.TempDir()}, func(job *stream.Job) {
		stream.Write(stream.Read(job, "in", Source(f.Config, format.Text())), "out", core)
	}), "its rights")
	f.Password = "not-a-real-one"
	bt.Fatal(t, prepare(), "check the login")
}

func TestAStreamIsReadAndWrittenThroughARestartOfTheServer(t *testing.T) {
	server := testserver.NATS(t)
	f := newStream(t, server, 0)
	sink, src := bt.Closing(t, Sink(f.Config, format.JSON[int]())), bt.Closing(t, f.source())
	bt.Send(t, sink, Message[int]{Value: 1})
	splits := bt.Splits(t, src)
	server.Stop(syscall.SIGTERM)
	bt.Must(t, sink.Prepare(t.Context(), driver.Run{}))
	_, _, err := bt.Collect(t.Context(), src, splits)
	bt.Equal(t, err != nil && !driver.IsFatal(err), true)
	server.Restart()
	bt.Send(t, sink, Message[int]{Value: 2})
	var got []Message[int]
	bt.Eventually(t, func() (err error) { got, _, err = bt.Collect(t.Context(), src, splits); return err })
	bt.Equal(t, values(got), []int{1, 2})
}

func BenchmarkJetStream(b *testing.B) {
	server, messages := testserver.NATS(b), bt.Visits(func(v bt.Visit) Message[bt.Visit] { return Message[bt.Visit]{Value: v} })
	b.Run("source", func(b *testing.B) {
		f := newStream(b, server, 0)
		bt.Send(b, bt.Closing(b, Sink(f.Config, format.JSON[bt.Visit]())), messages...)
		bt.Race(b, func() {
			consumer, err := f.stream.OrderedConsumer(b.Context(), jetstream.OrderedConsumerConfig{})
			bt.Must(b, err)
			all, err := consumer.Messages(jetstream.PullMaxMessages(2000))
			bt.Must(b, err)
			defer all.Stop()
			for n, v := 0, new(bt.Visit); n < bt.Records; n++ {
				if msg, err := all.Next(); err != nil || json.Unmarshal(msg.Data(), v) != nil {
					b.Fatal("bad record", err)
				}
			}
		}, bt.Reading(b, Source(f.Config, format.JSON[bt.Visit]())))
	})
	b.Run("sink", func(b *testing.B) {
		f, bare := newStream(b, server, 0), newStream(b, server, 0)
		bt.Race(b, func() {
			for i := range messages {
				data, _ := json.Marshal(&messages[i].Value)
				if _, err := bare.js.PublishAsync(bare.Subject, data, jetstream.WithStallWait(time.Minute)); err != nil {
					b.Fatal(err)
				}
			}
			<-bare.js.PublishAsyncComplete()
		}, bt.Writing(b, Sink(f.Config, format.JSON[bt.Visit]()), messages))
	})
}
