// Package web is what the HTTP and WebSocket connectors share: the settings of a
// server and of a client, with their safe defaults.
package web

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/stream/driver"
)

// DefaultMaxBytes bounds a body or a message.
const DefaultMaxBytes = 4 << 20

// CheckMaxBytes refuses a bound that a journal or an outbox could not hold.
func CheckMaxBytes(n int64) error {
	if n < 0 || n > spool.MaxRecord {
		return fmt.Errorf("MaxBytes is %d, and must be from 0, for the default, to %d", n, spool.MaxRecord)
	}
	return nil
}

// A Server says where a source listens, and whom it lets in.
type Server struct {
	// URL is like http://:8080/events or ws://:8080. With no host it listens on
	// loopback, and with no path it takes any.
	URL string
	// Token, if set, must come in the header "Authorization: Bearer TOKEN".
	Token string
	// TLS has the certificate for https and wss, and may require those of clients.
	TLS *tls.Config
	// Public allows listening beyond loopback with neither a token nor clients' certificates.
	Public bool
	// Origins lists the web pages that may send, like https://example.com, or is "*".
	Origins []string
	// MaxBytes bounds a body or a message. Zero is 4 MiB.
	MaxBytes int64
	// JournalSize is the bytes of unread records at which the source takes no more.
	// Zero is 1 GiB.
	JournalSize int64
}

// An Endpoint is a server whose settings have been checked.
type Endpoint struct {
	Server
	address, path string
}

// NewEndpoint checks a server whose URL has some scheme, or that scheme with TLS.
func NewEndpoint(s Server, scheme string) (*Endpoint, error) {
	u, err := parse(s.URL, scheme)
	if err != nil {
		return nil, err
	}
	host, secure := cmp.Or(u.Hostname(), "127.0.0.1"), u.Scheme != scheme
	ip, _ := netip.ParseAddr(host) // A name gives the zero address, which is not loopback.
	guarded := s.Token != "" || secure && s.TLS != nil && s.TLS.ClientAuth == tls.RequireAndVerifyClientCert
	switch {
	case u.Port() == "" || u.User != nil || u.RawQuery != "":
		return nil, fmt.Errorf("the URL to listen at needs a port, and takes no user or query: write it like %s://:8080/events", scheme)
	case secure != (s.TLS != nil):
		return nil, fmt.Errorf("a %ss:// URL needs a TLS certificate, and a %[1]s:// one takes none", scheme)
	case !ip.IsLoopback() && host != "localhost" && !guarded && !s.Public:
		return nil, fmt.Errorf("anyone who can reach %s could send records: require a token or clients' certificates, or say that it is public", u.Host)
	}
	if err := CheckMaxBytes(s.MaxBytes); err != nil {
		return nil, err
	}
	s.MaxBytes = cmp.Or(s.MaxBytes, DefaultMaxBytes)
	return &Endpoint{s, net.JoinHostPort(host, u.Port()), strings.TrimSuffix(u.Path, "/")}, nil
}

// Serve hands the requests that it lets in to a handler until ctx ends. It then gives
// those under way a moment to finish, and returns when no handler is running.
func (e *Endpoint) Serve(ctx context.Context, handle http.HandlerFunc) error {
	// The process of an earlier attempt may hold the port for a moment longer.
	const grace = 3 * time.Second
	listener, err := backoff.Retry(ctx, func() (net.Listener, error) { return new(net.ListenConfig).Listen(ctx, "tcp", e.address) },
		backoff.WithBackOff(backoff.NewConstantBackOff(grace/60)), backoff.WithMaxElapsedTime(grace))
	if err != nil {
		return driver.Fatal(fmt.Errorf("%w; name a free port of this machine", err))
	}
	var handling sync.RWMutex
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !handling.TryRLock() {
				panic(http.ErrAbortHandler)
			}
			defer handling.RUnlock()
			if e.admit(w, r) {
				handle(w, r)
			}
		}),
		TLSConfig: e.TLS.Clone(), ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	ctx, cancel := context.WithCancel(ctx)
	var closing sync.WaitGroup
	closing.Go(func() {
		<-ctx.Done()
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		if server.Shutdown(patience) != nil {
			_ = server.Close() // Its listener is closed already.
		}
		handling.Lock()
	})
	if e.TLS != nil {
		err = server.ServeTLS(listener, "", "")
	} else {
		err = server.Serve(listener)
	}
	_ = listener.Close() // Only a bad certificate leaves it open.
	cancel()
	if closing.Wait(); errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return driver.Fatal(fmt.Errorf("serve at %s: %w", e.address, err))
}

// admit answers the requests that are not for the handler.
func (e *Endpoint) admit(w http.ResponseWriter, r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin != "" && !e.allows(origin, r.Host) {
		http.Error(w, "web pages of this origin may not send here", http.StatusForbidden)
		return false
	} else if origin != "" {
		w.Header().Set("Access-Control-Allow-Origin", origin)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch {
	case origin != "" && r.Method == http.MethodOptions:
		w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Idempotency-Key")
		w.WriteHeader(http.StatusNoContent)
	case e.Token != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(token), []byte(e.Token)) != 1):
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "send the token in the header Authorization: Bearer TOKEN", http.StatusUnauthorized)
	case e.path != "" && strings.TrimSuffix(r.URL.Path, "/") != e.path:
		http.NotFound(w, r)
	default:
		return true
	}
	return false
}

// allows also takes the server's own origin, which some clients that are not browsers
// send; but not under a name, which a web page's owner could point at this machine.
func (e *Endpoint) allows(origin, host string) bool {
	if u, err := url.Parse(origin); err == nil && u.Host == host && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()) != nil) {
		return true
	}
	return slices.ContainsFunc(e.Origins, func(o string) bool { return o == "*" || strings.EqualFold(strings.TrimSuffix(o, "/"), origin) })
}
