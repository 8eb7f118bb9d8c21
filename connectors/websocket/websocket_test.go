package websocket_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	bare "github.com/coder/websocket"

	"github.com/tideway/tideway/connectors/format"
	. "github.com/tideway/tideway/connectors/internal/jobtest"
	"github.com/tideway/tideway/connectors/websocket"
	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/driver"
	"github.com/tideway/tideway/stream/streamtest"
)

var records = format.JSON[Record]()

func freeURL(t testing.TB) string { return "ws://" + devcluster.FreeAddress(t.Context()) }

// serve returns the URL of a server that hands each connection to a function.
func serve(t testing.TB, handle func(ctx context.Context, conn *bare.Conn)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := bare.Accept(w, r, nil); err == nil {
			handle(t.Context(), conn)
			_ = conn.CloseNow() // It may have ended already.
		}
	}))
	t.Cleanup(server.Close)
	return "ws" + strings.TrimPrefix(server.URL, "http")
}

func write(ctx context.Context, conn *bare.Conn, from, to int) (err error) {
	for n := from; n < to && err == nil; n++ {
		err = conn.Write(ctx, bare.MessageText, fmt.Appendf(nil, `{"n":%d}`, n))
	}
	return err
}

func read(t testing.TB, storage string, source stream.Source[Record], into *List[int]) *Run {
	return Start(t, storage, func(job *stream.Job) { stream.Write(stream.Read(job, "in", source), "out", Collect(into)) })
}

func send(t testing.TB, count int, to websocket.Receiver) *Run {
	return Start(t, t.TempDir(), func(job *stream.Job) {
		stream.Write(stream.Read(job, "in", Records(count, "")), "out", websocket.Sink(to, records, stream.SinkConfig{}))
	})
}

func TestAReceiverThatStartsAfterItsSenderGetsTheFirstMessagesOverTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of its certificate
	defer lender.Close()
	transport, _ := lender.Client().Transport.(*http.Transport)
	url, got := strings.Replace(freeURL(t), "ws:", "wss:", 1), new(List[int])
	sender := send(t, 500, websocket.Receiver{Client: websocket.Client{URL: url, Token: "secret", TLS: transport.TLSClientConfig}})
	Eventually(t, "the sender to fail", func() bool { return strings.Contains(fmt.Sprint(sender.Status().Tasks), "refused") })
	receiver := read(t, t.TempDir(), websocket.Listen(websocket.Server{URL: url, Token: "secret", TLS: &tls.Config{Certificates: lender.TLS.Certificates}}, records), got)
	sender.Wait()
	Eventually(t, "the records", func() bool { return slices.Equal(got.All(), Numbers(0, 500)) })
	if counters := receiver.Suspend().Totals.Counters; len(counters) > 0 {
		t.Errorf("it counted %v", counters)
	}
}

func TestAFeedIsGreetedOnEachConnectionAndEachGapIsCounted(t *testing.T) {
	var connections atomic.Int64
	url := serve(t, func(ctx context.Context, conn *bare.Conn) {
		n := int(connections.Add(1))
		if _, hello, err := conn.Read(ctx); err != nil || string(hello) != "subscribe" {
			t.Errorf("the greeting was %q, %v", hello, err)
		} else if err := write(ctx, conn, 10*n-10, 10*n); err != nil {
			t.Error(err)
		} else if n >= 3 {
			<-conn.CloseRead(ctx).Done()
		}
	})
	feed, storage, got := websocket.Feed{Client: websocket.Client{URL: url}, Hello: []string{"subscribe"}}, t.TempDir(), new(List[int])
	for _, want := range []int{3, 4} { // connections: the second run resumes the first
		run := read(t, storage, websocket.Source(feed, records), got)
		Eventually(t, "the records", func() bool { return slices.Equal(got.All(), Numbers(0, 10*want)) })
		if counters := run.Suspend().Totals.Counters; counters["in gaps"] != int64(want-1) {
			t.Errorf("after %d connections it has counted %v", want, counters)
		}
	}
}

func TestAListenerRefusesStrangersAndCountsABrokenConnection(t *testing.T) {
	url, got := freeURL(t), new(List[int])
	run := read(t, t.TempDir(), websocket.Listen(websocket.Server{URL: url, Token: "secret", MaxBytes: 100}, records), got)
	var conn *bare.Conn
	Eventually(t, "a connection", func() bool {
		conn, _, _ = bare.Dial(t.Context(), url, &bare.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer secret"}}})
		return conn != nil
	})
	for want, header := range map[int]http.Header{401: nil, 403: {"Authorization": {"Bearer secret"}, "Origin": {"https://other.example"}}} {
		if _, answer, _ := bare.Dial(t.Context(), url, &bare.DialOptions{HTTPHeader: header}); answer == nil || answer.StatusCode != want {
			t.Errorf("with %v the answer was %v, want %d", header, answer, want)
		}
	}
	for _, message := range []string{`{"n":0}`, "garbage", `{"n":1}`, strings.Repeat(" ", 200)} {
		if err := conn.Write(t.Context(), bare.MessageText, []byte(message)); err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := conn.Read(t.Context()); err == nil {
		t.Error("the connection outlived a message that was too long")
	}
	Eventually(t, "two records, a dead letter and a gap", func() bool {
		totals := run.Status().Totals
		return slices.Equal(got.All(), Numbers(0, 2)) && totals.Dead["in"] == 1 && totals.Counters["in gaps"] == 1
	})
}

func TestWhatNoPongCoveredIsSentAgainWithTheSameIDs(t *testing.T) {
	var connections atomic.Int64
	var messages List[string]
	url := serve(t, func(ctx context.Context, conn *bare.Conn) {
		for n, first := 0, connections.Add(1) == 1; !first || n < 3; n++ {
			_, message, err := conn.Read(ctx)
			if err != nil {
				return
			}
			messages.Add(string(message))
		}
	})
	wrap := func(id string, record []byte) []byte { return fmt.Appendf(nil, "%s %s", id, record) }
	send(t, 10, websocket.Receiver{Client: websocket.Client{URL: url}, Wrap: wrap}).Wait()
	ids := map[string]bool{}
	for _, message := range messages.All() {
		ids[strings.Fields(message)[0]] = true
	}
	if all := messages.All(); len(ids) != 10 || len(slices.Compact(slices.Sorted(slices.Values(all)))) != 10 {
		t.Errorf("the messages were %q", all)
	}
}

func TestARecordThatIsTooLongForTheReceiverIsADeadLetter(t *testing.T) {
	url := serve(t, func(ctx context.Context, conn *bare.Conn) {
		for conn.SetReadLimit(7); ; {
			if _, _, err := conn.Read(ctx); err != nil {
				return
			}
		}
	})
	if totals := send(t, 11, websocket.Receiver{Client: websocket.Client{URL: url}, MaxBytes: 7}).Wait().Totals; totals.Dead["out"] != 1 || totals.Written["out"] != 10 {
		t.Errorf("the totals are %+v", totals)
	}
}

func TestTheSinkConforms(t *testing.T) {
	var got List[int]
	url := serve(t, func(ctx context.Context, conn *bare.Conn) {
		for {
			var r Record
			if _, message, err := conn.Read(ctx); err != nil || records.Decode(message, &r) != nil {
				return
			}
			got.Add(r.N)
		}
	})
	streamtest.CheckSink(t, streamtest.SinkTrial[Record]{
		Sink: func() stream.Sink[Record] {
			return websocket.Sink(websocket.Receiver{Client: websocket.Client{URL: url}}, records, stream.SinkConfig{})
		},
		Record: func(n int, key string) Record { return Record{N: n, Text: key} },
		Read:   func(context.Context) ([]int, error) { return got.All(), nil },
	})
}

// confirmed is a listener whose sender goes by pongs.
type confirmed struct {
	stream.Source[Record]
	driver.Receiver
	driver.Decoder[Record]
}

func (confirmed) Guarantee() stream.Guarantee { return stream.AtLeastOnce }

func TestAListenerConformsAsAtLeastOnceForASenderThatGoesByPongs(t *testing.T) {
	url := freeURL(t)
	streamtest.CheckSource(t, streamtest.SourceTrial[Record]{
		Source: func() stream.Source[Record] {
			source := websocket.Listen(websocket.Server{URL: url}, records)
			receiver, _ := source.(driver.Receiver)
			return confirmed{source, receiver, records}
		},
		Add: func(ctx context.Context, from, to int) error {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				if conn, _, err := bare.Dial(ctx, url, nil); err == nil {
					open := conn.CloseRead(ctx)
					done := write(open, conn, from, to) == nil && conn.Ping(open) == nil
					if _ = conn.CloseNow(); done {
						return nil
					}
				}
			}
			return ctx.Err()
		},
		Number: func(r Record) int { return r.N },
	})
}

func TestAFeedConforms(t *testing.T) {
	next := make(chan [2]int)
	url := serve(t, func(ctx context.Context, conn *bare.Conn) {
		for open := conn.CloseRead(ctx); open.Err() == nil; {
			select {
			case span := <-next:
				_ = write(open, conn, span[0], span[1]) // A feed does not care who listens.
			case <-open.Done():
			}
		}
	})
	streamtest.CheckSource(t, streamtest.SourceTrial[Record]{
		Source: func() stream.Source[Record] {
			return websocket.Source(websocket.Feed{Client: websocket.Client{URL: url}}, records)
		},
		Add: func(ctx context.Context, from, to int) error {
			select {
			case next <- [2]int{from, to}:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		},
		Number: func(r Record) int { return r.N },
		Split:  func(Record) string { return "" },
	})
}
