package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/connectors/internal/web"
	"github.com/tideway/tideway/stream/driver"
)

// A Client says where a sink sends. It has a URL and, if they are wanted, a Token,
// a Header, TLS and a Timeout.
type Client = web.Client

// Sink POSTs each record or, with cfg.Batch, several at once as a file would have
// them. Each task sends in order, one request at a time. It is at least once: a
// request that is sent again has the same Idempotency-Key, unless cfg.Guarantee lets
// it go before the commit.
//
// An answer that blames the record, such as 400, makes a dead letter. After any other
// failure the request is tried again, when Retry-After says if it is there.
func Sink[T any](c Client, f format.Format[T], cfg driver.SinkConfig) driver.Sink[T] {
	s := &sink[T]{format: f, config: web.Repeating(cfg)}
	if s.err = framing.ValidateFor("a request", f); s.err != nil {
		return s
	}
	s.layout = framing.Of(f)
	if s.peer, s.err = web.NewPeer(c, "http"); s.err == nil && s.peer.Header.Get("Content-Type") == "" {
		s.peer.Header.Set("Content-Type", contentType(s.layout.Ext, cfg.Batch > 1))
	}
	return s
}

func contentType(ext string, batch bool) string {
	switch {
	case ext == ".jsonl" && batch:
		return "application/x-ndjson"
	case ext == ".jsonl":
		return "application/json"
	case ext == ".csv":
		return "text/csv; charset=utf-8"
	case ext == ".txt" || ext == ".tsv":
		return "text/plain; charset=utf-8"
	}
	return "application/octet-stream"
}

type sink[T any] struct {
	format format.Format[T]
	layout framing.Layout[T]
	config driver.SinkConfig
	peer   *web.Peer
	err    error
}

func (s *sink[T]) Validate() error           { return s.err }
func (s *sink[T]) Config() driver.SinkConfig { return s.config }
func (s *sink[T]) Shape() string             { return s.layout.Shape }
func (s *sink[T]) Show(record []byte) string { return string(record) }

func (s *sink[T]) Close() error {
	if s.peer != nil {
		s.peer.HTTP.CloseIdleConnections()
	}
	return nil
}

func (s *sink[T]) Encode(dst []byte, v T) ([]byte, error) {
	if s.config.Batch > 1 {
		return s.layout.Append(s.format, dst, v)
	}
	return s.format.Append(dst, v)
}

var errSplit = errors.New("the batch was refused")

// Deliver starts batches at multiples of their size, so that they and their keys are
// the same every time. One that is refused is sent again a record at a time, which is
// also how a delivery that resumes inside a batch goes on.
func (s *sink[T]) Deliver(ctx context.Context, p *driver.Parcel[[]byte]) error {
	size := max(1, s.config.Batch)
	singlyUntil := (p.Sent() + size - 1) / size * size
	for {
		var body []byte
		first := p.Sent()
		err := p.Each(func(i int, record []byte) error {
			if body = s.frame(body, record, i == first); i >= singlyUntil && i+1 < min(first+size, p.Len) {
				return nil
			}
			key := web.RecordID(p, first)
			if i > first {
				key += "-" + strconv.Itoa(i)
			}
			if err := s.post(ctx, key, body); driver.IsRejected(err) && i > first {
				singlyUntil = i + 1
				return errSplit
			} else if driver.IsRejected(err) {
				p.Reject(i, err)
			} else if err != nil {
				return err
			}
			first = i + 1
			p.MarkSent(first)
			return nil
		})
		if !errors.Is(err, errSplit) {
			return err
		}
	}
}

// frame adds a record to a body. Each body is new, since net/http may still be reading the last.
func (s *sink[T]) frame(last, record []byte, first bool) []byte {
	if s.config.Batch <= 1 {
		return bytes.Clone(record)
	} else if first {
		last = append(make([]byte, 0, len(last)+len(last)/8), s.layout.Header...)
	}
	return append(append(last, record...), s.layout.Terminator...)
}

func (s *sink[T]) post(ctx context.Context, key string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.peer.URL, bytes.NewReader(body))
	if err != nil {
		return driver.Fatal(s.peer.Explain(err))
	}
	request.Header = s.peer.Header.Clone()
	request.Header.Set("Idempotency-Key", key)
	// With a key, net/http would send again unasked, which at most once must not.
	if s.config.Guarantee == driver.AtMostOnce {
		request.GetBody = nil
	}
	answer, err := s.peer.HTTP.Do(request)
	if err != nil {
		return s.peer.Explain(err)
	}
	defer answer.Body.Close()
	said, _ := io.ReadAll(io.LimitReader(answer.Body, 64<<10)) // The status is the answer.
	if answer.StatusCode/100 == 2 {
		return nil
	}
	return s.peer.Explain(judge(answer, said))
}

// judge blames the record only for the statuses that are about a request's content. A
// wrong token or path is nothing that a dead letter would mend, so output waits.
func judge(answer *http.Response, said []byte) error {
	err := fmt.Errorf("it answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	wait, told := retryAfter(answer.Header.Get("Retry-After"))
	switch status := answer.StatusCode; {
	case wait > 0:
		return driver.RetryAfter(err, wait)
	case status/100 == 3:
		return fmt.Errorf("%w, and redirects are not followed: give the final URL", err)
	case !told && (status == http.StatusBadRequest || status == http.StatusConflict ||
		status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity):
		return driver.Reject(fmt.Errorf("%w: %.200q", err, bytes.TrimSpace(said)))
	}
	return err
}

// retryAfter reads seconds or a date. It waits an hour at most, in case that is a slip.
func retryAfter(header string) (wait time.Duration, told bool) {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil {
		return time.Duration(min(seconds, 3600)) * time.Second, true
	} else if at, err := http.ParseTime(header); err == nil {
		return min(time.Until(at), time.Hour), true
	}
	return 0, false
}
