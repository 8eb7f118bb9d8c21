package webhook_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/tideway/tideway/connectors/internal/jobtest"
	"github.com/tideway/tideway/connectors/webhook"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

// A call is a request as its receiver saw it.
type call struct {
	key     string
	numbers []int
	at      time.Time
}

// A receiver takes the calls for which answer gives 200.
type receiver struct {
	url   string
	calls List[call]
	took  List[int]
}

func newReceiver(t testing.TB, answer func(c call, h http.Header) int) *receiver {
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return
		}
		c := call{key: req.Header.Get("Idempotency-Key"), at: time.Now()}
		for line := range bytes.Lines(body) {
			var record Record
			if err := records.Decode(line, &record); err != nil {
				t.Error(err)
			}
			c.numbers = append(c.numbers, record.N)
		}
		status := answer(c, w.Header())
		if r.calls.Add(c); status == http.StatusOK {
			r.took.Add(c.numbers...)
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/hunter2"
	return r
}

// checkKeys wants one key for each body, and one body for each key.
func (r *receiver) checkKeys(t *testing.T) {
	t.Helper()
	bodies, keys := map[string]string{}, map[string]string{}
	for _, c := range r.calls.All() {
		body := fmt.Sprint(c.numbers)
		if c.key == "" || bodies[c.key] != "" && bodies[c.key] != body || keys[body] != "" && keys[body] != c.key {
			t.Fatalf("%s came with the key %q, after %s with that key and %q for that body", body, c.key, bodies[c.key], keys[body])
		}
		bodies[c.key], keys[body] = body, c.key
	}
}

func send(t testing.TB, storage string, count int, to webhook.Client, cfg stream.SinkConfig) *Run {
	return Start(t, storage, func(job *stream.Job) {
		stream.Write(stream.Read(job, "in", Records(count, "")), "hook", webhook.Sink(to, records, cfg))
	})
}

func TestWhileAWebhookIsDownOtherSinksCarryOnAndOneRefusalIsOneDeadLetter(t *testing.T) {
	for _, batch := range []int{1, 8} {
		t.Run(fmt.Sprint("batch ", batch), func(t *testing.T) {
			const count, poison = 100, 42
			var up, stumbled atomic.Bool
			r := newReceiver(t, func(c call, _ http.Header) int {
				if !up.Load() || slices.Equal(c.numbers, []int{poison + 2}) && !stumbled.Swap(true) {
					return http.StatusServiceUnavailable
				} else if slices.Contains(c.numbers, poison) {
					return http.StatusBadRequest
				}
				return http.StatusOK
			})
			other := new(List[int])
			run := Start(t, t.TempDir(), func(job *stream.Job) {
				in := stream.Read(job, "in", Records(count, ""))
				stream.Write(in, "hook", webhook.Sink(webhook.Client{URL: r.url}, records, stream.SinkConfig{Batch: batch}))
				stream.Write(in, "other", Collect(other))
			})
			Eventually(t, "the other sink and some retries", func() bool { return len(other.All()) == count && len(r.calls.All()) > 2 })
			up.Store(true)
			totals := run.Wait().Totals
			if want := slices.Delete(Numbers(0, count), poison, poison+1); !slices.Equal(r.took.All(), want) {
				t.Errorf("took %v", r.took.All())
			}
			if totals.Dead["hook"] != 1 || totals.Written["hook"] != count-1 || !strings.Contains(totals.Causes[0], "400") {
				t.Errorf("the totals are %+v", totals)
			}
			r.checkKeys(t)
		})
	}
}

func TestAWrongTokenOrARedirectHoldsOutputBackAndShowsWhy(t *testing.T) {
	elsewhere := newReceiver(t, func(call, http.Header) int { return http.StatusOK })
	var status atomic.Int64
	status.Store(http.StatusUnauthorized)
	r := newReceiver(t, func(_ call, h http.Header) int { h.Set("Location", elsewhere.url); return int(status.Load()) })
	run := send(t, t.TempDir(), 3, webhook.Client{URL: r.url}, stream.SinkConfig{})
	shown := func() string { return fmt.Sprint(run.Status().Tasks) }
	Eventually(t, "the refusal to show", func() bool { return strings.Contains(shown(), "401 Unauthorized") })
	status.Store(http.StatusTemporaryRedirect)
	Eventually(t, "the redirect to show", func() bool { return strings.Contains(shown(), "redirects are not followed") })
	if strings.Contains(shown(), "hunter2") {
		t.Errorf("the status shows the URL's path: %s", shown())
	}
	status.Store(http.StatusOK)
	if run.Wait(); !slices.Equal(r.took.All(), Numbers(0, 3)) || len(elsewhere.calls.All()) > 0 {
		t.Errorf("took %v, and %v went elsewhere", r.took.All(), elsewhere.calls.All())
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	var asked atomic.Bool
	r := newReceiver(t, func(_ call, h http.Header) int {
		if asked.Swap(true) {
			return http.StatusOK
		}
		h.Set("Retry-After", "1")
		return http.StatusTooManyRequests
	})
	send(t, t.TempDir(), 1, webhook.Client{URL: r.url}, stream.SinkConfig{}).Wait()
	// A slow machine can only lengthen the wait.
	if calls := r.calls.All(); len(calls) != 2 || calls[1].at.Sub(calls[0].at) < time.Second {
		t.Errorf("the calls were %v", calls)
	}
}

func TestAtMostOnceCountsOnlyWhatItDidNotSend(t *testing.T) {
	r := newReceiver(t, func(c call, _ http.Header) int {
		return map[bool]int{true: http.StatusServiceUnavailable, false: http.StatusOK}[c.numbers[0] == 6]
	})
	totals := send(t, t.TempDir(), 10, webhook.Client{URL: r.url}, stream.SinkConfig{Guarantee: stream.AtMostOnce}).Wait().Totals
	if !slices.Equal(r.took.All(), Numbers(0, 6)) || len(r.calls.All()) != 7 || totals.Dropped["hook"] != 4 {
		t.Errorf("took %v in %d calls, with the totals %+v", r.took.All(), len(r.calls.All()), totals)
	}
}

func TestTheSinkConforms(t *testing.T) {
	for _, batch := range []int{1, 3} {
		t.Run(fmt.Sprint("batch ", batch), func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t, func(call, http.Header) int { return http.StatusOK })
			streamtest.CheckSink(t, streamtest.SinkTrial[Record]{
				Sink: func() stream.Sink[Record] {
					return webhook.Sink(webhook.Client{URL: r.url}, records, stream.SinkConfig{Batch: batch})
				},
				Record: func(n int, key string) Record { return Record{N: n, Text: key} },
				Read:   func(context.Context) ([]int, error) { return r.took.All(), nil },
			})
			r.checkKeys(t)
		})
	}
}
