package websocket_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	bare "github.com/coder/websocket"
	"github.com/goccy/go-json"

	. "github.com/tideway/tideway/connectors/internal/jobtest"
	"github.com/tideway/tideway/connectors/websocket"
	"github.com/tideway/tideway/stream"
)

// An operation is a record. The other side runs in the same process.

func connect(b *testing.B, url string) *bare.Conn {
	conn, _, err := bare.Dial(b.Context(), url, nil)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = conn.CloseNow() }) // It may have ended already.
	return conn
}

func BenchmarkSource(b *testing.B) {
	feed := func(b *testing.B) string {
		return serve(b, func(ctx context.Context, conn *bare.Conn) {
			message := fmt.Appendf(nil, `{"n":12345,"text":%q}`, Filler)
			for n := 0; n < b.N && conn.Write(context.Background(), bare.MessageText, message) == nil; {
				n++
			}
			<-ctx.Done()
		})
	}
	b.Run("tideway", func(b *testing.B) {
		<-Consume(b, websocket.Source(websocket.Feed{Client: websocket.Client{URL: feed(b)}}, records))
	})
	b.Run("bare", func(b *testing.B) {
		const syncEvery = 4096
		conn, log := connect(b, feed(b)), NewLog(b)
		var syncs sync.WaitGroup
		defer syncs.Wait()
		for n := 1; n <= b.N; n++ {
			_, message, err := conn.Read(context.Background())
			if err != nil || json.Unmarshal(message, new(Record)) != nil {
				b.Fatalf("%v: %s", err, message)
			}
			if add := log.Add(message); n%syncEvery == 0 || n == b.N {
				syncs.Go(func() { log.Sync(add) })
			}
		}
	})
}

func BenchmarkSink(b *testing.B) {
	url := serve(b, func(_ context.Context, conn *bare.Conn) {
		for {
			if _, _, err := conn.Read(context.Background()); err != nil {
				return
			}
		}
	})
	b.Run("tideway", func(b *testing.B) {
		Produce(b, websocket.Sink(websocket.Receiver{Client: websocket.Client{URL: url}}, records, stream.SinkConfig{}))
	})
	b.Run("bare", func(b *testing.B) {
		conn := connect(b, url)
		for n := range b.N {
			if message, err := json.Marshal(Record{N: n, Text: Filler}); err != nil {
				b.Fatal(err)
			} else if err := conn.Write(context.Background(), bare.MessageText, message); err != nil {
				b.Fatal(err)
			}
		}
		if err := conn.Ping(conn.CloseRead(b.Context())); err != nil {
			b.Fatal(err)
		}
	})
}
