package webhook_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/goccy/go-json"

	. "github.com/tideway/tideway/connectors/internal/jobtest"
	"github.com/tideway/tideway/connectors/webhook"
	"github.com/tideway/tideway/stream"
)

// An operation is a record. The other side runs in the same process.

func BenchmarkSource(b *testing.B) {
	for _, c := range []struct{ senders, batch int }{{1, 1}, {64, 1}, {64, 100}} {
		load := func(b *testing.B, url string) {
			client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: c.senders}}
			defer client.CloseIdleConnections()
			body := strings.Repeat(fmt.Sprintf("{\"n\":12345,\"text\":%q}\n", Filler), c.batch)
			request{method: http.MethodGet, url: url}.answer(b)
			b.ResetTimer()
			var sent atomic.Int64
			var senders sync.WaitGroup
			for range c.senders {
				senders.Go(func() {
					for sent.Add(int64(c.batch)) < int64(b.N+c.batch) {
						if answer, err := (request{url: url, body: body}).send(b.Context(), client); err != nil || answer.StatusCode != http.StatusNoContent {
							b.Error(answer, err)
						}
					}
				})
			}
			senders.Wait()
		}
		b.Run(fmt.Sprintf("%d senders of %d/tideway", c.senders, c.batch), func(b *testing.B) {
			url := freeURL(b)
			read := Consume(b, webhook.Source(webhook.Server{URL: url}, records))
			load(b, url)
			<-read
		})
		b.Run(fmt.Sprintf("%d senders of %d/bare", c.senders, c.batch), func(b *testing.B) {
			log := NewLog(b)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, err := io.ReadAll(r.Body)
				for line := range bytes.Lines(body) {
					if err != nil || json.Unmarshal(line, new(Record)) != nil {
						b.Errorf("%v: %s", err, line)
					}
				}
				log.Sync(log.Add(body))
				w.WriteHeader(http.StatusNoContent)
			}))
			defer server.Close()
			load(b, server.URL)
		})
	}
}

func BenchmarkSink(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // The sender sees any failure.
	}))
	defer server.Close()
	for _, batch := range []int{1, 100} {
		b.Run(fmt.Sprintf("batches of %d/tideway", batch), func(b *testing.B) {
			Produce(b, webhook.Sink(webhook.Client{URL: server.URL}, records, stream.SinkConfig{Batch: batch}))
		})
		b.Run(fmt.Sprintf("batches of %d/bare", batch), func(b *testing.B) {
			for n := 0; n < b.N; {
				body := new(bytes.Buffer)
				for encoder, end := json.NewEncoder(body), n+batch; n < end; n++ {
					if err := encoder.Encode(Record{N: n, Text: Filler}); err != nil {
						b.Fatal(err)
					}
				}
				if answer, err := http.Post(server.URL, "application/json", body); err != nil || answer.Body.Close() != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
