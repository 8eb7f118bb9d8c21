package webhook_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/connectors/format"
	. "github.com/tideway/tideway/connectors/internal/jobtest"
	"github.com/tideway/tideway/connectors/webhook"
	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

var records = format.JSON[Record]()

func freeURL(t testing.TB) string { return "http://" + devcluster.FreeAddress(t.Context()) + "/in" }

type request struct {
	method, url, body string
	header            http.Header
	chunked           bool
}

func (r request) send(ctx context.Context, client *http.Client) (*http.Response, error) {
	var body io.Reader = strings.NewReader(r.body)
	if r.chunked {
		body = io.MultiReader(body)
	}
	req, err := http.NewRequestWithContext(ctx, cmp.Or(r.method, http.MethodPost), r.url, body)
	if err != nil {
		return nil, err
	} else if r.header != nil {
		req.Header = r.header
	}
	answer, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	return answer, answer.Body.Close()
}

// answer waits for the source to listen.
func (r request) answer(t testing.TB) (answer *http.Response) {
	t.Helper()
	Eventually(t, "an answer", func() bool { answer, _ = r.send(t.Context(), http.DefaultClient); return answer != nil })
	return answer
}

func listen(t testing.TB, storage string, s webhook.Server, into *List[int]) *Run {
	return Start(t, storage, func(job *stream.Job) {
		stream.Write(stream.Read(job, "in", webhook.Source(s, records)), "out", Collect(into))
	})
}

func TestTheSourceTakesOnlyWhatItAcknowledges(t *testing.T) {
	url, got := freeURL(t), new(List[int])
	run := listen(t, t.TempDir(), webhook.Server{URL: url, Token: "secret", MaxBytes: 100, Origins: []string{"https://app.example"}}, got)
	with := func(pairs ...string) http.Header {
		h := http.Header{"Authorization": {"Bearer secret"}}
		for pair := range slices.Chunk(pairs, 2) {
			h.Set(pair[0], pair[1])
		}
		return h
	}
	const bad = `{"n":-1}`
	for _, c := range []struct {
		name string
		request
		want int
	}{
		{"one record", request{body: `{"n":0}`, header: with()}, 204},
		{"lines", request{body: "{\"n\":1}\r\n\r\n{\"n\":2}\n", header: with(), chunked: true}, 204},
		{"an indented record", request{body: "{\n  \"n\": 3\n}\n", header: with()}, 204},
		{"a key", request{body: `{"n":4}`, header: with("Idempotency-Key", "k")}, 204},
		{"the key again", request{body: `{"n":4}`, header: with("Idempotency-Key", "k")}, 204},
		{"the key with another body", request{body: `{"n":5}`, header: with("Idempotency-Key", "k")}, 204},
		{"a listed origin", request{body: `{"n":6}`, header: with("Origin", "https://app.example")}, 204},
		{"its preflight", request{method: "OPTIONS", header: http.Header{"Origin": {"https://app.example"}}}, 204},
		{"another origin", request{body: bad, header: with("Origin", "https://other.example")}, 403},
		{"no token", request{body: bad}, 401},
		{"a wrong token", request{body: bad, header: with("Authorization", "Bearer secre")}, 401},
		{"another path", request{url: url + "/x", body: bad, header: with()}, 404},
		{"GET", request{method: "GET", header: with()}, 405},
		{"garbage after a record", request{body: bad + "\nnonsense", header: with()}, 400},
		{"nothing", request{header: with()}, 400},
		{"a large body", request{body: strings.Repeat(bad+"\n", 20), header: with()}, 413},
		{"a large body of unknown length", request{body: strings.Repeat(bad+"\n", 20), header: with(), chunked: true}, 413},
		{"gzip", request{body: bad, header: with("Content-Encoding", "gzip")}, 415},
	} {
		c.url = cmp.Or(c.url, url)
		if status := c.answer(t).StatusCode; status != c.want {
			t.Errorf("%s got %d, want %d", c.name, status, c.want)
		}
	}
	Eventually(t, "the records", func() bool { return len(got.All()) >= 7 })
	if run.Suspend(); !slices.Equal(got.All(), Numbers(0, 7)) {
		t.Errorf("read %v", got.All())
	}
}

func TestAFullJournalAnswers429UntilTheJobCatchesUp(t *testing.T) {
	url, got, gate := freeURL(t), new(List[int]), make(chan struct{})
	Start(t, t.TempDir(), func(job *stream.Job) {
		in := stream.Read(job, "in", webhook.Source(webhook.Server{URL: url, JournalSize: 20 << 10}, records))
		stream.Write(stream.Map(in, func(r Record) Record {
			select {
			case <-gate:
			case <-t.Context().Done():
			}
			return r
		}), "out", Collect(got))
	})
	taken := 0
	post := func() *http.Response { return request{url: url, body: fmt.Sprintf(`{"n":%d}`, taken)}.answer(t) }
	answer := post()
	for ; answer.StatusCode == http.StatusNoContent && taken < 100; answer = post() {
		taken++
	}
	if answer.StatusCode != http.StatusTooManyRequests || answer.Header.Get("Retry-After") == "" {
		t.Fatalf("after %d records it answered %s, %v", taken, answer.Status, answer.Header)
	}
	close(gate)
	Eventually(t, "room", func() bool { return post().StatusCode == http.StatusNoContent })
	Eventually(t, "the records", func() bool { return slices.Equal(got.All(), Numbers(0, taken+1)) })
}

func TestTheSourceConforms(t *testing.T) {
	url := freeURL(t)
	streamtest.CheckSource(t, streamtest.SourceTrial[Record]{
		Source: func() stream.Source[Record] { return webhook.Source(webhook.Server{URL: url}, records) },
		Add: func(ctx context.Context, from, to int) error {
			r := request{url: url, header: http.Header{"Idempotency-Key": {fmt.Sprint(from)}}}
			for n := from; n < to; n++ {
				r.body += fmt.Sprintf("{\"n\":%d}\n", n)
			}
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				if answer, err := r.send(ctx, http.DefaultClient); err == nil && answer.StatusCode == http.StatusNoContent {
					return nil
				}
			}
			return ctx.Err()
		},
		Number: func(r Record) int { return r.N },
		Split:  func(Record) string { return "" },
	})
}

func TestASinkReachesASourceOverTLSWithAToken(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of its certificate
	defer lender.Close()
	transport, _ := lender.Client().Transport.(*http.Transport)
	url, got := strings.Replace(freeURL(t), "http:", "https:", 1), new(List[int])
	listen(t, t.TempDir(), webhook.Server{URL: url, Token: "secret", TLS: &tls.Config{Certificates: lender.TLS.Certificates}}, got)
	send(t, t.TempDir(), 25, webhook.Client{URL: url, Token: "secret", TLS: transport.TLSClientConfig}, stream.SinkConfig{Batch: 10}).Wait()
	Eventually(t, "the records", func() bool { return slices.Equal(got.All(), Numbers(0, 25)) })
}

func TestMistakesAreNamedWithoutSecrets(t *testing.T) {
	taken := httptest.NewServer(nil)
	defer taken.Close()
	source := func(s webhook.Server) *Run { return listen(t, t.TempDir(), s, nil) }
	sink := func(c webhook.Client, cfg stream.SinkConfig) *Run { return send(t, t.TempDir(), 0, c, cfg) }
	for want, run := range map[string]*Run{
		"needs a port":            source(webhook.Server{URL: "http://localhost/hunter2"}),
		"require a token":         source(webhook.Server{URL: strings.Replace(taken.URL, "127.0.0.1", "0.0.0.0", 1)}),
		"needs a TLS certificate": source(webhook.Server{URL: strings.Replace(taken.URL, "http:", "https:", 1)}),
		"name a free port":        source(webhook.Server{URL: taken.URL}),
		"malformed":               sink(webhook.Client{URL: "http://me:hunter2@localhost:x"}, stream.SinkConfig{}),
		"line break":              sink(webhook.Client{URL: taken.URL, Token: "hunter2\n"}, stream.SinkConfig{}),
		"exceeds its limit":       sink(webhook.Client{URL: taken.URL}, stream.SinkConfig{Batch: 100, PerSecond: 10}),
	} {
		if err := run.Err(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
