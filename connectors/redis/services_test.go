//go:build services

package redis

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/goccy/go-json"
	goredis "github.com/redis/go-redis/v9"

	"github.com/tideway/tideway/connectors/format"
	bt "github.com/tideway/tideway/connectors/internal/brokertest"
	"github.com/tideway/tideway/internal/testserver"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/driver"
	"github.com/tideway/tideway/stream/streamtest"
)

type fixture struct {
	Config
	broker *testserver.Broker
	client *goredis.Client
}

func newStream(t testing.TB, broker *testserver.Broker) fixture {
	t.Helper()
	cfg := Config{Address: broker.Address, User: testserver.User, Password: testserver.Password, Stream: bt.Name()}
	return fixture{cfg, broker, bt.Closing(t, goredis.NewClient(&goredis.Options{Addr: cfg.Address, Username: cfg.User, Password: cfg.Password}))}
}

func (f fixture) add(ctx context.Context, from, to int) error {
	pipe := f.client.Pipeline()
	for n := from; n < to; n++ {
		pipe.XAdd(ctx, &goredis.XAddArgs{Stream: f.Stream, Values: []any{"data", n}})
	}
	_, err := pipe.Exec(ctx)
	return err
}

func (f fixture) source() Input[int] { return Source(f.Config, format.JSON[int]()) }

func values(messages []Message[int]) (all []int) {
	for _, m := range messages {
		all = append(all, m.Value)
	}
	return all
}

func TestRedis(t *testing.T) {
	broker := testserver.Redis(t)
	for name, test := range map[string]func(*testing.T, fixture){
		"an endless source conforms":                  sourceConforms,
		"a bounded source conforms":                   func(t *testing.T, f fixture) { t.Helper(); f.EndLatest = true; sourceConforms(t, f) },
		"the sink conforms":                           sinkConforms,
		"only the loss of unread entries stops a job": lossIsNoticed,
		"fields come back, over TLS":                  fieldsComeBack,
		"a large parcel is written once and trimmed":  largeParcel,
		"slips stop a job's start":                    slipsAreFatal,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, newStream(t, broker)) })
	}
}

func sourceConforms(t *testing.T, f fixture) {
	t.Helper()
	streamtest.CheckSource(t, streamtest.SourceTrial[Message[int]]{
		Source: func() stream.Source[Message[int]] { return f.source() },
		Add:    f.add,
		Number: func(m Message[int]) int { return m.Value },
		Split:  func(Message[int]) string { return f.Stream },
	})
}

func sinkConforms(t *testing.T, f fixture) {
	streamtest.CheckSink(t, streamtest.SinkTrial[Message[int]]{
		Sink:   func() stream.Sink[Message[int]] { return Sink(f.Config, format.JSON[int]()) },
		Record: func(n int, _ string) Message[int] { return Message[int]{Value: n} },
		Read:   func(context.Context) ([]int, error) { return values(bt.All(t, f.source())), nil },
	})
}

func lossIsNoticed(t *testing.T, f fixture) {
	bt.Must(t, f.add(t.Context(), 0, 3))
	f.StartLatest = true
	splits := bt.Splits(t, bt.Closing(t, f.source()))
	read := func(to, keep int, want ...int) error {
		t.Helper()
		bt.Must(t, f.add(t.Context(), to-3, to))
		bt.Must(t, f.client.XTrimMaxLen(t.Context(), f.Stream, int64(keep)).Err())
		got, _, err := bt.Collect(t.Context(), bt.Closing(t, f.source()), splits)
		bt.Equal(t, values(got), want)
		return err
	}
	bt.Must(t, read(6, 3, 3, 4, 5))
	bt.Fatal(t, read(9, 1), f.Stream, "2 entries after that have been trimmed", "SkipExpired")
	f.SkipExpired = true
	bt.Must(t, read(12, 4, 8, 9, 10, 11))
	bt.Must(t, f.client.Del(t.Context(), f.Stream).Err())
	bt.Fatal(t, read(15, 3), "it was deleted")
}

func fieldsComeBack(t *testing.T, f fixture) {
	// The server asks for a certificate, and its own will do.
	cfg, err := ParseURL(fmt.Sprintf("rediss://%s:%s@%s/%s?ca=%s&cert=%[5]s&key=%[5]s", f.User, f.Password, f.broker.Secure, f.Stream, f.broker.CA))
	bt.Must(t, err)
	sent := []Message[string]{{Value: "a\r\nb", Fields: map[string]string{"x": "", "y z": "\x00"}}, {}}
	bt.Send(t, bt.Closing(t, Sink(cfg, format.Text())), sent...)
	got := bt.All(t, Source(cfg, format.Text()))
	sent[0].ID, sent[1].ID = got[0].ID, got[1].ID
	bt.Equal(t, got, sent)

	cfg.Field = NoField
	bt.Send(t, bt.Closing(t, Sink(cfg, format.Text())), Message[string]{Fields: map[string]string{"only": "this"}})
	bt.Equal(t, bt.All(t, Source(cfg, format.Text()))[2].Fields, map[string]string{"only": "this"})
	src := bt.Closing(t, Source(f.Config, format.Text()))
	_, rejected, err := bt.Collect(t.Context(), src, bt.Splits(t, src))
	bt.Must(t, err)
	bt.Says(t, rejected[0].Err, `no field "data"`)
}

func largeParcel(t *testing.T, f fixture) {
	const count = 20_000
	f.MaxLen = 1000
	sink := bt.Closing(t, Sink(f.Config, format.JSON[int]()))
	bt.Must(t, sink.Deliver(t.Context(), bt.Send(t, sink, make([]Message[int], count)...).Parcel))
	info := f.client.XInfoStream(t.Context(), f.Stream).Val()
	bt.Equal(t, info.EntriesAdded == count && info.Length >= 1000 && info.Length < 2000, true)
}

func slipsAreFatal(t *testing.T, f fixture) {
	prepare := func() error { return bt.Closing(t, Sink(f.Config, format.Text())).Prepare(t.Context(), driver.Run{}) }
	f.EndLatest = true
	_, err := bt.Closing(t, f.source()).Splits(t.Context())
	bt.Fatal(t, err, "no such stream")
	bt.Must(t, f.client.Set(t.Context(), f.Stream, "text", 0).Err())
	bt.Fatal(t, prepare(), "name a key that is a stream")
	f.Database = 99
	bt.Fatal(t, prepare(), "database's number")
	f.Password = "not-a-real-one"
	bt.Fatal(t, prepare(), "check the user")
}

func BenchmarkRedis(b *testing.B) {
	broker, messages := testserver.Redis(b), bt.Visits(func(v bt.Visit) Message[bt.Visit] { return Message[bt.Visit]{Value: v} })
	b.Run("source", func(b *testing.B) {
		f := newStream(b, broker)
		bt.Send(b, bt.Closing(b, Sink(f.Config, format.JSON[bt.Visit]())), messages...)
		bt.Race(b, func() {
			for n, after, v := 0, "0", new(bt.Visit); n < bt.Records; {
				streams, err := f.client.XRead(b.Context(), &goredis.XReadArgs{Streams: []string{f.Stream, after}, Count: 1024}).Result()
				bt.Must(b, err)
				for _, m := range streams[0].Messages {
					data, _ := m.Values["data"].(string)
					if n, after = n+1, m.ID; json.Unmarshal([]byte(data), v) != nil {
						b.Fatal("bad record")
					}
				}
			}
		}, bt.Reading(b, Source(f.Config, format.JSON[bt.Visit]())))
	})
	b.Run("sink", func(b *testing.B) {
		f := newStream(b, broker)
		bt.Race(b, func() {
			for some := range slices.Chunk(messages, 2000) {
				pipe := f.client.Pipeline()
				for i := range some {
					data, _ := json.Marshal(&some[i].Value)
					pipe.XAdd(b.Context(), &goredis.XAddArgs{Stream: f.Stream, Values: []any{"data", data}})
				}
				_, err := pipe.Exec(b.Context())
				bt.Must(b, err)
			}
		}, bt.Writing(b, Sink(f.Config, format.JSON[bt.Visit]()), messages))
	})
}
