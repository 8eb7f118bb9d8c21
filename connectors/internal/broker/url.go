// Package broker holds what the connectors to brokers and databases share: their
// URLs, their connections, and the cutting of parcels into chunks.
package broker

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tideway/tideway/stream/driver"
)

// A URL hands out its settings one by one, and gathers what is wrong with them.
// No error shows a value, since it may be a secret.
type URL struct {
	*url.URL
	// Rest has the settings that have not been taken.
	Rest  url.Values
	known []string
	errs  []error
}

// ParseURL reads a URL of one of some schemes. Form is an example, for errors.
func ParseURL(raw, form string, schemes ...string) (*URL, error) {
	u, err := url.Parse(raw)
	if err == nil && slices.Contains(schemes, u.Scheme) && u.Opaque == "" && u.Fragment == "" && !strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		if query, err := url.ParseQuery(u.RawQuery); err == nil {
			return &URL{URL: u, Rest: query}, nil
		}
	}
	return nil, fmt.Errorf("the URL is not like %s; escape any of / ? # %% @ ; in a password or a setting", form)
}

// Name returns the path without its first slash.
func (u *URL) Name() string { return strings.TrimPrefix(u.Path, "/") }

// Text takes a setting, which is "" if absent.
func (u *URL) Text(name string) string {
	defer u.Rest.Del(name)
	if u.known = append(u.known, name); len(u.Rest[name]) > 1 {
		u.Refuse(name, "given once")
	}
	return u.Rest.Get(name)
}

// Refuse notes that a setting is not what it must be.
func (u *URL) Refuse(name, want string) {
	u.errs = append(u.errs, fmt.Errorf("the URL's %s must be %s", name, want))
}

// Choose takes a setting that is one of some words, and returns its index, or 0 if absent.
func (u *URL) Choose(name string, words ...string) int {
	text := u.Text(name)
	i := slices.Index(words, text)
	if i < 0 && text != "" {
		u.Refuse(name, strings.Join(words, " or "))
	}
	return max(i, 0)
}

// Bool takes a setting that is true or false.
func (u *URL) Bool(name string) bool { return u.Choose(name, "false", "true") == 1 }

// Count takes a setting that is a whole number.
func (u *URL) Count(name string) int64 {
	text := u.Text(name)
	n, err := strconv.ParseInt(text, 10, 64)
	if text != "" && (err != nil || n < 0) {
		u.Refuse(name, "a whole number, not negative")
	}
	return n
}

// Delivery takes a sink's guarantee and rate.
func (u *URL) Delivery() driver.SinkConfig {
	return driver.SinkConfig{
		Guarantee: driver.Guarantee(u.Choose("guarantee", "exactly-once", "at-least-once", "at-most-once")),
		PerSecond: float64(u.Count("rate")),
	}
}

// Login returns the user and the password, which may be in a password_file.
func (u *URL) Login() (user, password string) {
	password, _ = u.User.Password()
	if text := u.file("password_file"); text != nil {
		password = strings.TrimRight(string(text), "\r\n")
	}
	return u.User.Username(), password
}

func (u *URL) file(name string) []byte {
	path := u.Text(name)
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		u.errs = append(u.errs, fmt.Errorf("the URL's %s cannot be read: %w", name, err))
	}
	return text
}

// TLS takes tls, and the PEM files ca, cert and key. It returns nil unless one of
// them, or the caller, asks for TLS.
func (u *URL) TLS(wanted bool) *tls.Config {
	on, ca, cert, key := u.Bool("tls"), u.file("ca"), u.file("cert"), u.file("key")
	if !wanted && !on && ca == nil && cert == nil && key == nil {
		return nil
	}
	cfg := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != nil {
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(ca) {
			u.Refuse("ca", "a file of PEM certificates")
		}
	}
	if cert != nil || key != nil {
		pair, err := tls.X509KeyPair(cert, key)
		if cfg.Certificates = []tls.Certificate{pair}; err != nil {
			u.Refuse("cert and key", "the PEM files of a certificate and its key")
		}
	}
	return cfg
}

// Err reports what is wrong with the settings that were taken.
func (u *URL) Err() error { return errors.Join(u.errs...) }

// Done is Err, and also refuses the settings that were not taken.
func (u *URL) Done() error {
	for _, name := range slices.Sorted(maps.Keys(u.Rest)) {
		u.errs = append(u.errs, fmt.Errorf("the URL has no setting %q; it takes %s", name, strings.Join(u.known, ", ")))
	}
	return u.Err()
}
