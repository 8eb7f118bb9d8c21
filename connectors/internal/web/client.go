package web

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/tideway/tideway/stream/driver"
)

// A Client says what to connect to, and how.
type Client struct {
	// URL may hold a user and password, for basic authentication. Messages show only its host.
	URL string
	// Token, if set, is sent in the header "Authorization: Bearer TOKEN".
	Token string
	// Header has any others to send.
	Header http.Header
	// TLS may name the authorities to trust and a certificate to show. Nil trusts the system's.
	TLS *tls.Config
	// Timeout bounds each wait for the other side. Zero is 30 seconds.
	Timeout time.Duration
}

// A Peer is a client whose settings have been checked. Its Header has the token.
type Peer struct {
	Client
	// HTTP follows no redirect, which would take records and secrets elsewhere.
	HTTP *http.Client
	name string
}

// NewPeer checks a client whose URL has some scheme, or that scheme with TLS.
func NewPeer(c Client, scheme string) (*Peer, error) {
	u, err := parse(c.URL, scheme)
	switch {
	case err != nil:
		return nil, err
	case u.Hostname() == "":
		return nil, fmt.Errorf("the URL has no host: write it like %s://localhost:8080/events", scheme)
	case c.TLS != nil && u.Scheme == scheme:
		return nil, fmt.Errorf("it has TLS settings, which a %s:// URL would not use: write %[1]ss://", scheme)
	case c.Timeout < 0:
		return nil, errors.New("its Timeout is negative: use zero for the default")
	}
	header := http.Header{"User-Agent": {"Tideway"}}
	for name, values := range c.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	if c.Token != "" {
		header.Set("Authorization", "Bearer "+c.Token)
	}
	for name, values := range header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, fmt.Errorf("the header %q has a character that HTTP does not allow, such as a line break", name)
			}
		}
	}
	c.Header, c.Timeout = header, cmp.Or(c.Timeout, 30*time.Second)
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS.Clone(), TLSHandshakeTimeout: c.Timeout,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 64 << 10, DisableCompression: true,
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Peer{c, &http.Client{Transport: transport, CheckRedirect: stay, Timeout: c.Timeout}, u.Scheme + "://" + u.Host}, nil
}

// Explain names the peer in an error, in place of a URL whose path or query may be secret.
func (p *Peer) Explain(err error) error {
	if err == nil {
		return nil
	} else if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", p.name, err)
}

func parse(location, scheme string) (*url.URL, error) {
	u, err := url.Parse(location)
	if err != nil || u.Scheme != scheme && u.Scheme != scheme+"s" || u.Opaque != "" {
		return nil, fmt.Errorf("the URL is malformed, or does not start with %s:// or %[1]ss://", scheme)
	}
	return u, nil
}

// Repeating returns the config of a sink whose receiver cannot be relied on to
// notice a repeat. Its parcels are small, since they are sent a little at a time.
func Repeating(cfg driver.SinkConfig) driver.SinkConfig {
	cfg.Repeats, cfg.SealBytes = true, cmp.Or(cfg.SealBytes, 1<<20)
	return cfg
}

// RecordID names a record of a parcel. It is the same whenever that is sent.
func RecordID(p *driver.Parcel[[]byte], i int) string { return fmt.Sprintf("%s.%d", p.ID, i) }
