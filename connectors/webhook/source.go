// Package webhook takes records from HTTP requests, and sends records as them.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/connectors/internal/web"
	"github.com/tideway/tideway/connectors/journal"
	"github.com/tideway/tideway/stream/driver"
)

// A Server says where a source listens, and whom it lets in. It has a URL and, if
// they are wanted, a Token, TLS, Public, Origins, MaxBytes and JournalSize.
type Server = web.Server

const (
	// maxHeld bounds the bytes of the bodies in memory, and maxWait a request's wait for a share.
	maxHeld = 128 << 20
	maxWait = 5 * time.Second
	// leastBody is what any request is taken to hold.
	leastBody = 8 << 10
)

// Source takes the records that are POSTed to it. A body is one record, or several
// as a file would have them. It answers 204 once they are all durable, and the job
// then reads each exactly once. A request that is sent again with the same
// Idempotency-Key and body is not read again.
//
// It takes none of a request's records if it answers 400 (one cannot be decoded), 413
// (the body is too large) or 429 (the journal is full). After 503, send it again.
func Source[T any](s Server, f format.Format[T]) driver.Source[T] {
	endpoint, err := web.NewEndpoint(s, "http")
	return journal.Source(journal.Config{Size: s.JournalSize, Invalid: err}, f, func(ctx context.Context, in journal.Intake) error {
		h := &handler[T]{f, framing.Of(f), in, endpoint.MaxBytes, semaphore.NewWeighted(max(maxHeld, endpoint.MaxBytes))}
		return endpoint.Serve(ctx, h.answer)
	})
}

type handler[T any] struct {
	format   format.Format[T]
	layout   framing.Layout[T]
	intake   journal.Intake
	maxBytes int64
	held     *semaphore.Weighted
}

func (h *handler[T]) answer(w http.ResponseWriter, r *http.Request) {
	status, err := h.take(w, r)
	switch status {
	case http.StatusNoContent:
		w.WriteHeader(status)
		return
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusRequestEntityTooLarge:
		err = fmt.Errorf("a body may take %d bytes: send fewer records at once", h.maxBytes)
	}
	http.Error(w, err.Error(), status)
}

func (h *handler[T]) take(w http.ResponseWriter, r *http.Request) (status int, err error) {
	size := r.ContentLength
	switch encoding := r.Header.Get("Content-Encoding"); {
	case r.Method != http.MethodPost:
		return http.StatusMethodNotAllowed, errors.New("send records with POST")
	case encoding != "" && encoding != "identity":
		return http.StatusUnsupportedMediaType, errors.New("send the body uncompressed")
	case size > h.maxBytes:
		return http.StatusRequestEntityTooLarge, nil
	case size < 0:
		size = h.maxBytes
	}
	if size = max(size, leastBody); !h.hold(r.Context(), size) {
		return http.StatusServiceUnavailable, errors.New("too many requests are under way")
	}
	defer h.held.Release(size)
	body := bytes.NewBuffer(make([]byte, 0, max(0, r.ContentLength)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, h.maxBytes)); errors.As(err, new(*http.MaxBytesError)) {
		return http.StatusRequestEntityTooLarge, nil
	} else if err != nil {
		return http.StatusRequestTimeout, errors.New("the body did not arrive whole")
	}
	records, err := h.records(body.Bytes())
	if err != nil {
		return http.StatusBadRequest, err
	}
	if err := h.intake.AppendOnce(r.Context(), r.Header.Get("Idempotency-Key"), records...); errors.Is(err, journal.ErrFull) {
		return http.StatusTooManyRequests, err
	} else if err != nil {
		return http.StatusServiceUnavailable, errors.New("the job is stopping or moving")
	}
	return http.StatusNoContent, nil
}

func (h *handler[T]) hold(ctx context.Context, size int64) bool {
	if h.held.TryAcquire(size) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	return h.held.Acquire(ctx, size) == nil
}

// records cuts a body up. It decodes them here too, so that their sender hears of a
// mistake, and cannot fail the job with dead letters.
func (h *handler[T]) records(body []byte) (records [][]byte, err error) {
	var v, zero T
	decode := func(record []byte) error { v = zero; return h.format.Decode(record, &v) }
	for rest := body; len(rest) > 0 && err == nil && h.layout.Body.Cut != nil && h.layout.ReadHeader == nil; {
		var n int
		var record []byte
		if n, record, err = h.layout.Body.Cut(rest, true); err == nil && n == 0 {
			err = errors.New("it is cut short")
		} else if rest = rest[n:]; err == nil && record != nil {
			if err = decode(record); err == nil {
				records = append(records, record)
			}
		}
	}
	if len(records) > 0 && err == nil {
		return records, nil
	} else if len(records) == 0 {
		// One record may span lines, as indented JSON does, or be empty.
		if err = decode(body); err == nil {
			return [][]byte{body}, nil
		}
	}
	return nil, fmt.Errorf("record %d of the body: %w", len(records)+1, err)
}
